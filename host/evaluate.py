"""Score a model on data, with the arithmetic of the device."""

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
    cli.add_column_arguments(parser)
    cli.add_group_argument(parser)


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.terminal import table
    from host.shipping.evaluating import evaluate_file

    result = evaluate_file(
        arguments.model,
        arguments.data,
        arguments.part,
        arguments.group_pattern,
        label=arguments.label,
        target=arguments.target,
    )
    figures = result.score.figures
    tables = [table(listing.title, listing.headings, listing.rows) for listing in result.task.listings(figures)]
    scored = "All of the data" if result.part == "all" else f"The {result.part} part"
    verdict = f"{scored}: {result.task.verdict(figures)}"
    return cli.Outcome(result.as_json(), [*result.notes, *tables, verdict, *result.task.remarks(figures)])


if __name__ == "__main__":
    cli.main("evaluate")
