"""What the commands do, from Python. Each function returns what its command prints with --json."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from codegen.metadata import Reading
from host.board.choice import BoardChoice
from host.board.connection import open_board
from host.commands import cli
from host.data.arrays import Arrays
from host.measuring.benchmarking import bench_files
from host.records.errors import HardwareError, InputError
from host.records.objective import Limits
from host.records.section import checked
from host.report.battery import battery_hours
from host.report.files import write_reports
from host.search.experiment import run_search
from host.search.inspecting import inspect_data
from host.search.retraining import retraining_json, run_retraining
from host.search.settings import load_settings
from host.shipping.comparing import evaluate_or_compare
from host.shipping.exporting import Formats, export_model
from host.shipping.features import features_and_targets
from host.shipping.foreign import Hints
from host.shipping.picking import pick_model, picked_json
from host.shipping.predicting import predict_files
from host.shipping.remeasuring import remeasure_front

__all__ = [
    "BoardChoice",
    "HardwareError",
    "InputError",
    "battery_hours",
    "bench",
    "evaluate",
    "evolve",
    "export",
    "features",
    "inspect",
    "pick",
    "predict",
    "remeasure",
    "report",
    "retrain",
]

StrPath = str | PathLike[str]
Engine = Literal["compiled", "tflm"]
Result = dict[str, Any]


def evolve(
    data: StrPath | Arrays | None = None,
    *,
    out: StrPath | None = None,
    config: StrPath | None = None,
    classes: Sequence[str] | None = None,
    minutes: float | None = None,
    max_ms: float | None = None,
    max_mj: float | None = None,
    seed: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """`settings` are further keys of the configuration file, with a dictionary for each of its tables."""
    named = {"classes": classes, "minutes": minutes, "max_ms": max_ms, "max_mj": max_mj, "seed": seed}
    console = cli.console(stderr=True)
    console.quiet = quiet
    loaded = load_settings(Path(config) if config else None, named | settings)
    summary = run_search(_data(data), loaded, Path(out) if out else None, console)
    return summary.as_json() | {"folder": str(summary.folder)}


def retrain(
    source: StrPath,
    data: StrPath | Arrays,
    *,
    out: StrPath | None = None,
    minutes: float | None = None,
    classes: Sequence[str] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """`source` is a run or a model. `settings` are as for `evolve`."""
    console = cli.console(stderr=True)
    console.quiet = quiet
    given = {"minutes": minutes, "classes": classes} | settings
    summary = run_retraining(Path(source), _data(data), Path(out) if out else None, given, console)
    return retraining_json(summary, Path(source))


def inspect(
    data: StrPath | Arrays | None = None, *, out: StrPath | None = None, config: StrPath | None = None, **settings: Any
) -> Result:
    """`settings` are those of `evolve` that say how data is read."""
    options = load_settings(Path(config) if config else None, settings).data_options
    return inspect_data(_data(data), options, Path(out) if out else None).as_json()


def evaluate(
    model: StrPath,
    data: StrPath | Arrays | None = None,
    *,
    part: Literal["train", "validation", "test", "all"] | None = None,
    group_pattern: str | None = None,
    label: str | None = None,
    target: str | None = None,
    classes: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    sample_rate: int | None = None,
    input_range: tuple[float, float] | None = None,
    compare: StrPath | None = None,
    board: str | BoardChoice | None = None,
) -> Result:
    return evaluate_or_compare(
        Path(model),
        _data(data),
        part,
        hints=Hints(classes=classes, columns=columns, sample_rate=sample_rate, input_range=input_range),
        run=Path(compare) if compare else None,
        board=_choice(board) if board else None,
        group_pattern=group_pattern,
        label=label,
        target=target,
    ).as_json()


def predict(model: StrPath, *files: StrPath | np.ndarray | Iterable[StrPath | np.ndarray]) -> Result:
    """Each of `files` is a file, a folder, an array that is one example, or a list of those."""
    groups = [[each] if isinstance(each, str | PathLike | np.ndarray) else each for each in files]
    questions = [item if isinstance(item, np.ndarray) else Path(item) for group in groups for item in group]
    return predict_files(Path(model), questions).as_json()


def features(
    model: StrPath,
    data: StrPath | Arrays | None = None,
    *,
    part: Literal["train", "validation", "test", "all"] = "train",
    group_pattern: str | None = None,
    label: str | None = None,
    target: str | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """What an exported Keras or LiteRT network takes, and for each example the index of its label, or its number."""
    given = Reading(label=label, target=target, group_pattern=group_pattern)
    return features_and_targets(Path(model), _data(data), part, given)


def bench(model: StrPath, *, board: str | BoardChoice = "auto", engine: Engine = "compiled") -> Result:
    with open_board(_choice(board)) as opened:
        ((_, result),) = bench_files(opened, [Path(model)], [engine])
    return {"model": str(model), **result.as_json()}


def report(*runs: StrPath, figures: Literal["svg", "png"] = "svg") -> Result:
    results = write_reports([Path(run) for run in runs], figures)
    return cli.one_or_many("runs", [summary.as_json() for summary, _ in results])


def pick(
    run: StrPath,
    *,
    candidate: int | None = None,
    max_ms: float | None = None,
    max_mj: float | None = None,
    max_load: float | None = None,
    max_flash_bytes: int | None = None,
    max_ram_bytes: int | None = None,
) -> Result:
    limits = {
        "max_ms": max_ms,
        "max_mj": max_mj,
        "max_load": max_load,
        "max_flash_bytes": max_flash_bytes,
        "max_ram_bytes": max_ram_bytes,
    }
    return picked_json(Path(run), pick_model(Path(run), checked(Limits, limits), candidate))


def remeasure(run: StrPath, *, board: str | BoardChoice = "auto", engine: Engine | None = None) -> Result:
    return remeasure_front(Path(run), _choice(board), engine, cli.console(stderr=True).print).as_json()


def export(
    model: StrPath,
    out: StrPath,
    *,
    name: str = "model",
    arduino: bool = False,
    keras: bool = False,
    litert: bool = False,
    board: str | BoardChoice | None = None,
    force: bool = False,
) -> Result:
    formats = Formats(arduino=arduino, keras=keras, litert=litert)
    return export_model(Path(model), Path(out), name, formats, _choice(board) if board else None, force=force).as_json()


def _data(data: StrPath | Arrays | None) -> Path | Arrays | None:
    return data if data is None or isinstance(data, Mapping) else Path(data)


def _choice(board: str | BoardChoice) -> BoardChoice:
    return BoardChoice(board) if isinstance(board, str) else board
