"""Write a model as plain C for any firmware, Zephyr or TensorFlow Lite Micro; or for Arduino, Keras or LiteRT."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.board.choice import BoardChoice
from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.tflite")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--name", default="model", help="the prefix of functions and files (default: model)")
    parser.add_argument("--arduino", action="store_true", help="an Arduino library with example sketches")
    parser.add_argument("--keras", action="store_true", help="the network for Keras, and its front end for Python")
    parser.add_argument(
        "--litert",
        action="store_true",
        help="the network as a .tflite of built-in operators, and its front end for Python",
    )
    parser.add_argument("--force", action="store_true", help="overwrite files in DIR")
    cli.add_board_arguments(
        parser, "auto, renode or a port, which gives the exact size of TFLM's arena (default: none)"
    )


def run(arguments: Namespace) -> cli.Outcome:
    from host.shipping.exporting import Formats, export_model

    board = BoardChoice.among(vars(arguments)) if arguments.board else None
    formats = Formats(arduino=arguments.arduino, keras=arguments.keras, litert=arguments.litert)
    export = export_model(arguments.model, arguments.out, arguments.name, formats, board, force=arguments.force)
    lines = [f"Wrote {len(export.files)} files to {arguments.out}"]
    if export.tflm_left_out:
        lines.append(f"tflm/ is left out. {export.tflm_left_out}.")
    return cli.Outcome(export.as_json(), lines)


if __name__ == "__main__":
    cli.main("export")
