"""Measures a user's .tflite files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from codegen.tflite_reader import read_model_file
from host.board.choice import UNLIMITED
from host.board.connection import Board
from host.board.specs import AMPLE_BYTES
from host.measuring.deployment import Deployment, TooLargeError, deploy
from host.measuring.inputs import read_inputs
from host.measuring.model_errors import about_model
from host.measuring.session import measure
from host.power.kit import Capture
from host.records.measurement import Measurement


def bench_files(
    board: Board,
    paths: Sequence[Path],
    engines: Sequence[str],
    *,
    in_ram: bool = False,
    input_paths: list[Path] | None = None,
    on_capture: Callable[[Capture], None] | None = None,
) -> list[tuple[Path, Measurement]]:
    prepared, results = [], []
    for path in paths:  # all first, so that a bad file costs no measurement
        with about_model(path):
            content = read_model_file(path)
            models = [_deploy(content, engine, board, in_ram) for engine in engines]
            inputs = read_inputs(input_paths, models[0].graph) if input_paths else None
        prepared += [(path, model, inputs) for model in models]
    for path, model, inputs in prepared:
        with about_model(path):
            results.append((path, measure(board, model, inputs=inputs, on_capture=on_capture)))
    return results


def _deploy(content: bytes, engine: str, board: Board, in_ram: bool) -> Deployment:
    try:
        return deploy(content, engine, board.runner.identity, in_ram=in_ram)
    except TooLargeError as error:
        if board.spec.arena_bytes < AMPLE_BYTES:
            error.args = (f"{error}. `--board {UNLIMITED}` simulates a board without memory limits",)
        raise
