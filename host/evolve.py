"""Search for a front end and a network. The same command again resumes the run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    cli.add_data_arguments(parser)
    add = parser.add_argument
    add("--minutes", type=float, help="for the whole run (default: 10, or 2 for the demo)")
    add("--candidates", type=int, help="stop after this many; without --minutes, the result is repeatable")
    cli.add_limit_arguments(parser)
    cli.add_board_arguments(parser)
    add("--engine", choices=("compiled", "tflm"), help="default: compiled")
    add("--preset", choices=("paper",), help="Groh and Kist's method")
    add("--pool", choices=("1d", "2d"), type=str.lower, help="of the paper preset (default: 2d)")
    add("--seed", type=int, help="default: 0")
    add("--workers", type=int, help="training processes (default: one for each core, up to 8)")
    add("--ray", metavar="ADDRESS", help="train on this Ray cluster")
    add("--from", type=Path, metavar="RUN_OR_MODEL", help="start from an earlier result")
    add("--config", type=Path, metavar="FILE", help="a TOML file of settings, fitness weights and search space")
    add("--out", type=Path, metavar="RUN", help="default: a folder under runs/, named after data and settings")


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.model_tables import run_results
    from host.search.experiment import run_search
    from host.search.settings import load_settings

    settings = load_settings(arguments.config, cli.options(arguments, but=("data", "config", "out")))
    summary = run_search(arguments.data, settings, arguments.out, cli.console(stderr=True))
    shown = [*run_results(summary), f"Models, report.html and summary.json are in {summary.folder}"]
    return cli.Outcome(summary.as_json() | {"folder": str(summary.folder)}, shown)


if __name__ == "__main__":
    cli.main("evolve")
