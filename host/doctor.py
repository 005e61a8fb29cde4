"""Check tools, board, firmware, PPK2 and wiring, and say how to mend each."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from host.board.choice import BoardChoice
from host.commands import cli


def add_arguments(parser: ArgumentParser) -> None:
    cli.add_board_arguments(parser)


def run(arguments: Namespace) -> cli.Outcome:
    from host.diagnosis.checkup import check_everything

    findings = check_everything(BoardChoice.among(vars(arguments)))
    is_healthy = all(finding.state != "failed" for finding in findings)
    return cli.Outcome(
        {"ok": is_healthy, "checks": [asdict(finding) for finding in findings]},
        [f"{finding.state:7}{finding.name}: {finding.detail}" for finding in findings],
        0 if is_healthy else cli.CHECK_FAILED,
    )


if __name__ == "__main__":
    cli.main("doctor")
