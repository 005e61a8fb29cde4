"""Score a model on data, with the arithmetic of the device."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.board.choice import BoardChoice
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
    add = parser.add_argument_group("for a model from elsewhere").add_argument
    add("--classes", type=cli.name_list, metavar="a,b,...", help="in the order of its outputs")
    add("--columns", type=cli.name_list, metavar="a,b,...", help="of CSV files, in its order (default: every signal)")
    add("--sample-rate", type=int, metavar="HZ", help="of the sound that it takes (default: that of the files)")
    add("--input-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="of its pixels or samples in training")
    parser.add_argument("--compare", type=Path, metavar="RUN", help="use this run's test part, and add to its report")
    cli.add_board_arguments(parser, "on which --compare measures the model (default: one like the run's)")


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.terminal import table
    from host.shipping.comparing import evaluate_or_compare
    from host.shipping.foreign import Hints

    given = vars(arguments)
    result = evaluate_or_compare(
        arguments.model,
        arguments.data,
        arguments.part,
        hints=Hints(**{name: given[name] for name in ("classes", "columns", "sample_rate", "input_range")}),
        run=arguments.compare,
        board=BoardChoice.among(given) if arguments.board else None,
        **{name: given[name] for name in ("group_pattern", "label", "target")},
    )
    figures = result.score.figures
    tables = [table(listing.title, listing.headings, listing.rows) for listing in result.task.listings(figures)]
    scored = "All of the data" if result.part == "all" else f"The {result.part} part"
    verdict = f"{scored}: {result.task.verdict(figures)}"
    shown = [*result.assumptions, *result.notes, *tables, verdict, *result.task.remarks(figures)]
    if arguments.compare:
        shown.append(f"It now stands beside the run's models in {arguments.compare / 'report.html'}")
    return cli.Outcome(result.as_json(), shown)


if __name__ == "__main__":
    cli.main("evaluate")
