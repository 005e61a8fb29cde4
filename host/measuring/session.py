"""One model's turn on a board."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from codegen.graph import Operator
from codegen.listening import calls_per_s
from codegen.tflite_writer import serialise_graph
from host.board.client import ModelLostError
from host.board.connection import Board
from host.measuring.deployment import Deployment
from host.measuring.energy import measure_energy
from host.measuring.inputs import random_inputs
from host.measuring.reference import agree, reference_outputs, require_loops_to_end
from host.power.kit import Capture
from host.records.measurement import LayerCost, Measurement

UPLOAD_ATTEMPTS = 3
SCREENING_WINDOWS, REPORTED_WINDOWS = 2, 5


def measure(
    board: Board,
    model: Deployment,
    *,
    thorough: bool = True,
    inputs: Sequence[np.ndarray] | None = None,
    on_capture: Callable[[Capture], None] | None = None,
) -> Measurement:
    """Without `thorough`, there is no check of the outputs and no table of layers."""
    session = _Session(board, model, inputs or random_inputs(model.graph))
    require_loops_to_end(model.graph, session.inputs)
    for _ in range(UPLOAD_ATTEMPTS - 1):
        try:
            return session.measure(thorough, on_capture)
        except ModelLostError:
            continue
    return session.measure(thorough, on_capture)


class _Session:
    def __init__(self, board: Board, model: Deployment, inputs: Sequence[np.ndarray]) -> None:
        self.board, self.runner, self.model, self.inputs = board, board.runner, model, inputs

    def measure(self, thorough: bool, on_capture: Callable[[Capture], None] | None) -> Measurement:
        model = self.model
        with ThreadPoolExecutor(1) as pool:
            reference = pool.submit(reference_outputs, model.content, model.graph, self.inputs) if thorough else None
            self.runner.upload(model.image, in_ram=model.in_ram)
            loaded = self.runner.load(model.engine)
            self._write_inputs()
            run = self.runner.run()
            outputs = [self.runner.read_output(i, tensor.size_bytes) for i, tensor in enumerate(model.graph.outputs)]
            result = Measurement(
                board=self.board.spec.name,
                engine=model.engine,
                simulated=self.board.simulated,
                counts_instructions=self.board.kind == "renode",
                cycles=run.window_cycles[0],
                latency_ms=1000 * run.window_cycles[0] / self.runner.identity.clock_hz,
                flash_bytes=len(model.image),
                file_bytes=len(model.content),
                calls_per_s=calls_per_s(model.graph),
                ram_bytes=loaded.arena_bytes + run.stack_bytes,
            )
            if self.board.kit:
                windows = REPORTED_WINDOWS if thorough and result.latency_ms < 1000 else SCREENING_WINDOWS
                energy = measure_energy(self.runner, self.board.kit, self.board.spec, result.latency_ms, windows)
                if on_capture:
                    on_capture(energy.capture)
                result = replace(
                    result,
                    energy_mj=energy.energy_mj,
                    energy_spread_mj=energy.spread_mj,
                    idle_current_ma=energy.idle_current_ma,
                    millivolts=self.board.kit.millivolts,
                )
            if reference is None:
                return result
            self._write_inputs()
            result = replace(result, layers=self._layer_costs(self.runner.profile(range(loaded.layers))))
            if expected := reference.result():
                matches = all(map(agree, outputs, expected[1], strict=True))
                culprit = None if matches else self._first_differing_layer()
                result = replace(
                    result, matches_reference=matches, reference=expected[0], first_differing_layer=culprit
                )
            return result

    def _write_inputs(self) -> None:
        for index, values in enumerate(self.inputs):
            self.runner.write_input(index, values.tobytes())

    def _layer_costs(self, cycles: list[int]) -> list[LayerCost]:
        operators = self.model.graph.operators
        costs = []
        for position, layer_cycles in enumerate(cycles):
            if self.model.program:
                layer = self.model.program.layers[position]
                index, flash_bytes, ram_bytes = layer.operator_index, layer.constant_bytes, layer.ram_bytes
            else:
                index = position
                flash_bytes, ram_bytes = _sizes_in_file(operators[index])
            operator = operators[index]
            costs.append(
                LayerCost(
                    index=index,
                    operator=operator.kind,
                    output_shape=list(operator.outputs[0].shape) if operator.outputs else [],
                    cycles=layer_cycles,
                    multiply_adds=operator.multiply_adds,
                    flash_bytes=flash_bytes,
                    ram_bytes=ram_bytes,
                )
            )
        return costs

    def _first_differing_layer(self) -> int | None:
        """Only the compiled engine can stop after a layer."""
        graph = self.model.graph
        for position, layer in enumerate(self.model.program.layers if self.model.program else []):
            self.runner.load(self.model.engine)
            self._write_inputs()
            self.runner.profile(range(position, position + 1))
            actual = self.runner.read_arena(layer.output.offset, layer.output.size_bytes)
            operators = graph.operators[: layer.operator_index + 1]
            shortened = replace(graph, operators=operators, outputs=operators[-1].outputs[:1])
            expected = reference_outputs(serialise_graph(shortened), shortened, self.inputs)
            if expected and not agree(actual, expected[1][0]):
                return layer.operator_index
        return None


def _sizes_in_file(operator: Operator) -> tuple[int, int]:
    """The bytes of its constants, and of its other tensors."""
    tensors = [tensor for tensor in (*operator.inputs, *operator.outputs) if tensor is not None]
    constant_bytes = sum(tensor.size_bytes for tensor in tensors if tensor.data is not None)
    return constant_bytes, sum(tensor.size_bytes for tensor in tensors) - constant_bytes
