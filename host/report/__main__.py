"""Write report.html and summary.json of a run, finished or not."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from host import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.files import write_results
    from host.store.run_store import RunStore

    summaries = []
    for folder in arguments.runs:
        with closing(RunStore(folder)) as store:
            summaries.append(write_results(store))
    return cli.Outcome(cli.one_or_many("runs", summaries), [f"Wrote {run / 'report.html'}" for run in arguments.runs])


if __name__ == "__main__":
    cli.main("report")
