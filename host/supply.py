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
    from host.board.specs import board_specs

    choice, status = BoardChoice.among(vars(arguments)), 0
    boards = [spec for port in discovery.board_ports() for spec in port.possible_boards] or [*board_specs().values()]
    millivolts = hardware.safe_millivolts(choice.millivolts, boards)
    command = arguments.command[arguments.command[:1] == ["--"] :]
    with ExitStack() as stack:
        if hardware.connect_kit(stack, choice.ppk2, choice.ppk2_mode, millivolts) is None:
            raise HardwareError("no PPK2 is attached; use its DATA/POWER socket, and switch it on")
        cli.console(stderr=True).print(
            f"The output is on, at {millivolts} mV." + ("" if command else " Ctrl-C ends it.")
        )
        if command:
            status = subprocess.call(command)
        with suppress(KeyboardInterrupt):
            while not command:
                time.sleep(1)
    return cli.Outcome({"millivolts": millivolts, "status": status}, [], status)


if __name__ == "__main__":
    cli.main("supply")
