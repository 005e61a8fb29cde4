"""Exports against TensorFlow Lite Micro with CMSIS-NN, by an independent cycle counter. Fails on a missed target.

python -m benchmarks.inference REFERENCE

REFERENCE holds referee/m4cycles.py, and models/ with tflm_baseline.csv.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.streaming import Export
from codegen.audio_front_end import AudioFrontEnd
from codegen.graph import Graph
from codegen.tflite_writer import serialise_graph
from host.board.choice import BoardChoice
from host.board.connection import Board, open_board
from host.commands import cli
from host.measuring.deployment import deploy
from host.measuring.inputs import random_inputs
from host.measuring.session import measure
from host.report.terminal import table


def compare(reference: Path, baseline: dict[str, str], board: Board) -> dict[str, Any]:
    path = reference / "models" / f"{baseline['model']}.tflite"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "host.export", path, "--out", folder], check=True, capture_output=True)
        referee: list[str | Path] = [sys.executable, reference / "referee" / "m4cycles.py", folder, path]
        verdict = json.loads(subprocess.run(referee, check=True, capture_output=True).stdout)
    agreement = pace = None
    if verdict["flash_bytes"] < board.spec.store_bytes:
        simulated = measure(board, deploy(path.read_bytes(), "compiled", board.runner.identity), thorough=False)
        start_s = time.perf_counter()
        (cycles,) = board.runner.run(repeats=1 + 30_000_000 // simulated.cycles).window_cycles
        pace = cycles / board.spec.clock_hz / (time.perf_counter() - start_s)
        agreement = simulated.cycles / verdict["nrf52840_cycles"]
    return {
        "Model": baseline["model"],
        "Set": baseline["set"],
        "Cycles": verdict["nrf52840_cycles"],
        "Speed-up": int(baseline["nrf52840_cycles"]) / verdict["nrf52840_cycles"],
        "RAM ratio": verdict["ram_bytes"] / int(baseline["ram_bytes"]),
        "Flash - file": verdict["flash_bytes"] - path.stat().st_size,
        "Error": verdict["max_abs_error"],
        "Virtual / referee": agreement,
        "Virtual pace": pace,
    }


def front_end_cycles(reference: Path, board: Board) -> tuple[int, int]:
    """On the virtual board, and as an export that GCC has built."""
    front_end = AudioFrontEnd("log_mel", 16000, 512, 320, 40)
    operator = front_end.operator(16000, front_end.natural_output(16000))
    graph = Graph([operator.input()], operator.outputs, [operator])
    simulated = measure(board, deploy(serialise_graph(graph), "compiled", board.runner.identity), thorough=False)
    return simulated.cycles, Export(reference, graph).call(random_inputs(graph)[0])[0]


def bench_seconds(reference: Path) -> float:
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "host.bench", str(reference / "models" / "kws_ref_model.tflite")]
    subprocess.run([*command, "--board", "virtual"], check=True, capture_output=True)
    return time.perf_counter() - start_s


def main(reference: Path) -> int:
    with (reference / "models" / "tflm_baseline.csv").open() as file, open_board(BoardChoice("virtual")) as board:
        rows = [compare(reference, baseline, board) for baseline in csv.DictReader(file)]
        front_end, exported_front_end = front_end_cycles(reference, board)

    def column(name: str, only: str = "int8") -> list[float]:
        return [row[name] for row in rows if row["Set"] == only]

    at_least = {
        "int8 speed-up, geometric mean": (geometric_mean(column("Speed-up")), 3.5),
        "int8 speed-up, least": (min(column("Speed-up")), 1.5),
        "float speed-up, geometric mean": (geometric_mean(column("Speed-up", "float")), 3.0),
        "virtual board's pace against the chip's, least": (min(column("Virtual pace")), 1.0),
    }
    at_most = {
        "int8 RAM ratio, geometric mean": (geometric_mean(column("RAM ratio")), 0.7),
        "RAM ratio, greatest": (max(row["RAM ratio"] for row in rows), 1.0),
        "flash beyond the file's size, greatest": (max(row["Flash - file"] for row in rows), 20_000),
        "int8 error": (max(column("Error")), 0),
        "float error": (max(column("Error", "float")), 1e-4),
        "virtual board against the referee": (max(abs(ratio - 1) for ratio in column("Virtual / referee")), 0.15),
        "front end's cycles on the virtual board": (front_end, 800_000),
        "front end's cycles as an export": (exported_front_end, 800_000),
        "seconds for `bench kws_ref_model`": (bench_seconds(reference), 3.0),
    }
    targets = [(name, value, f">= {bound}", value >= bound) for name, (value, bound) in at_least.items()]
    targets += [(name, value, f"<= {bound}", value <= bound) for name, (value, bound) in at_most.items()]
    console = cli.console(stderr=False)
    console.print(table("All cycles are simulated", list(rows[0]), (list(row.values()) for row in rows)))
    console.print(table("", ("Figure", "Value", "Target", "Met"), targets))
    return not all(is_met for *_, is_met in targets)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
