"""Turns the state of a streaming layer into one buffer, into which the layer before it writes.

A file says: read a variable, join the new rows to its end, slice off the last rows, assign them. That is four
copies. Here the new rows are made where they belong, and only the rows that are kept ever move.
"""

from dataclasses import dataclass

import numpy as np

from codegen.graph import Tensor
from codegen.kernels.copying import copy_step
from codegen.memory_plan import ALIGNMENT_BYTES
from codegen.step import LoweredGraph, Move, Place, Step, Target

SMALL_BYTES = 128  # so little RAM is not worth a second copy

Entry = tuple[int, Step]


@dataclass(frozen=True)
class History:
    variable: Tensor
    joined: Tensor  # the variable's rows, and then the new ones
    arrivals: list[Move]  # of the new rows
    read: Entry
    join: Entry
    cut: Entry
    assignment: Entry

    @property
    def new_bytes(self) -> int:
        return self.joined.size_bytes - self.variable.size_bytes


def keep_histories_in_place(lowered: LoweredGraph, outputs: list[Tensor], target: Target) -> None:
    variables = [tensor for tensor in lowered.storage if tensor.is_variable]
    rewriter = _Rewriter(lowered, outputs, target)
    histories = [history for variable in variables if (history := rewriter.find(variable))]
    rewriter.joined = {history.joined for history in histories}
    for history in histories:
        rewriter.rewrite(history)


class _Rewriter:
    def __init__(self, lowered: LoweredGraph, outputs: list[Tensor], target: Target) -> None:
        self.steps, self.storage, self.outputs, self.target = lowered.steps, lowered.storage, outputs, target
        self.joined: set[Tensor] = set()

    def find(self, variable: Tensor) -> History | None:
        reads, assignments = self._readers(variable), self._writers(variable)
        if len(reads) != 1 or len(assignments) != 1 or len(reads[0][1].moves) != 1 or not assignments[0][1].moves:
            return None
        past, kept = reads[0][1].moves[0].target, self._owner(assignments[0][1].moves[0].source)
        joins, cuts = self._readers(past), self._writers(kept)
        if len(joins) != 1 or len(cuts) != 1 or self._is_output(past) or len(cuts[0][1].moves) != 1:
            return None
        if len(joins[0][1].moves) < 2 or len(joins[0][1].writes) != 1:
            return None
        (cut,), size_bytes = cuts[0][1].moves, variable.size_bytes
        first, *arrivals = sorted(joins[0][1].moves, key=lambda move: move.target_offset)
        joined = first.target
        starts_with_past = self._owner(first.source) is past and first.size_bytes == size_bytes
        keeps_the_end = self._owner(cut.source) is joined and cut.source_offset == joined.size_bytes - size_bytes
        if starts_with_past and keeps_the_end and all(self._owner(move.source) is not past for move in arrivals):
            return History(variable, joined, arrivals, reads[0], joins[0], cuts[0], assignments[0])
        return None

    def rewrite(self, history: History) -> None:
        variable, joined, size_bytes = history.variable, history.joined, history.variable.size_bytes
        self._replace(history.read, [])
        self._replace(history.assignment, [])
        kept = history.cut[1].moves[0].target
        if not self._readers(kept) and not self._is_output(kept):
            self._replace(history.cut, [])
        arrivals = [move for move in history.arrivals if not self._adopt(move)]
        steps = [copy_step(arrivals)] if arrivals else []
        self._view_slices(joined)
        if history.new_bytes <= max(size_bytes, SMALL_BYTES) and not self._is_output(joined):
            # The buffer stays, and its rows slide down once nothing reads them any more.
            joined.is_variable = True
            joined.initial = np.zeros(size_bytes, np.uint8) if variable.initial is None else variable.initial
            slide = copy_step([Move(joined, joined, size_bytes, source_offset=history.new_bytes)], self.target)
            self.steps.append((history.assignment[0], slide))
        else:
            # Most of the buffer is free for other layers, at the price of a second copy of the few rows kept.
            restore, save = Move(variable, joined, size_bytes), Move(joined, variable, size_bytes, history.new_bytes)
            steps += [copy_step([restore], self.target), copy_step([save], self.target)]
        self._replace(history.join, steps)

    def _adopt(self, move: Move) -> bool:
        """Gives the source its place inside the target, if it is free to move there."""
        source = self._owner(move.source)
        if source.data is not None or source.is_variable or source in self.joined or source is move.target:
            return False
        is_shared = len(self._readers(source)) > 1 or self._is_output(source)
        if move.size_bytes != source.size_bytes or (is_shared and move.target_offset % ALIGNMENT_BYTES):
            return False
        if move.target_offset + move.size_bytes < move.target.size_bytes:  # its last word may not be its own
            return False
        self._relocate(source, Place(move.target, move.target_offset))
        return True

    def _view_slices(self, joined: Tensor) -> None:
        """Some of a history's rows, as a shortcut takes them, need no copy either."""
        for entry in self._readers(joined):
            if len(entry[1].moves) != 1:
                continue
            (move,) = entry[1].moves
            offset = self.storage[move.source].offset + move.source_offset
            is_whole = self.storage[move.target] == Place(move.target) and move.size_bytes == move.target.size_bytes
            is_free = not move.target.is_variable and move.target not in self.joined
            is_free = is_free and len(self._writers(move.target)) == 1  # a loop writes its values again
            if is_whole and is_free and offset % ALIGNMENT_BYTES == 0:
                self._relocate(move.target, Place(joined, offset))
                self._replace(entry, [])

    def _relocate(self, owner: Tensor, home: Place) -> None:
        for tensor, place in self.storage.items():
            if place.owner is owner:
                self.storage[tensor] = Place(home.owner, home.offset + place.offset)

    def _replace(self, entry: Entry, steps: list[Step]) -> None:
        position = next(i for i, other in enumerate(self.steps) if other is entry)
        self.steps[position : position + 1] = [(entry[0], step) for step in steps]

    def _owner(self, tensor: Tensor) -> Tensor:
        return self.storage.get(tensor, Place(tensor)).owner

    def _is_output(self, owner: Tensor) -> bool:
        return any(self._owner(tensor) is owner for tensor in self.outputs)

    def _readers(self, owner: Tensor) -> list[Entry]:
        def reads(step: Step) -> bool:
            return any(isinstance(tensor, Tensor) and self._owner(tensor) is owner for tensor in step.reads.values())

        return [entry for entry in self.steps if reads(entry[1])]

    def _writers(self, owner: Tensor) -> list[Entry]:
        return [entry for entry in self.steps if any(self._owner(t) is owner for t in entry[1].writes.values())]
