"""What all commands share. Heavy modules are imported only once a command runs, to keep --help quick."""

import importlib
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NoReturn, cast

from rich.console import Console

from host.records.errors import HardwareError, InputError

COMMANDS = {
    "inspect": "host.inspect",
    "evolve": "host.evolve",
    "retrain": "host.retrain",
    "bench": "host.bench",
    "evaluate": "host.evaluate",
    "predict": "host.predict",
    "pick": "host.pick",
    "remeasure": "host.remeasure",
    "export": "host.export",
    "report": "host.report.__main__",
    "power": "host.power.__main__",
    "supply": "host.supply",
    "node": "host.node",
    "doctor": "host.doctor",
}
BOARD_HELP = (
    "auto (default: an attached board, else virtual), virtual, virtual:FILE, unlimited, renode, a port or serial number"
)
CHECK_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


@dataclass(frozen=True)
class Outcome:
    data: dict[str, Any]  # for --json
    shown: Sequence[Any]  # for people: lines and tables
    status: int = 0


def console(*, stderr: bool) -> Console:
    """Users' names are shown as they are, never as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def one_or_many(key: str, results: list[dict[str, Any]]) -> dict[str, Any]:
    return results[0] if len(results) == 1 else {key: results}


def name_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def options(arguments: Namespace, but: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name not in (*but, "json")}


def add_group_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--group-pattern", metavar="REGEX", help="finds the speaker or subject in a file's name")


def add_column_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--label", metavar="COLUMN", help="the column of a table or log that holds the classes")
    parser.add_argument("--target", metavar="COLUMN", help="the column that holds a number to predict")


def add_data_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data", nargs="?", metavar="DATA", help="a folder, archive, table or .npz, or speech_commands (default: a demo)"
    )
    add("--detect", type=name_list, metavar="a,b,...", help="search for a detector of these events in a stream")
    add("--false-alarms-per-hour", type=float, metavar="N", help="that a detector may raise (default: 1)")
    add("--sample-rate", type=int, metavar="HZ", help="what the device passes in, such as its microphone's rate")
    add("--task", help="classify or regress (default: by the data)")
    add("--classes", type=name_list, metavar="a,b,...", help="default: all")
    add("--columns", type=name_list, metavar="a,b,...", help="of CSV files (default: every signal)")
    add("--window", type=int, metavar="ROWS", help="of sensor recordings (default: 128, or all of short ones)")
    add("--kind", help="such as series or table (default: by the data)")
    add_column_arguments(parser)
    add_group_argument(parser)


def add_limit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--max-ms", type=float, help="limit on one inference, front end included")
    parser.add_argument("--max-mj", type=float, help="limit on the energy of one inference, or second of listening")
    parser.add_argument(
        "--max-load", type=float, metavar="PERCENT", help="limit on a detector's share of the processor"
    )
    parser.add_argument("--max-flash-bytes", type=int)
    parser.add_argument("--max-ram-bytes", type=int)


def add_board_arguments(parser: ArgumentParser, explanation: str = BOARD_HELP) -> None:
    parser.add_argument("--board", help=explanation)
    parser.add_argument("--firmware", type=Path, metavar="ELF", help="for renode (default: what `west build` made)")
    add_kit_arguments(parser)


def add_kit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--ppk2", metavar="PORT", help="auto (default), none, a port or a serial number")
    parser.add_argument("--ppk2-mode", choices=("source", "ampere"), help="default: source, where it powers the chip")
    parser.add_argument("--millivolts", type=int, help="the chip's supply (default: 3000 for Nordic's kits)")


def main(name: str, argv: Sequence[str] | None = None) -> NoReturn:
    command = importlib.import_module(COMMANDS[name])
    parser = ArgumentParser(prog=f"evoboard {name}", description=command.__doc__)
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    arguments = parser.parse_args(argv)

    import signal
    import sqlite3

    from codegen.graph import ModelError
    from codegen.toolchain import ToolchainError

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up, as after Ctrl-C
    try:
        with redirect_stdout(sys.stderr):  # what libraries print is no part of the result
            outcome = command.run(arguments)
    except (InputError, HardwareError, ModelError, ToolchainError, OSError, sqlite3.DatabaseError) as error:
        names_file = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and names_file else error
        parser.exit(BAD_INPUT, f"error: {message}\n")
    except KeyboardInterrupt:
        parser.exit(INTERRUPTED, "Interrupted.\n")
    if arguments.json:
        try:
            print(json.dumps(outcome.data, indent=2), flush=True)
        except BrokenPipeError:  # as with `| head`
            console(stderr=False).on_broken_pipe()
    else:
        cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # for names that its encoding lacks
        for item in outcome.shown:
            console(stderr=False).print(item, soft_wrap=isinstance(item, str))
    sys.exit(outcome.status)
