"""Give the accuracy and confusion matrix of a model, with the arithmetic of the device."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.tflite")
    parser.add_argument("data", nargs="?", metavar="DATA", help="default: the built-in synthetic words")
    parser.add_argument(
        "--part",
        choices=("train", "validation", "test", "all"),
        help="default: test if DATA names a test part or the model was searched on it, otherwise all",
    )
    cli.add_group_argument(parser)


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.terminal import table
    from host.shipping.evaluating import evaluate_file

    result = evaluate_file(arguments.model, arguments.data, arguments.part, arguments.group_pattern)
    rows = ([label, *counts] for label, counts in zip(result["labels"], result["confusion_matrix"], strict=True))
    verdict = "Accuracy on {examples} examples ({part}): {accuracy:.4f}, 95% interval {0:.3f} to {1:.3f}"
    matrix = table("Rows: true class", ["", *result["labels"]], rows)
    return cli.Outcome(result, [*result["notes"], matrix, verdict.format(*result["confidence_interval"], **result)])


if __name__ == "__main__":
    cli.main("evaluate")
