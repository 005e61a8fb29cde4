"""Train a model's architecture on new data, from its weights. Its cost stays the same."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="RUN_OR_MODEL")
    add("data", metavar="DATA", help="all that the model is to learn, old recordings as well as new")
    add("--minutes", type=float, help="at most (default: 3)")
    add("--classes", type=cli.name_list, metavar="a,b,...", help="default: the model's, and a few new ones")
    add("--detect", type=cli.name_list, metavar="a,b,...", help="further events for a detector")
    add("--false-alarms-per-hour", type=float, metavar="N", help="that a detector may raise (default: as before)")
    cli.add_column_arguments(parser)
    cli.add_group_argument(parser)
    cli.add_board_arguments(parser)
    add("--seed", type=int, help="default: 0")
    add("--out", type=Path, metavar="RUN", help="default: a folder under runs/")


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.model_tables import run_results
    from host.search.retraining import retraining_json, run_retraining

    given = cli.options(arguments, but=("source", "data", "out"))
    summary = run_retraining(arguments.source, arguments.data, arguments.out, given, cli.console(stderr=True))
    shown = [*run_results(summary), f"Models, report.html and summary.json are in {summary.folder}"]
    return cli.Outcome(retraining_json(summary, arguments.source), shown)


if __name__ == "__main__":
    cli.main("retrain")
