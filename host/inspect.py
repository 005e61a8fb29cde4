"""Show what a search would see in the data, and train nothing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    cli.add_data_arguments(parser)
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings, as for evolve")
    parser.add_argument("--out", type=Path, metavar="PAGE.html", help="a page that draws some examples of each class")


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.terminal import table
    from host.search.inspecting import inspect_data
    from host.search.settings import load_settings

    settings = load_settings(arguments.config, cli.options(arguments, but=("data", "config", "out")))
    result = inspect_data(arguments.data, settings.data_options, arguments.out)
    tables = [table(listing.title, listing.headings, listing.rows) for listing in result.listings]
    shown = [result.headline, *tables, *result.notes]
    if result.page:
        shown.append(f"The examples are drawn in {result.page}")
    return cli.Outcome(result.as_json(), shown)


if __name__ == "__main__":
    cli.main("inspect")
