"""Joins steps into one C translation unit, with a memory plan and a pool of constants."""

import copy
import itertools
from dataclasses import dataclass, field

import numpy as np

from codegen.arena import MARGIN_BYTES, Span, plan_arena
from codegen.graph import Graph, Operator, Tensor, require
from codegen.lowering import lower_graph
from codegen.memory_plan import align, arena_bytes
from codegen.rendering import c_type, render
from codegen.step import Step, Target

MAX_ARENA_BYTES = 256 << 20
MAX_CONSTANT_BYTES = 256 << 20


@dataclass(frozen=True)
class Layer:
    operator_index: int
    output: Span
    constant_bytes: int
    ram_bytes: int  # its inputs, outputs and scratch


@dataclass(frozen=True)
class Program:
    """`source` defines `reset_state` and `run_layers`, and has no data of its own."""

    source: str
    constants: bytes
    arena_bytes: int
    inputs: list[Span]
    outputs: list[Span]
    layers: list[Layer]
    uses_floats: bool


@dataclass
class _Linker:
    """Gives each step its function, and the addresses of its operands."""

    spans: dict[Tensor, Span]
    scratch_offsets: dict[int, int]  # by step
    spares: list[Span]
    calls: list[list[str]] = field(default_factory=list)  # by layer
    constant_offsets: dict[bytes, int] = field(default_factory=dict)
    constant_bytes: int = 0
    functions: dict[tuple[str, str], str] = field(default_factory=dict)  # layers of one shape share their code

    def layer(self, index: int, operator: Operator, steps: dict[int, Step]) -> Layer:
        bytes_before, ram_bytes = self.constant_bytes, 0
        self.calls.append([self._call(f"{operator.kind.lower()}_{time}", time, step) for time, step in steps.items()])
        for time, step in steps.items():
            used = [self.spares[time], *(self.spans[tensor] for tensor in step.run_time_operands)]
            ram_bytes = max(ram_bytes, step.scratch_bytes + _covered_bytes(used))
        output = next((self.spans[tensor] for tensor in operator.outputs[:1] if tensor in self.spans), Span(0, 0))
        return Layer(index, output, self.constant_bytes - bytes_before, ram_bytes)

    def _call(self, name: str, time: int, step: Step) -> str:
        if step.control:
            return step.control.value.format(*map(self._address, step.reads.values()), work=step.cycles)
        parameters, arguments, spare = [], [], self.spares[time]
        for role, operand in (step.reads | step.writes).items():
            pointer = f"{'' if role in step.writes else 'const '}{c_type(operand.dtype)} *"
            parameters.append(pointer + role)
            arguments.append(f"({pointer})({self._address(operand)})")
        if step.scratch_bytes:
            parameters.append("void *scratch")
            arguments.append(f"arena + {self.scratch_offsets[time]}")
        body = "\n".join(line for line in step.body.splitlines() if line.strip())
        if step.spare:
            parameters.append("void *spare")
            arguments.append(f"arena + {spare.offset}")
            body = body.replace("SPARE_UNITS", str(spare.size_bytes // step.spare.unit_bytes))
        return f"{self.functions.setdefault((', '.join(parameters), body), name)}({', '.join(arguments)});"

    def _address(self, operand: Tensor | np.ndarray) -> str:
        if isinstance(operand, Tensor) and operand.data is None:
            return f"arena + {self.spans[operand].offset}"
        values = operand.values if isinstance(operand, Tensor) else operand
        content = values.tobytes().ljust(align(values.nbytes), b"\0")
        if content not in self.constant_offsets:
            self.constant_offsets[content] = self.constant_bytes
            self.constant_bytes += len(content)
            require(self.constant_bytes <= MAX_CONSTANT_BYTES, f"more than {MAX_CONSTANT_BYTES >> 20} MB of weights")
        return f"constants + {self.constant_offsets[content]}"


def compile_graph(original: Graph, target: Target) -> Program:
    """Also settles the sizes that `original` leaves free, for a batch of one."""
    graph = _private_copy(original)
    lowered = lower_graph(graph, target)
    for theirs, ours in zip(original.operators, graph.operators, strict=True):
        for tensor, settled in zip(theirs.outputs, ours.outputs, strict=True):
            tensor.shape, tensor.has_free_sizes = settled.shape, settled.has_free_sizes
            if settled in lowered.removed:
                tensor.shape, tensor.is_pruned = tuple(np.add(settled.shape, lowered.removed[settled]).tolist()), True
    plan = plan_arena(graph, lowered)
    buffers, scratch, offsets, spares = plan.buffers, plan.scratch, plan.offsets, plan.spares
    require(arena_bytes(offsets) <= MAX_ARENA_BYTES, f"it needs more than {MAX_ARENA_BYTES >> 20} MB of RAM")
    spans = {
        tensor: Span(offsets[buffers[place.owner]] + place.offset, tensor.size_bytes)
        for tensor, place in lowered.storage.items()
        if place.owner in buffers
    }

    linker = _Linker(spans, {time: offsets[buffer] for time, buffer in scratch.items()}, spares)
    by_operator = itertools.groupby(enumerate(lowered.steps), key=lambda entry: entry[1][0])
    layers = [
        linker.layer(i, graph.operators[i], {time: step for time, (_, step) in group}) for i, group in by_operator
    ]
    definitions = dict.fromkeys(text for _, step in lowered.steps for text in step.definitions)
    state = [(spans[tensor].offset, _initial_bytes(tensor)) for tensor in buffers if tensor.is_variable]
    return Program(
        source=render(
            "program.c.j2", definitions=definitions, functions=linker.functions, calls=linker.calls, state=state
        ),
        constants=b"".join(linker.constant_offsets) + bytes(MARGIN_BYTES),
        arena_bytes=max([arena_bytes(offsets), *(s.offset + s.size_bytes for s in spares)]) + MARGIN_BYTES,
        inputs=[spans[tensor] for tensor in graph.inputs],
        outputs=[spans[tensor] for tensor in graph.outputs],
        layers=layers,
        uses_floats=any(tensor.dtype.kind == "f" for tensor in buffers),
    )


def _covered_bytes(spans: list[Span]) -> int:
    total = reached = 0
    for span in sorted(spans, key=lambda span: span.offset):
        end = max(reached, span.offset + span.size_bytes)
        total, reached = total + end - max(reached, span.offset), end
    return total


def _private_copy(graph: Graph) -> Graph:
    """Lowering rewrites operators and fills in folded tensors. The weights themselves are shared."""
    tensors = [t for operator in graph.all_operators for t in operator.inputs if t is not None]
    return copy.deepcopy(graph, {id(tensor.data): tensor.data for tensor in tensors})


def _initial_bytes(variable: Tensor) -> bytes:
    if variable.initial is not None:
        return variable.initial.tobytes()
    return np.full(variable.size, variable.zero_point if variable.dtype == np.int8 else 0, variable.dtype).tobytes()
