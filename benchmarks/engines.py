"""Both engines in one Zephyr image: instructions in Renode, or cycles on a real board.

python -m benchmarks.engines MODEL.tflite... [--board renode] [--firmware ELF]
"""

from argparse import ArgumentParser
from pathlib import Path
from statistics import geometric_mean

from host.board.choice import BoardChoice
from host.board.connection import open_board
from host.commands import cli
from host.measuring.deployment import ENGINES, deploy
from host.measuring.session import measure
from host.report.terminal import table


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    cli.add_board_arguments(parser)
    parser.set_defaults(board="renode")
    arguments, rows = parser.parse_args(), []
    with open_board(BoardChoice.among(vars(arguments))) as board:
        for path in arguments.models:
            models = (deploy(path.read_bytes(), engine, board.runner.identity) for engine in ENGINES)
            compiled, tflm = (measure(board, model, thorough=False).cycles for model in models)
            rows.append((path.stem, compiled, tflm, tflm / compiled))
    console = cli.console(stderr=False)
    console.print(table(board.description, ("Model", *ENGINES, "Ratio"), rows))
    console.print(f"Geometric mean: {geometric_mean(row[3] for row in rows):.2f}")


if __name__ == "__main__":
    main()
