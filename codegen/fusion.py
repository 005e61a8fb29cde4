"""Rewrites of the graph that save whole passes over a tensor, or whole copies of weights."""

from collections import defaultdict

import numpy as np
from tflite import Padding

from codegen.graph import Graph, Operator, Tensor

MIN_SHARED_BYTES = 256


def mark_shared_weights(graph: Graph) -> None:
    """Weights are normally stored with their layer's scales. An unrolled recurrence has many layers for one set."""
    users: dict[bytes, list[Operator]] = defaultdict(list)
    for operator in graph.all_operators:
        weights = operator.optional_input(1)
        if operator.kind in ("CONV_2D", "FULLY_CONNECTED") and weights and weights.data is not None:
            users[weights.data.tobytes()].append(operator)
    for content, operators in users.items():
        if len(content) >= MIN_SHARED_BYTES and len(set(map(_units, operators))) > 1:
            for operator in operators:
                operator.options["SharesWeights"] = True


def _units(operator: Operator) -> tuple[tuple[bytes, int], ...]:
    return tuple((t.scales.tobytes(), t.zero_point) for t in (*operator.inputs[:1], *operator.outputs) if t)


def fuse_padding(graph: Graph) -> set[Operator]:
    """A convolution can pad for itself. Returns the PAD operators that are no longer needed."""
    readers: dict[Tensor | None, list[Operator]] = defaultdict(list)
    for operator in graph.operators:
        for tensor in operator.inputs:
            readers[tensor].append(operator)
    fused = set()
    for pad in graph.operators:
        if pad.kind != "PAD" or len(pad.inputs) != 2 or len(pad.outputs) != 1 or pad.output in graph.outputs:
            continue
        if len(readers[pad.output]) == 1 and _can_fuse(pad, reader := readers[pad.output][0]):
            reader.inputs[0] = pad.input()
            reader.options["ExplicitPadding"] = pad.input(1).values[1:3].tolist()
            fused.add(pad)
    return fused


def _can_fuse(pad: Operator, reader: Operator) -> bool:
    source, widths, weights = pad.inputs[0], pad.inputs[1], reader.optional_input(1)
    if reader.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D") or reader.options.get("Padding") != Padding.VALID:
        return False
    if not (source and widths and weights) or widths.data is None or widths.shape != (4, 2) or widths.dtype.kind != "i":
        return False
    is_same_units = np.array_equal(source.scales, pad.output.scales) and source.zero_point == pad.output.zero_point
    # Every window must still touch the image.
    limits = np.array([1, *weights.shape[1:3], 1])
    fits = len(limits) == 4 and bool(np.all((widths.data >= 0) & (widths.data < limits[:, None])))
    return is_same_units and fits and reader.inputs[0] is pad.output
