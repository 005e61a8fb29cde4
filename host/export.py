"""Write a model as plain C that is also a Zephyr module, and as files for TensorFlow Lite Micro."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.board.choice import BoardChoice
from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.tflite")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--name", default="model", help="the prefix of functions and files (default: model)")
    parser.add_argument("--force", action="store_true", help="overwrite files in DIR")
    cli.add_board_arguments(
        parser, "auto, renode or a port, which gives the exact size of TFLM's arena (default: none)"
    )


def run(arguments: Namespace) -> cli.Outcome:
    from host.shipping.exporting import export_model

    board = BoardChoice.among(vars(arguments)) if arguments.board else None
    files = export_model(arguments.model, arguments.out, arguments.name, board, force=arguments.force)
    lines = [f"Wrote {len(files)} files to {arguments.out}"]
    obstacle = json.loads((arguments.out / "model.json").read_text(encoding="utf-8")).get("tflm_left_out")
    if obstacle:
        lines.append(f"tflm/ is left out. {obstacle}.")
    return cli.Outcome({"files": list(map(str, files)), "tflm_left_out": obstacle}, list(lines))


if __name__ == "__main__":
    cli.main("export")
