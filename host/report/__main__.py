"""Write the report, summary and figures of runs, finished or not. Each report compares their fitness."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--figures", choices=("svg", "png"), default="svg", help="their format (default: svg)")


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.files import write_reports

    results = write_reports(arguments.runs, arguments.figures)
    lines = []
    for summary, is_written in results:
        page = summary.folder / "report.html"
        lines.append(f"Wrote {page}" if is_written else f"Left {page} to the command that is writing to that run")
    return cli.Outcome(cli.one_or_many("runs", [summary.as_json() for summary, _ in results]), lines)


if __name__ == "__main__":
    cli.main("report")
