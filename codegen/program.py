"""Joins steps into one C translation unit, with a memory plan and a pool of constants."""

import copy
from dataclasses import dataclass, field

import numpy as np

from codegen.graph import Graph, Tensor, require
from codegen.lowering import LoweredGraph, lower_graph
from codegen.memory_plan import Buffer, align, arena_bytes, plan_memory
from codegen.rendering import c_type, render
from codegen.step import Step, Target

OVERREAD_BYTES = 4  # kernels load whole words, also where a row ends within one
MAX_ARENA_BYTES = 256 << 20
MAX_CONSTANT_BYTES = 256 << 20


@dataclass(frozen=True)
class Span:
    offset: int
    size_bytes: int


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


@dataclass
class _ConstantPool:
    offsets: dict[bytes, int] = field(default_factory=dict)
    size_bytes: int = 0

    def add(self, values: np.ndarray) -> int:
        content = values.tobytes().ljust(align(values.nbytes), b"\0")
        if content not in self.offsets:
            self.offsets[content] = self.size_bytes
            self.size_bytes += len(content)
            require(self.size_bytes <= MAX_CONSTANT_BYTES, f"more than {MAX_CONSTANT_BYTES >> 20} MB of weights")
        return self.offsets[content]


def compile_graph(graph: Graph, target: Target) -> Program:
    graph = _private_copy(graph)
    lowered = lower_graph(graph, target)
    buffers, scratch = _buffers(graph, lowered)
    offsets = plan_memory([*buffers.values(), *scratch.values()])
    require(arena_bytes(offsets) <= MAX_ARENA_BYTES, f"it needs more than {MAX_ARENA_BYTES >> 20} MB of RAM")

    def span(tensor: Tensor) -> Span:
        return Span(offsets[buffers[lowered.storage[tensor]]], tensor.size_bytes)

    pool = _ConstantPool()
    functions: dict[tuple[str, str], str] = {}  # layers of one shape share their code
    calls, layers = [], []
    for index, step in lowered.steps.items():
        pooled_bytes = pool.size_bytes
        parameters, arguments = [], []
        for name, operand in (step.reads | step.writes).items():
            pointer = f"{'' if name in step.writes else 'const '}{c_type(operand.dtype)} *"
            parameters.append(pointer + name)
            if isinstance(operand, Tensor) and operand.data is None:
                arguments.append(f"({pointer})(arena + {span(operand).offset})")
            else:
                values = operand.values if isinstance(operand, Tensor) else operand
                arguments.append(f"({pointer})(constants + {pool.add(values)})")
        if step.scratch_bytes:
            parameters.append("void *scratch")
            arguments.append(f"arena + {offsets[scratch[index]]}")
        operator = graph.operators[index]
        signature = (", ".join(parameters), step.body.strip("\n"))
        calls.append((functions.setdefault(signature, f"{operator.kind.lower()}_{index}"), arguments))
        constant_bytes = pool.size_bytes - pooled_bytes
        ram_bytes = step.scratch_bytes + _covered_bytes([span(tensor) for tensor in _run_time_operands(step)])
        layers.append(Layer(index, span(operator.outputs[0]), constant_bytes, ram_bytes))
    definitions = dict.fromkeys(text for step in lowered.steps.values() for text in step.definitions)
    state = [(span(t), t.zero_point if t.dtype == np.int8 else 0) for t in buffers if t.is_variable]
    return Program(
        source=render("program.c.j2", definitions=definitions, functions=functions, calls=calls, state=state),
        constants=b"".join(pool.offsets) + bytes(OVERREAD_BYTES),
        arena_bytes=arena_bytes(offsets) + OVERREAD_BYTES,
        inputs=[span(tensor) for tensor in graph.inputs],
        outputs=[span(tensor) for tensor in graph.outputs],
        layers=layers,
    )


def _covered_bytes(spans: list[Span]) -> int:
    total = reached = 0
    for span in sorted(spans, key=lambda span: span.offset):
        end = max(reached, span.offset + span.size_bytes)
        total, reached = total + end - max(reached, span.offset), end
    return total


def _private_copy(graph: Graph) -> Graph:
    """Lowering fills in folded tensors. The weights themselves are shared."""
    tensors = [t for operator in graph.operators for t in operator.inputs if t is not None]
    return copy.deepcopy(graph, {id(tensor.data): tensor.data for tensor in tensors})


def _run_time_operands(step: Step) -> list[Tensor]:
    return [t for t in (step.reads | step.writes).values() if isinstance(t, Tensor) and t.data is None]


def _buffers(graph: Graph, lowered: LoweredGraph) -> tuple[dict[Tensor, Buffer], dict[int, Buffer]]:
    before_start, after_end = -1, len(graph.operators)
    buffers: dict[Tensor, Buffer] = {}

    def touch(tensor: Tensor, time: int) -> None:
        owner = lowered.storage[tensor]
        buffer = buffers.setdefault(owner, Buffer(owner.size_bytes, time, time))
        buffer.last_step = time
        if owner.is_variable:
            buffer.first_step, buffer.last_step = before_start, after_end

    for tensor in graph.inputs:
        touch(tensor, before_start)
    for index, step in lowered.steps.items():
        for tensor in _run_time_operands(step):
            touch(tensor, index)
    for tensor in graph.outputs:
        touch(tensor, after_end)

    for index, step in lowered.steps.items():
        output = buffers[graph.operators[index].outputs[0]]
        operands = _run_time_operands(step)
        for tensor in operands:
            source = buffers[lowered.storage[tensor]]
            views = [other for other in operands if lowered.storage[other] is lowered.storage[tensor]]
            if source.last_step == index and all(view in step.overlaps for view in views):
                output.may_overwrite[source] = step.overlaps[tensor]
    scratch = {i: Buffer(step.scratch_bytes, i, i) for i, step in lowered.steps.items() if step.scratch_bytes}
    return buffers, scratch
