"""Fitness against time: the default search, the same without one of its devices, random search, and Optuna.

All share the space, data, board, training code and feature cache. The other devices are ablated without finalists,
which would hide their effect. Each contender adds its curve to a JSON file, and `plot` draws and compares those.
"""

import json
import tempfile
from argparse import ArgumentParser
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from host.commands import cli
from host.report.files import draw
from host.search.experiment import run_search
from host.search.settings import load_settings
from host.store.run_store import RunStore

Curve = list[tuple[float, float]]  # the seconds at which each record fell, and its fitness
PEERS = ("random", "optuna")
NO_FINALISTS = {"evolution": {"finalists": 0}}
CONTENDERS: dict[str, Mapping[str, Any]] = {
    "evoboard": {},
    "random": {"evolution": {"scheme": "random", "finalists": 0}, "training": {"stop_early": False}},
    "no_finalists": NO_FINALISTS,
    "no_inheritance": {**NO_FINALISTS, "training": {"inherit_weights": False}},
    "no_early_stop": {**NO_FINALISTS, "training": {"stop_early": False}},
    "no_cache": {**NO_FINALISTS, "training": {"cache_features": False}},
}


def engine_results(data: Path, options: dict[str, Any], changes: Mapping[str, Any]) -> Curve:
    settings = load_settings(None, {**options, **changes})
    with tempfile.TemporaryDirectory() as folder:
        run_search(data, settings, Path(folder), cli.console(stderr=True))
        with closing(RunStore(Path(folder))) as store:
            return [(c.decided_at_s, c.fitness) for c in store.candidates() if c.decided_at_s and c.fitness]


def records(results: Curve) -> Curve:
    curve: Curve = []
    for seconds, fitness in sorted(results):
        if not curve or fitness > curve[-1][1]:
            curve.append((round(seconds, 1), round(fitness, 5)))
    return curve


def compare(runs: dict[str, dict[str, Any]]) -> None:
    for name, run in runs.items():
        print(f"{name}: fitness {run['curve'][-1][1]:.4f} in {run['minutes']:g} minutes, {run['trained']} trained")
    if peers := [run for name, run in runs.items() if name in PEERS]:
        peer = max(peers, key=lambda run: run["curve"][-1][1])
        reached_s = next((s for s, fitness in runs["evoboard"]["curve"] if fitness >= peer["curve"][-1][1]), None)
        verdict = f"after {reached_s / 60:.1f} minutes" if reached_s else "never"
        print(f"evoboard reaches the better peer's fitness {verdict}; the target is {peer['minutes'] / 2:g}")


def plot(runs: dict[str, dict[str, Any]]) -> bytes:
    rows = [
        {"search": name, "minutes": seconds / 60, "fitness": fitness}
        for name, run in runs.items()
        for seconds, fitness in [*run["curve"], (60 * run["minutes"], run["curve"][-1][1])]
    ]
    span = [max(row["fitness"] for row in rows) + margin for margin in (-0.04, 0.003)]
    encoding = {
        "x": {"field": "minutes", "type": "quantitative", "title": "Minutes"},
        "y": {"field": "fitness", "type": "quantitative", "title": "Best fitness so far", "scale": {"domain": span}},
        "color": {"field": "search", "title": None},
    }
    mark = {"type": "line", "interpolate": "step-after", "clip": True}
    return draw({"data": {"values": rows}, "mark": mark, "encoding": encoding, "width": 520, "height": 260}, "svg")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("contender", choices=[*CONTENDERS, "optuna", "plot"])
    parser.add_argument("results", type=Path, metavar="RESULTS.json")
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--classes", type=cli.name_list)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--max-ms", type=float)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    runs = json.loads(arguments.results.read_text(encoding="utf-8")) if arguments.results.exists() else {}
    if arguments.contender == "plot":
        compare(runs)
        arguments.results.with_suffix(".svg").write_bytes(plot(runs))
        return
    options = cli.options(arguments, but=("contender", "results", "data")) | {"board": "virtual"}
    if arguments.contender == "optuna":
        from benchmarks.optuna_peer import optuna_results

        results = optuna_results(arguments.data, load_settings(None, options))
    else:
        results = engine_results(arguments.data, options, CONTENDERS[arguments.contender])
    runs[arguments.contender] = {"minutes": arguments.minutes, "trained": len(results), "curve": records(results)}
    arguments.results.write_text(json.dumps(runs), encoding="utf-8")


if __name__ == "__main__":
    main()
