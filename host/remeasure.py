"""Measure a run's Pareto front on another board, such as silicon after a search on the virtual one."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host.board.choice import BoardChoice
from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    cli.add_board_arguments(parser)
    parser.add_argument("--engine", choices=("compiled", "tflm"), help="default: the run's")


def run(arguments: Namespace) -> cli.Outcome:
    from host.report.model_tables import remeasured_tables
    from host.shipping.remeasuring import remeasure_front

    choice = BoardChoice.among(vars(arguments))
    result = remeasure_front(arguments.run, choice, arguments.engine, cli.console(stderr=True).print)
    status = cli.CHECK_FAILED if any(model.problem for model in result.models) else 0
    return cli.Outcome(result.as_json(), remeasured_tables(result.board, result.models), status)


if __name__ == "__main__":
    cli.main("remeasure")
