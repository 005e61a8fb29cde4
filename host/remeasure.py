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
    from host.report.terminal import models_table
    from host.shipping.remeasuring import remeasure_front

    choice = BoardChoice.among(vars(arguments))
    result = remeasure_front(arguments.run, choice, arguments.engine, cli.console(stderr=True).print)
    sound = [model for model in result["models"] if not model["problem"]]
    problems = [f"{model['file']}: {model['problem']}" for model in result["models"] if model["problem"]]
    tables = [models_table(f"On {result['board']}", sound)] if sound else []
    return cli.Outcome(result, [*tables, *problems], cli.CHECK_FAILED if problems else 0)


if __name__ == "__main__":
    cli.main("remeasure")
