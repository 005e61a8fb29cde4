"""Give a model's answer for each file, with the arithmetic of the device."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.tflite")
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="a recording, image or table, one example as .npy, or a folder of them",
    )


def run(arguments: Namespace) -> cli.Outcome:
    from host.shipping.predicting import predict_files

    predictions = predict_files(arguments.model, arguments.files)
    lines = [*(answer.in_words for answer in predictions.answers), *(f"Note: {note}." for note in predictions.notes)]
    return cli.Outcome(predictions.as_json(), ["\n".join(lines)])


if __name__ == "__main__":
    cli.main("predict")
