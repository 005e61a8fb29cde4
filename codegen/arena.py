"""Decides where a model's tensors and scratch lie, and what its steps get of the RAM that is left."""

from dataclasses import dataclass

from codegen.graph import Graph, Tensor
from codegen.memory_plan import Buffer, Overlap, align, arena_bytes, largest_gap, plan_memory
from codegen.step import Control, LoweredGraph, Room, Step

MARGIN_BYTES = 16  # at both ends of the arena: kernels load whole words, and ignore what is beside a tensor
MAX_EXTRA_SPARE_BYTES = 4096  # and at most half of what the model needs
MAX_EXTRA_SCRATCH_BYTES = 12288  # and at most two thirds, for a method that needs fewer products
PLACING_ATTEMPTS = 6


@dataclass(frozen=True)
class Span:
    offset: int
    size_bytes: int


@dataclass
class ArenaPlan:
    buffers: dict[Tensor, Buffer]
    scratch: dict[int, Buffer]  # by step
    offsets: dict[Buffer, int]
    spares: list[Span]  # by step


def plan_arena(graph: Graph, lowered: LoweredGraph) -> ArenaPlan:
    """Also replaces steps by faster ones that there is room for."""
    plan = _place(graph, lowered)
    needed_bytes = arena_bytes(plan.offsets)
    spare_limit_bytes = needed_bytes + align(min(MAX_EXTRA_SPARE_BYTES, needed_bytes // 2))
    idle_bytes = most_bytes = needed_bytes
    # A model with state runs all the time, beside everything else that the device does.
    if not any(tensor.is_variable for tensor in plan.buffers):
        ends = (
            span.offset + span.size_bytes - MARGIN_BYTES for span in _spares(lowered, plan.offsets, spare_limit_bytes)
        )
        idle_bytes = max([needed_bytes, *ends])
        most_bytes += min(MAX_EXTRA_SCRATCH_BYTES, 2 * needed_bytes // 3)
    plan = _with_faster_steps(graph, lowered, plan, idle_bytes, most_bytes)
    plan.spares = _spares(lowered, plan.offsets, max(arena_bytes(plan.offsets), spare_limit_bytes))
    plan.offsets = {buffer: MARGIN_BYTES + offset for buffer, offset in plan.offsets.items()}
    return plan


def _place(graph: Graph, lowered: LoweredGraph) -> ArenaPlan:
    buffers = _buffers(graph, lowered)
    scratch = {t: Buffer(step.scratch_bytes, t, t) for t, (_, step) in enumerate(lowered.steps) if step.scratch_bytes}
    return ArenaPlan(buffers, scratch, plan_memory([*buffers.values(), *scratch.values()]), [])


def _with_faster_steps(
    graph: Graph, lowered: LoweredGraph, plain: ArenaPlan, idle_bytes: int, limit_bytes: int
) -> ArenaPlan:
    """Free RAM may lie in pieces. Then the steps that reach beyond the limit choose again, with less."""
    plain_steps = list(lowered.steps)
    cuts = {time: 0 for time, (_, step) in enumerate(plain_steps) if step.faster}
    choosing = list(cuts)
    for _ in range(PLACING_ATTEMPTS):
        for time in choosing:
            index, step = plain_steps[time]
            alive_bytes = sum(b.size_bytes for b in plain.buffers.values() if b.first_step <= time <= b.last_step)
            taken_bytes = alive_bytes - sum(tensor.size_bytes for tensor in step.run_time_operands) + cuts[time]
            may_overlap = bool(plain.buffers[lowered.storage[step.writes["output"]].owner].may_overwrite)
            room = Room(idle_bytes - taken_bytes, limit_bytes - taken_bytes, may_overlap)
            lowered.steps[time] = index, (step.faster and step.faster(room)) or step
        changed = [time for time in cuts if lowered.steps[time][1] is not plain_steps[time][1]]
        if not changed:
            break
        plan = _place(graph, lowered)
        excess_bytes = arena_bytes(plan.offsets) - limit_bytes
        if excess_bytes <= 0:
            return plan
        beyond = [buffer for buffer, offset in plan.offsets.items() if offset + buffer.size_bytes > limit_bytes]
        choosing = [t for t in changed if any(b.first_step <= t <= b.last_step for b in beyond)] or changed
        for time in choosing:
            cuts[time] = 2 * cuts[time] + excess_bytes
    lowered.steps[:] = plain_steps
    return plain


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
