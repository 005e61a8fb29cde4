"""Joins steps into one C translation unit, with a memory plan and a pool of constants."""

import copy
import itertools
from dataclasses import dataclass, field

import numpy as np

from codegen.graph import Graph, Operator, Tensor, require
from codegen.lowering import lower_graph
from codegen.memory_plan import Buffer, Overlap, align, arena_bytes, largest_gap, plan_memory
from codegen.rendering import c_type, render
from codegen.step import Control, LoweredGraph, Step, Target

MARGIN_BYTES = 16  # at both ends of the arena: kernels load whole words, and ignore what is beside a tensor
MAX_EXTRA_SPARE_BYTES = 4096  # and at most half of what the model needs
MAX_EXTRA_SCRATCH_BYTES = 12288  # and at most two thirds, for a method that needs fewer products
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
            return step.control.value.format(*map(self._address, step.reads.values()))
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
            if settled in lowered.full_channels:
                tensor.shape, tensor.is_pruned = (*settled.shape[:-1], lowered.full_channels[settled]), True
    buffers, scratch, offsets = _plan(graph, lowered)
    needed_bytes = arena_bytes(offsets)
    if _take_faster_steps(lowered, buffers, needed_bytes + min(MAX_EXTRA_SCRATCH_BYTES, 2 * needed_bytes // 3)):
        buffers, scratch, offsets = _plan(graph, lowered)
    limit_bytes = max(arena_bytes(offsets), needed_bytes + align(min(MAX_EXTRA_SPARE_BYTES, needed_bytes // 2)))
    spares = _spares(lowered, offsets, limit_bytes)
    offsets = {buffer: MARGIN_BYTES + offset for buffer, offset in offsets.items()}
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


def _plan(graph: Graph, lowered: LoweredGraph) -> tuple[dict[Tensor, Buffer], dict[int, Buffer], dict[Buffer, int]]:
    """The tensors' buffers, each step's scratch, and where they all lie."""
    buffers = _buffers(graph, lowered)
    scratch = {t: Buffer(step.scratch_bytes, t, t) for t, (_, step) in enumerate(lowered.steps) if step.scratch_bytes}
    return buffers, scratch, plan_memory([*buffers.values(), *scratch.values()])


def _take_faster_steps(lowered: LoweredGraph, buffers: dict[Tensor, Buffer], limit_bytes: int) -> bool:
    has_changed = False
    for time, (index, step) in enumerate(lowered.steps):
        if step.faster:
            operands = step.run_time_operands
            alive_bytes = sum(b.size_bytes for b in buffers.values() if b.first_step <= time <= b.last_step)
            room_bytes = limit_bytes - alive_bytes + sum(tensor.size_bytes for tensor in operands)
            may_overlap = bool(buffers[lowered.storage[step.writes["output"]].owner].may_overwrite)
            if faster := step.faster(room_bytes, may_overlap):
                lowered.steps[time], has_changed = (index, faster), True
    return has_changed


def _spares(lowered: LoweredGraph, offsets: dict[Buffer, int], limit_bytes: int) -> list[Span]:
    """For each step, the idle RAM that it will use."""
    spans = []
    for time, (_, step) in enumerate(lowered.steps):
        spans.append(Span(0, 0))
        if step.spare:
            offset, room_bytes = largest_gap(offsets, time, limit_bytes)
            units = min(step.spare.max_units, room_bytes // step.spare.unit_bytes)
            spans[-1] = Span(MARGIN_BYTES + offset, units * step.spare.unit_bytes)
    return spans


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


def _buffers(graph: Graph, lowered: LoweredGraph) -> dict[Tensor, Buffer]:
    before_start, after_end = -1, len(lowered.steps)
    buffers: dict[Tensor, Buffer] = {}
    uses = [graph.inputs, *(step.run_time_operands for _, step in lowered.steps), graph.outputs]
    for time, tensors in enumerate(uses, start=before_start):
        for tensor in tensors:
            place = lowered.storage[tensor]
            buffer = buffers.setdefault(place.owner, Buffer(place.owner.size_bytes, time, time))
            # Kernels may fill a tensor's last word, also where it starts inside one of its owner's.
            buffer.size_bytes = max(buffer.size_bytes, place.offset + align(tensor.size_bytes))
            buffer.last_step = time
            if place.owner.is_variable:
                buffer.first_step, buffer.last_step = before_start, after_end
    _keep_through_loops(lowered, buffers)
    for time, (_, step) in enumerate(lowered.steps):
        if step.overlaps:
            _permit_overlaps(step, time, lowered, buffers)
    return buffers


def _keep_through_loops(lowered: LoweredGraph, buffers: dict[Tensor, Buffer]) -> None:
    """What a loop takes from outside, its next round needs again."""
    starts = []
    for time, (_, step) in enumerate(lowered.steps):
        if step.control is Control.LOOP:
            starts.append(time)
        elif step.control is Control.END_LOOP:
            start = starts.pop()
            for buffer in buffers.values():
                if buffer.first_step < start <= buffer.last_step:
                    buffer.last_step = max(buffer.last_step, time)


def _permit_overlaps(step: Step, time: int, lowered: LoweredGraph, buffers: dict[Tensor, Buffer]) -> None:
    """Turns what a kernel promises about its tensors into what holds for the buffers that they lie in."""
    storage, output = lowered.storage, lowered.storage[step.writes["output"]]
    if buffers[output.owner].first_step != time:
        return
    for source in dict.fromkeys(storage[tensor].owner for tensor in step.overlaps if tensor in storage):
        views = [tensor for tensor in step.run_time_operands if storage[tensor].owner is source]
        if buffers[source].last_step != time or not all(view in step.overlaps for view in views):
            continue
        lead_bytes = max(step.overlaps[view].lead_bytes + output.offset - storage[view].offset for view in views)
        exactly = any(step.overlaps[view].exactly for view in views)
        if not exactly or (lead_bytes >= 0 and lead_bytes == align(lead_bytes)):
            buffers[output.owner].may_overwrite[buffers[source]] = Overlap(max(lead_bytes, 0), exactly)
