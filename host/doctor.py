"""Check tools, board, firmware, PPK2 and wiring, and say how to mend each."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from host.board.choice import BoardChoice
from host.commands import cli
from host.records.errors import InputError

DEFAULT_FIT_FILE = Path("board_fit.json")


def add_arguments(parser: ArgumentParser) -> None:
    cli.add_board_arguments(parser)
    parser.add_argument(
        "--compare",
        nargs="*",
        type=Path,
        metavar="MODEL.tflite",
        help="instead, fit the virtual board to the attached one, on built-in probes and any models given",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help=f"for --compare (default: {DEFAULT_FIT_FILE})")


def run(arguments: Namespace) -> cli.Outcome:
    choice = BoardChoice.among(vars(arguments))
    if arguments.compare is not None:
        return _compare(choice, arguments.compare, arguments.out or DEFAULT_FIT_FILE)
    if arguments.out:
        raise InputError("--out is for --compare")
    return _check(choice)


def _check(choice: BoardChoice) -> cli.Outcome:
    from host.diagnosis.checkup import check_everything

    findings = check_everything(choice)
    is_healthy = all(finding.state != "failed" for finding in findings)
    return cli.Outcome(
        {"ok": is_healthy, "checks": [asdict(finding) for finding in findings]},
        [f"{finding.state:7}{finding.name}: {finding.detail}" for finding in findings],
        0 if is_healthy else cli.CHECK_FAILED,
    )


def _compare(choice: BoardChoice, model_paths: list[Path], out: Path) -> cli.Outcome:
    from host.board.connection import open_board
    from host.diagnosis.comparison import compare
    from host.diagnosis.comparison_tables import comparison_tables

    if out.exists():
        raise InputError(f"{out} exists already; name a new file with --out")
    if not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent}")
    with open_board(choice) as board:
        if board.simulated and choice.board == "auto":
            raise InputError("--compare needs a board, and none is attached")
        cli.console(stderr=True).print(f"Board: {board.description}")
        result = compare(board, model_paths)
    out.write_text(result.model_dump_json(indent=2) + "\n", encoding="utf-8")
    advice = f"Wrote {out}. `--board virtual:{out}` simulates this board."
    return cli.Outcome({"file": str(out), **result.model_dump()}, [*comparison_tables(result), advice])


if __name__ == "__main__":
    cli.main("doctor")
