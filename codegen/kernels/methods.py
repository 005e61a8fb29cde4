"""Chooses among the methods that may need more RAM than a layer's plain kernel, by their estimated cycles."""

from contextlib import suppress
from typing import Protocol

from codegen.kernels.filter import Filter
from codegen.kernels.packed import packed_layouts
from codegen.kernels.packed_planes import plane_layouts
from codegen.kernels.patches import patch_layouts
from codegen.kernels.triples import triple_layouts
from codegen.kernels.winograd import winograd_layouts
from codegen.step import Room, Step
from codegen.thumb.assembly import OutOfReachError

LEAST_GAIN = 1.03  # which repays the code
GAIN_FOR_ALL_RAM = 0.1  # what repays an arena that grows as far as it may
MAX_ATTEMPTS = 4


class Layout(Protocol):
    """One way to run a layer."""

    @property
    def cycles(self) -> float: ...

    @property
    def scratch_bytes(self) -> int: ...

    @property
    def lead_bytes(self) -> int:
        """How far below its input the output must start, to overwrite it."""

    def step(self) -> Step: ...


def faster_step(layer: Filter, cycles_to_beat: float, room: Room) -> Step | None:
    input_bytes, output_bytes = layer.source.size_bytes, layer.operator.output.size_bytes

    def ram_bytes(layout: Layout) -> int:
        lead_bytes = min(layout.lead_bytes, output_bytes) if room.may_overlap else output_bytes
        return max(output_bytes, lead_bytes + input_bytes) + layout.scratch_bytes

    def cost(layout: Layout) -> float:
        growth = max(0, ram_bytes(layout) - room.idle_bytes) / max(1, room.most_bytes - room.idle_bytes)
        return layout.cycles * (LEAST_GAIN + GAIN_FOR_ALL_RAM * growth)

    methods = (
        (patch_layouts, plane_layouts) if layer.is_depthwise else (winograd_layouts, packed_layouts, triple_layouts)
    )
    layouts: list[Layout] = [layout for method in methods for layout in method(layer)]
    useful = [layout for layout in layouts if ram_bytes(layout) <= room.most_bytes and cost(layout) < cycles_to_beat]
    for layout in sorted(useful, key=cost)[:MAX_ATTEMPTS]:
        with suppress(OutOfReachError):
            return layout.step()
    return None
