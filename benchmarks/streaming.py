"""Streaming models over 1,000 calls in a row, as exports and on the virtual board. Fails on a missed target.

python -m benchmarks.streaming REFERENCE

REFERENCE holds referee/m4cycles.py, and microWakeWord's models in models/streaming/.
"""

import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tflite_micro.python.tflite_micro import runtime

from benchmarks.detectors import SAMPLE_RATE_HZ, detector
from codegen.export import export_files
from codegen.graph import Graph, Tensor
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.board.choice import BoardChoice
from host.board.connection import Board, open_board
from host.commands import cli
from host.measuring.deployment import deploy
from host.report.terminal import table

CALLS, DETECTOR_CALLS = 1000, 30
LEAST_SPEED_UP = 5.0
LEAST_AGREEMENT = 0.97  # the referee charges a second cycle for a store with an offset of 10 or more
TFLM_CYCLES = {"alexa": 299_068, "okay_nabu": 339_243, "vad": 162_868}  # with CMSIS-NN, by the same counter
DETECTORS = [(1, 48, False), (2, 48, False), (2, 64, False), (2, 64, True), (4, 64, True)]


class Export:
    """A model's export, built with GCC, in the referee's cycle counter."""

    def __init__(self, reference: Path, graph: Graph) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in export_files(graph).items():
                if "/" not in name:
                    Path(folder, name).write_text(text, encoding="utf-8")
            self.machine = runpy.run_path(str(reference / "referee" / "m4cycles.py"))["boot"](Path(folder))
        self.graph = graph
        self.machine.call("model_init")

    def call(self, values: np.ndarray) -> tuple[int, list[bytes]]:
        """The cycles, and the outputs."""
        machine = self.machine
        machine.cpu.mem_write(machine.call("model_input", 0), values.tobytes())
        machine.call("model_run")
        cycles = machine.counter("core_cycles").value + machine.counter("wait_cycles").value
        outputs = enumerate(self.graph.outputs)
        return cycles, [bytes(machine.cpu.mem_read(machine.call("model_output", i), t.size_bytes)) for i, t in outputs]


def wandering_inputs(tensor: Tensor, calls: int) -> np.ndarray:
    """Noise whose level changes every few calls, so that the scores move."""
    random, span = np.random.default_rng(0), np.iinfo(tensor.dtype)
    levels = random.uniform(span.min, span.max, (calls // 10 + 1, 1)).repeat(10, axis=0)[:calls]
    values = levels + random.normal(0, span.max / 3, (calls, tensor.size))
    return values.clip(span.min, span.max).astype(tensor.dtype).reshape(calls, *tensor.shape)


def tflm_stream(content: bytes, inputs: np.ndarray, outputs: int) -> list[list[bytes]]:
    oracle, results = runtime.Interpreter.from_bytes(content, arena_size=1 << 20), []
    for values in inputs:
        oracle.set_input(values, 0)
        oracle.invoke()
        results.append([oracle.get_output(index).tobytes() for index in range(outputs)])
    return results


def compare(
    reference: Path, board: Board, content: bytes, inputs: np.ndarray, expected: list[list[bytes]]
) -> dict[str, Any]:
    model, runner = deploy(content, "compiled", board.runner.identity), board.runner
    export = Export(reference, model.graph)
    runner.upload(model.image)
    arena_bytes = runner.load("compiled").arena_bytes
    export_cycles, virtual_cycles, wrong_calls = [], [], 0
    for values, right in zip(inputs, expected, strict=True):
        cycles, exported = export.call(values)
        runner.write_input(0, values.tobytes())
        run = runner.run()
        on_board = [runner.read_output(index, len(output)) for index, output in enumerate(right)]
        export_cycles.append(cycles)
        virtual_cycles.append(run.window_cycles[0])
        wrong_calls += not exported == on_board == right
    return {
        "Export's cycles": max(export_cycles),
        "Virtual board's": max(virtual_cycles),
        "RAM bytes": arena_bytes + run.stack_bytes,
        "Wrong calls": wrong_calls,
    }


def peer_row(reference: Path, board: Board, name: str) -> dict[str, Any]:
    content = (reference / "models" / "streaming" / f"{name}.tflite").read_bytes()
    graph = parse_graph(content)
    inputs = wandering_inputs(graph.inputs[0], CALLS)
    row = compare(reference, board, content, inputs, tflm_stream(content, inputs, 1))
    # The score of noise is nearly always 0, so the last layer's input is compared as well.
    graph.outputs.append(next(op.input() for op in graph.operators if op.kind == "FULLY_CONNECTED"))
    opened = serialise_graph(graph)
    row["Wrong calls"] += compare(reference, board, opened, inputs, tflm_stream(opened, inputs, 2))["Wrong calls"]
    return {"Model": name, **row, "Speed-up": TFLM_CYCLES[name] / row["Export's cycles"]}


def detector_row(reference: Path, board: Board, steps: int, channels: int, decimates: bool) -> dict[str, Any]:
    graph = detector(steps, channels, decimates=decimates)
    inputs = wandering_inputs(graph.inputs[0], DETECTOR_CALLS)
    expected = [[scores.tobytes()] for scores in NativeModel(graph).stream([inputs])[0]]
    row = compare(reference, board, serialise_graph(graph), inputs, expected)
    name = f"{channels} channels, {steps} steps a call, {8 if decimates else 16} kHz"
    return {"Detector": name, **row, "Cycles a second": row["Export's cycles"] * SAMPLE_RATE_HZ // graph.inputs[0].size}


def main(reference: Path) -> int:
    with open_board(BoardChoice("virtual", ppk2="none")) as board:
        peers = [peer_row(reference, board, name) for name in TFLM_CYCLES]
        ours = [detector_row(reference, board, steps, channels, decimates) for steps, channels, decimates in DETECTORS]
    console = cli.console(stderr=False)
    for title, rows in (("microWakeWord, the longest call (simulated)", peers), ("Untrained detectors", ours)):
        console.print(table(title, list(rows[0]), (list(row.values()) for row in rows)))
    targets = {
        "every call is exact": not any(row["Wrong calls"] for row in (*peers, *ours)),
        f"{LEAST_SPEED_UP} times as fast as TFLM": all(row["Speed-up"] >= LEAST_SPEED_UP for row in peers),
        f"the virtual board counts at least {LEAST_AGREEMENT:.0%} of the referee's cycles": all(
            row["Virtual board's"] >= LEAST_AGREEMENT * row["Export's cycles"] for row in ours
        ),
    }
    console.print(table("", ("Target", "Met"), targets.items()))
    return not all(targets.values())


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
