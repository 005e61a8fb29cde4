"""Search for a front end and a network. The same command again resumes the run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host import cli


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", type=Path, metavar="DATA", help="a folder or archive; default: built-in synthetic words")
    add("--classes", type=cli.class_list, metavar="a,b,...", help="default: every class folder")
    add("--minutes", type=float, help="for the whole run (default: 10, or 2 for the built-in words)")
    add("--candidates", type=int, help="stop after this many; without --minutes, the result is repeatable")
    add("--max-ms", type=float, help="limit on one inference, front end included")
    add("--max-mj", type=float, help="limit on the energy of one inference")
    add("--max-flash-bytes", type=int)
    add("--max-ram-bytes", type=int)
    cli.add_board_arguments(parser)
    add("--engine", choices=("compiled", "tflm"), help="default: compiled")
    add("--seed", type=int, help="default: 0")
    add("--workers", type=int, help="training processes (default: one for each core, up to 8)")
    add("--config", type=Path, metavar="FILE", help="a TOML file of settings, fitness weights and search space")
    add("--out", type=Path, metavar="RUN", help="default: a folder under runs/, named after data and settings")


def run(arguments: Namespace) -> cli.Outcome:
    from host.experiment import run_search
    from host.report.terminal import run_results
    from host.settings import load_settings

    settings = load_settings(arguments.config, vars(arguments))
    summary = run_search(arguments.data, settings, arguments.out, cli.console(stderr=True))
    return cli.Outcome(
        summary, [*run_results(summary), f"Models, report.html and summary.json are in {summary['folder']}"]
    )


if __name__ == "__main__":
    cli.main("evolve")
