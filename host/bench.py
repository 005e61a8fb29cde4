"""Give the time, energy and memory of .tflite files, layer by layer, and check their outputs."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from host import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.tflite")
    cli.add_board_arguments(parser)
    parser.add_argument("--engine", choices=("compiled", "tflm"), default="compiled")


def run(arguments: Namespace) -> cli.Outcome:
    from codegen.tflite_reader import read_model_file
    from host.board.connection import BoardChoice, open_board
    from host.measuring.deployment import deploy
    from host.measuring.session import measure
    from host.report.bench_tables import bench_tables

    results = []
    with open_board(BoardChoice(arguments.board or "auto")) as board:
        cli.console(stderr=True).print(f"Board: {board.description}")
        for path in arguments.models:
            with cli.about_model(path):
                model = deploy(read_model_file(path), arguments.engine, board.runner.identity)
                results.append((path, measure(board, model)))
    data = cli.one_or_many("models", [{"model": str(path), **asdict(result)} for path, result in results])
    all_match = all(result.matches_reference is not False for _, result in results)
    return cli.Outcome(data, bench_tables(results), 0 if all_match else cli.CHECK_FAILED)


if __name__ == "__main__":
    cli.main("bench")
