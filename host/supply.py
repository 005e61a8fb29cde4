"""Power the chip from the PPK2 while a command runs, as in `supply west flash`, or until Ctrl-C."""

import subprocess
import time
from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import ExitStack, suppress

from host.board.choice import BoardChoice
from host.commands import cli
from host.records.errors import HardwareError


def add_arguments(parser: ArgumentParser) -> None:
    cli.add_kit_arguments(parser)
    parser.add_argument("command", nargs=REMAINDER, metavar="COMMAND")


def run(arguments: Namespace) -> cli.Outcome:
    from host.board import discovery, hardware

    choice = BoardChoice.among(vars(arguments))
    millivolts = hardware.safe_millivolts(choice.millivolts, discovery.boards_behind(discovery.board_ports()))
    command = arguments.command
    if command and command[0] == "--":
        command = command[1:]
    with ExitStack() as stack:
        if hardware.connect_kit(stack, choice.ppk2, choice.ppk2_mode, millivolts) is None:
            raise HardwareError("no PPK2 is attached; use its DATA/POWER socket, and switch it on")
        console = cli.console(stderr=True)
        if command:
            console.print(f"The output is on, at {millivolts} mV.")
            status = subprocess.call(command)
        else:
            console.print(f"The output is on, at {millivolts} mV. Ctrl-C ends it.")
            status = 0
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(1)
    return cli.Outcome({"millivolts": millivolts, "status": status}, [], status)


if __name__ == "__main__":
    cli.main("supply")
