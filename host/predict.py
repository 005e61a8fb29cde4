"""Give a model's answer for each file, with the arithmetic of the device."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.tflite")
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a recording, an image, or one example as .npy"
    )


def run(arguments: Namespace) -> cli.Outcome:
    from host.shipping.predicting import predict_files, predictions_json

    answers = predict_files(arguments.model, arguments.files)
    lines = [f"{path}: {answer.words}" for path, answer in answers]
    return cli.Outcome(predictions_json(answers), lines)


if __name__ == "__main__":
    cli.main("predict")
