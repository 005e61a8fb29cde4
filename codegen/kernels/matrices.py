"""Products of two batches of matrices, and the low-rank filter with a memory that is called SVDF."""

from collections.abc import Callable

import numpy as np

from codegen.fixed_point import activation_range, quantise_multiplier
from codegen.graph import Operator, Tensor, require
from codegen.kernels.checks import common_type, require_shape, require_size, settle_shape
from codegen.kernels.elementwise import rescaled, stored
from codegen.kernels.loops import Nest, broadcast_strides
from codegen.rendering import render
from codegen.step import Lowered, Step, Target


def _single_precision_factor(a: Tensor, b: Tensor) -> np.float32:
    """These reference kernels multiply their scales in single precision."""
    return np.float32(a.scale) * np.float32(b.scale)


def batch_matmul(operator: Operator, target: Target) -> Step:
    left, right, output = operator.input(0), operator.input(1), operator.output
    kind = common_type(left, right, output)
    require(min(len(left.shape), len(right.shape)) >= 2, "it needs matrices")
    # Each as a size and a stride: the axis that stays, and the one that is summed over.
    rows, depth = _axes(left, is_transposed=operator.options.get("AdjX", False))
    columns, right_depth = _axes(right, is_transposed=not operator.options.get("AdjY", False))
    require(depth[0] == right_depth[0], "its matrices do not fit each other")
    batches = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    settle_shape(output, (*batches, rows[0], columns[0]))
    left_strides, right_strides = (broadcast_strides(t.shape, len(batches) + 2)[:-2] for t in (left, right))
    nest = Nest.over((*batches, rows[0], columns[0]), [*left_strides, rows[1], 0], [*right_strides, 0, columns[1]])
    result = "sum"
    if kind != "float32":
        multiplier, shift = quantise_multiplier(float(_single_precision_factor(left, right)) / output.scale)
        result = stored(f"rescale{'_wide' if kind == 'int16' else ''}(sum, {multiplier}, {shift})", output)
    values = {"depth": depth[0], "pitches": (depth[1], right_depth[1]), "zeros": (left.zero_point, right.zero_point)}
    values["start"] = 0
    body = render("batch_matmul.c.j2", nest=nest, dtype=left.dtype, result=result, **values)
    return Step(body, {"left": left, "right": right}, {"output": output})


def dense_of_any_weights(operator: Operator) -> Step:
    """A dense layer whose weights are computed at run time, or have a zero point. Its shapes are checked already."""
    source, weights, bias, output = operator.input(0), operator.input(1), operator.optional_input(2), operator.output
    is_float = common_type(source, weights, output, allowed=("int8", "float32")) == "float32"
    units, depth = weights.shape
    reads: dict[str, Tensor | np.ndarray] = {"left": source, "right": weights}
    nest = Nest.over((source.size // depth, units), [depth, 0], [0, depth], [0, 1])
    if bias:
        common_type(bias, allowed=("float32" if is_float else "int32",))
        require_size(bias, units)
        reads["bias"] = bias
    total = "sum" if is_float else rescaled("sum", source.scale * weights.scale / output.scale)
    body = render(
        "batch_matmul.c.j2",
        nest=nest,
        dtype=source.dtype,
        depth=depth,
        pitches=(1, 1),
        zeros=(source.zero_point, weights.zero_point),
        start=f"bias[{nest.index(2)}]" if bias else 0,
        result=stored(total, output, activation_range(operator)),
    )
    return Step(body, reads, {"output": output})


def _axes(matrices: Tensor, *, is_transposed: bool) -> tuple[tuple[int, int], tuple[int, int]]:
    outer, inner = (matrices.shape[-2], matrices.shape[-1]), (matrices.shape[-1], 1)
    return (inner, outer) if is_transposed else (outer, inner)


def svdf(operator: Operator, target: Target) -> Step:
    source, feature_weights, time_weights, state = (operator.input(index) for index in (0, 1, 2, 4))
    output, bias, rank = operator.output, operator.optional_input(3), operator.options["Rank"]
    is_float = common_type(source, feature_weights, output, allowed=("int8", "float32")) == "float32"
    common_type(time_weights, state, allowed=("float32",) if is_float else ("int8", "int16"))
    (batches, depth), (filters, memory) = source.shape, time_weights.shape
    require(rank > 0 and filters % rank == 0 and state.is_variable, "its rank or its state does not fit its weights")
    require_shape(feature_weights, (filters, depth))
    require_size(state, batches * filters * memory)
    settle_shape(output, (batches, filters // rank))
    biases = np.zeros(filters // rank, np.float32 if is_float else np.int32)
    if bias:
        common_type(bias, allowed=(biases.dtype.name,))
        biases = bias.values.reshape(biases.shape)
    newest, result = "feature", stored("sum", output, activation_range(operator) if is_float else None)
    if not is_float:
        factor = _single_precision_factor(source, feature_weights) / np.float32(state.scale)
        newest = stored(rescaled("feature", float(factor)), state)
        factor = _single_precision_factor(state, time_weights) / np.float32(output.scale)
        result = stored(rescaled("sum", float(factor)), output, activation_range(operator))
    sizes = {"batches": batches, "depth": depth, "units": filters // rank, "rank": rank, "memory": memory}
    body = render("svdf.c.j2", source=source, state=state, newest=newest, result=result, **sizes)
    weights = {"feature_weights": feature_weights.values, "time_weights": time_weights.values, "biases": biases}
    return Step(body, {"input": source, **weights}, {"state": state, "output": output})


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {"BATCH_MATMUL": batch_matmul, "SVDF": svdf}
