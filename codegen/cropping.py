"""Leaves out the last rows and columns of an image if nothing reads them, as when an odd size is pooled in twos.

That spreads backwards, since a layer with fewer outputs reads fewer inputs.
"""

from collections import defaultdict
from dataclasses import replace

from tflite import Padding

from codegen.graph import Graph, ModelError, Operator, Tensor
from codegen.kernels.window import Axis, sliding_axes

CONVOLUTIONS, POOLS = ("CONV_2D", "DEPTHWISE_CONV_2D"), ("AVERAGE_POOL_2D", "MAX_POOL_2D")


def crop_images(graph: Graph) -> None:
    readers: dict[Tensor | None, list[Operator]] = defaultdict(list)
    for operator in graph.operators:
        for tensor in operator.inputs:
            readers[tensor].append(operator)
    windows = {operator: axes for operator in graph.operators if (axes := _axes(operator))}
    for operator in reversed(windows):
        output, users = operator.output, readers[operator.output]
        if users and output not in graph.outputs and all(user in windows and _never_pads(user) for user in users):
            sizes = [max(windows[user][axis].used_size for user in users) for axis in range(2)]
            windows[operator] = [replace(a, output_size=size) for a, size in zip(windows[operator], sizes, strict=True)]
            output.shape = (output.shape[0], *sizes, output.shape[3])
    for operator, kept in windows.items():
        whole = sliding_axes(operator, *(axis.kernel for axis in kept))
        operator.options["DroppedOutputs"] = [a.output_size - b.output_size for a, b in zip(whole, kept, strict=True)]


def _never_pads(operator: Operator) -> bool:
    return operator.options["Padding"] == Padding.VALID and "ExplicitPadding" not in operator.options


def _axes(operator: Operator) -> list[Axis] | None:
    """What is doubtful is left to the kernels' checks. A 1x1 layer is quickest on a whole image."""
    if operator.kind not in (*CONVOLUTIONS, *POOLS):
        return None
    try:
        options = operator.options
        kernel = (options["FilterHeight"], options["FilterWidth"]) if operator.kind in POOLS else None
        kernel = kernel or operator.input(1).values.shape[1:3]
        axes = sliding_axes(operator, *kernel)
    except ModelError, KeyError, TypeError:
        return None
    is_consistent = operator.output.shape[1:3] == tuple(axis.output_size for axis in axes)
    return axes if is_consistent and kernel != (1, 1) and operator.output.data is None else None
