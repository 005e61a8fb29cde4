"""Give the time, energy and memory of .tflite files, layer by layer, and check their outputs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.board.choice import BoardChoice
from host.commands import cli
from host.records.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL.tflite")
    cli.add_board_arguments(parser)
    add("--engine", choices=("compiled", "tflm", "both"), default="compiled")
    add("--ram", action="store_true", help="keep the model in RAM, not in flash")
    add("--input", action="append", type=Path, metavar="FILE.npy", help="one for each input; default: random values")
    add("--csv", type=Path, metavar="FILE", help="also write the totals and layers to a new file")
    add("--capture", type=Path, metavar="FILE", help="save the raw PPK2 recording, and FILE.metadata")


def run(arguments: Namespace) -> cli.Outcome:
    from host.board.connection import open_board
    from host.measuring.benchmarking import bench_files
    from host.measuring.deployment import ENGINES
    from host.power.kit import Capture
    from host.report.bench_tables import bench_csv, bench_tables

    engines = ENGINES if arguments.engine == "both" else [arguments.engine]
    metadata = arguments.capture and Path(f"{arguments.capture}.metadata")
    for path in filter(None, (arguments.csv, arguments.capture, metadata)):
        if path.exists() or not path.parent.is_dir():
            raise InputError(f"{path} exists already" if path.exists() else f"there is no folder {path.parent}")
    captures: list[Capture] = []
    with open_board(BoardChoice.among(vars(arguments))) as board:
        cli.console(stderr=True).print(f"Board: {board.description}")
        if arguments.capture and board.kit is None:
            raise InputError("--capture needs a PPK2")
        details = {"in_ram": arguments.ram, "input_paths": arguments.input, "on_capture": captures.append}
        results = bench_files(board, arguments.models, engines, **details)
        if arguments.capture and board.kit:
            arguments.capture.write_bytes(b"".join(capture.raw for capture in captures))
            metadata.write_text(board.kit.metadata, encoding="utf-8")
    if arguments.csv:
        arguments.csv.write_text(bench_csv(results), encoding="utf-8", newline="")
    data = cli.one_or_many("models", [{"model": str(path), **result.as_json()} for path, result in results])
    all_match = all(result.matches_reference is not False for _, result in results)
    return cli.Outcome(data, bench_tables(results), 0 if all_match else cli.CHECK_FAILED)


if __name__ == "__main__":
    cli.main("bench")
