"""Races the default search against random search, Optuna, and itself without one of its devices.

All share the space, data, board, trainer, augmentation and final training. Each run adds a line to a JSON Lines
file, with the test score of the model that it recommends. `compare` gives the medians of those.
"""

import json
import tempfile
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

import loky

from benchmarks.optuna_peer import OptunaPeer
from host.commands import cli
from host.search.experiment import run_search
from host.search.settings import load_settings
from host.strategies import STRATEGIES

DETECTORS_FIGURE = "missed_share_in_noise"  # on clean takes, all contenders miss too few to be told apart
CONTENDERS: dict[str, Mapping[str, Any]] = {
    "evoboard": {},
    "optuna": {"evolution": {"scheme": "optuna"}},
    "random": {"evolution": {"scheme": "random"}},
    "no_finalists": {"evolution": {"finalists": 0}},
    "no_aim": {"evolution": {"aim": False}},
    "no_score_model": {"evolution": {"choices": 1}},
    "adam": {"training": {"optimiser": "adam", "learning_rate": 0.01}},
    "inheritance": {"training": {"inherit_weights": True}},
    "no_inheritance": {"training": {"inherit_weights": False}},
    "no_cache": {"training": {"cache_features": False}},
}


def race(contender: str, data: Path, config: Path | None, options: Mapping[str, Any]) -> dict[str, Any]:
    STRATEGIES["optuna"] = OptunaPeer
    settings = load_settings(config, {**options, **CONTENDERS[contender], "board": "virtual"})
    with tempfile.TemporaryDirectory() as folder:
        summary = run_search(data, settings, Path(folder), cli.console(stderr=True))
    best = summary.best
    assert best and best.test
    figure = DETECTORS_FIGURE if settings.detect else best.task.headline
    return {
        "contender": contender,
        "data": data.name,
        **{name: value for name, value in options.items() if value is not None},
        "cores": loky.cpu_count(),
        "candidates": summary.states.total(),
        "validation": best.headline,
        "test": best.test.figures[figure],
        "test_figures": {name: value for name, value in best.test.figures.items() if isinstance(value, int | float)},
        "latency_ms": best.cost.latency_ms,
        "genome": best.as_json()["genome"],
    }


def compare(results: Path) -> None:
    scores = defaultdict(list)
    for line in results.read_text(encoding="utf-8").splitlines():
        run = json.loads(line)
        task = f"{run['data']}, {run.get('max_ms')} ms, {run['cores']} cores"
        scores[task, run["contender"], run["minutes"]].append(run["test"])
    for (task, contender, minutes), values in sorted(scores.items()):
        each = ", ".join(f"{value:.3f}" for value in values)
        print(f"{task}: {contender}, {minutes:g} minutes: median {median(values):.3f} of {each}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("contender", choices=[*CONTENDERS, "compare"])
    parser.add_argument("results", type=Path, metavar="RESULTS.jsonl")
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--classes", type=cli.name_list)
    parser.add_argument("--detect", type=cli.name_list)
    parser.add_argument("--max-load", type=float)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--max-ms", type=float)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", type=Path)
    arguments = parser.parse_args()
    if arguments.contender == "compare":
        compare(arguments.results)
        return
    options = cli.options(arguments, but=("contender", "results", "data", "config"))
    result = race(arguments.contender, arguments.data, arguments.config, options)
    with arguments.results.open("a", encoding="utf-8") as file:
        print(json.dumps(result), file=file)


if __name__ == "__main__":
    main()
