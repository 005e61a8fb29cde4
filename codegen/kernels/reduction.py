"""Mean, sum, maximum and minimum over some axes, and where the last two are."""

import math

from codegen.fixed_point import quantise_multiplier, stored_range
from codegen.graph import Operator, require
from codegen.kernels.checks import common_type, settle_shape
from codegen.kernels.loops import Nest, dense_strides
from codegen.rendering import c_number, render
from codegen.step import Step, Target


def reduce(operator: Operator, target: Target) -> Step:
    source, output = operator.input(), operator.output
    kind = common_type(source, output)
    rank, strides = len(source.shape), dense_strides(source.shape)
    axes = sorted({range(rank)[axis] for axis in operator.input(1).values.ravel()})
    kept = [axis for axis in range(rank) if axis not in axes]
    count = math.prod(source.shape[axis] for axis in axes)
    keeps_rank = operator.options.get("KeepDims", False)
    settle_shape(output, [n if a in kept else 1 for a, n in enumerate(source.shape) if keeps_rank or a in kept])
    low, high = stored_range(output, -math.inf, math.inf)
    start, combine, finish = 0, "total + value", "total"
    if operator.kind in ("REDUCE_MAX", "REDUCE_MIN"):
        same_units = kind == "float32" or (source.scale, source.zero_point) == (output.scale, output.zero_point)
        require(same_units, "its input and output must be quantised alike")
        start, sign = (low, ">") if operator.kind == "REDUCE_MAX" else (high, "<")
        combine = f"value {sign} total ? value : total"
    elif kind != "float32":
        multiplier, shift = quantise_multiplier(source.scale / output.scale)
        if operator.kind == "MEAN":
            extra_bits = min(count.bit_length() - 1, 31 + shift)
            multiplier, shift = (multiplier << extra_bits) // count, shift - extra_bits
        scaled = f"rescale(total - {source.zero_point * count}, {multiplier}, {shift})"
        finish = f"clamp({scaled} + {output.zero_point}, {low}, {high})"
    elif operator.kind == "MEAN":
        finish = f"total * {c_number(1 / count)}"

    def nest(chosen: list[int], counter: str) -> Nest:
        return Nest.over([source.shape[a] for a in chosen], [strides[a] for a in chosen], counter=counter)

    nests = {"outer": nest(kept, "i"), "inner": nest(axes, "j")}
    body = render("reduction.c.j2", dtype=source.dtype, start=start, combine=combine, finish=finish, **nests)
    return Step(body, {"input": source}, {"output": output})


def arg_extreme(operator: Operator, target: Target) -> Step:
    source, output = operator.input(), operator.output
    common_type(source)
    common_type(output, allowed=("int32", "int64"))
    axis = range(len(source.shape))[operator.input(1).values.item()]
    settle_shape(output, source.shape[:axis] + source.shape[axis + 1 :])
    sizes = {
        "outer": math.prod(source.shape[:axis]),
        "count": source.shape[axis],
        "inner": math.prod(source.shape[axis + 1 :]),
    }
    body = render("arg_extreme.c.j2", sign=">" if operator.kind == "ARG_MAX" else "<", **sizes)
    return Step(body, {"input": source}, {"output": output})


KERNELS = dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), reduce) | dict.fromkeys(
    ("ARG_MAX", "ARG_MIN"), arg_extreme
)
