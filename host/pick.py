"""Name the most accurate model of a run that meets some limits, without a new search."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--candidate", type=int, metavar="N", help="name this one, and write its file if it has none")
    cli.add_limit_arguments(parser)


def run(arguments: Namespace) -> cli.Outcome:
    from host.records.objective import Limits
    from host.records.section import checked
    from host.report.model_tables import models_table
    from host.shipping.picking import pick_model, picked_json

    limits = checked(Limits, cli.options(arguments, but=["run", "candidate"]))
    model = pick_model(arguments.run, limits, arguments.candidate)
    cli.console(stderr=True).print(models_table("The picked model", [model]))
    return cli.Outcome(picked_json(arguments.run, model), [str(arguments.run / model.file)])


if __name__ == "__main__":
    cli.main("pick")
