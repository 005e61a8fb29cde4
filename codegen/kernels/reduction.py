"""Mean, sum, maximum and minimum over some axes, where the last two are, and running sums."""

import math

from codegen.fixed_point import quantise_multiplier, stored_range
from codegen.graph import Operator, Tensor, require
from codegen.kernels.checks import NUMBER_TYPES, common_type, settle_shape
from codegen.kernels.elementwise import lowered_sum, raised_term
from codegen.kernels.loops import Nest, dense_strides
from codegen.memory_plan import Overlap
from codegen.rendering import c_number, render
from codegen.step import Step, Target

MAX_PACKED_TERMS = 256  # of int8, whose sum fits half a word
LOGICAL_REDUCTIONS = {"REDUCE_ALL": (1, "total && value"), "REDUCE_ANY": (0, "total || value")}


def reduce(operator: Operator, target: Target) -> Step:
    source, output = operator.input(), operator.output
    is_logical = operator.kind in LOGICAL_REDUCTIONS
    kind = common_type(source, output, allowed=("bool",) if is_logical else NUMBER_TYPES)
    rank, strides = len(source.shape), dense_strides(source.shape)
    axes = sorted({range(rank)[axis] for axis in operator.input(1).values.ravel()})
    kept = [axis for axis in range(rank) if axis not in axes]
    count = math.prod(source.shape[axis] for axis in axes)
    keeps_rank = operator.options.get("KeepDims", False)
    settle_shape(output, [n if a in kept else 1 for a, n in enumerate(source.shape) if keeps_rank or a in kept])
    low, high = (0, 1) if is_logical else stored_range(output, -math.inf, math.inf)
    start, combine, finish = 0, "total + value", "total"
    if is_logical:
        start, combine = LOGICAL_REDUCTIONS[operator.kind]
    elif operator.kind in ("REDUCE_MAX", "REDUCE_MIN"):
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
    template, outer = "reduction.c.j2", nests["outer"]
    adds_bytes = (
        target is Target.DSP and kind == "int8" and operator.kind in ("MEAN", "SUM") and count <= MAX_PACKED_TERMS
    )
    if adds_bytes and outer.strides[-1:] == [(1,)] and outer.sizes[-1] % 4 == 0:
        template, outer.sizes[-1], outer.strides[-1] = "reduction_packed.c.j2", outer.sizes[-1] // 4, (4,)
    body = render(template, dtype=source.dtype, start=start, combine=combine, finish=finish, **nests)
    return Step(body, {"input": source}, {"output": output})


def arg_extreme(operator: Operator, target: Target) -> Step:
    source, output = operator.input(), operator.output
    common_type(source)
    common_type(output, allowed=("int32", "int64"))
    axis = range(len(source.shape))[operator.input(1).values.item()]
    settle_shape(output, source.shape[:axis] + source.shape[axis + 1 :])
    body = render("arg_extreme.c.j2", sign=">" if operator.kind == "ARG_MAX" else "<", **_around(source, axis))
    return Step(body, {"input": source}, {"output": output})


def cumulative_sum(operator: Operator, target: Target) -> Step:
    source, output = operator.input(), operator.output
    term, result = "a", "sum"
    if common_type(source, output, allowed=("int8", "float32")) == "int8":
        term, result = raised_term("a", source), lowered_sum("sum", source, output)
    settle_shape(output, source.shape)
    body = render(
        "cumulative_sum.c.j2",
        dtype=source.dtype,
        term=term,
        result=result,
        is_exclusive=operator.options.get("Exclusive", False),
        is_reversed=operator.options.get("Reverse", False),
        **_around(source, range(len(source.shape))[operator.input(1).values.item()]),
    )
    return Step(body, {"input": source}, {"output": output}, overlaps={source: Overlap(exactly=True)})


def _around(source: Tensor, axis: int) -> dict[str, int]:
    shape = source.shape
    return {"outer": math.prod(shape[:axis]), "count": shape[axis], "inner": math.prod(shape[axis + 1 :])}


KERNELS = {
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", *LOGICAL_REDUCTIONS), reduce),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN"), arg_extreme),
    "CUMSUM": cumulative_sum,
}
