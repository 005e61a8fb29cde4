"""Average, maximum and root-mean-square pooling."""

from collections.abc import Callable

from codegen.building import floats, like
from codegen.fixed_point import activation_range
from codegen.graph import Operator, require
from codegen.kernels.checks import common_type
from codegen.kernels.reduction import MAX_PACKED_TERMS
from codegen.kernels.window import Window
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Expansion, Lowered, Step, Target


def pool(operator: Operator, target: Target) -> Step:
    source = operator.input()
    kind = common_type(source, operator.output)
    window = Window.of(operator, operator.options["FilterHeight"], operator.options["FilterWidth"])
    channels = source.shape[3]
    require(operator.output.shape[3] == channels, "its input and output have different channels")
    low, high = activation_range(operator)
    averages = operator.kind == "AVERAGE_POOL_2D"
    packs = target is Target.DSP and kind == "int8" and (low, high) == (-128, 127)
    packs = packs and not (averages and window.taps > MAX_PACKED_TERMS)
    pixel_bytes = channels * source.dtype.itemsize
    divides_by_shift = window.taps.bit_count() == 1 and not (window.rows.is_padded or window.columns.is_padded)
    body = render(
        "pooling.c.j2",
        window=window,
        channels=channels,
        packed_channels=channels // 4 * 4 if packs else 0,
        dtype=source.dtype,
        averages=averages,
        count_bits=window.taps.bit_length() - 1 if divides_by_shift else 0,
        low=low,
        high=high,
    )
    return Step(
        body=body,
        reads={"input": source},
        writes={"output": operator.output},
        overlaps={source: Overlap(window.lead_bytes(pixel_bytes, pixel_bytes))},
    )


def root_mean_square(operator: Operator, target: Target) -> Expansion:
    source, output = operator.input(), operator.output
    common_type(source, output, allowed=("float32",))
    Window.of(operator, operator.options["FilterHeight"], operator.options["FilterWidth"])
    squares, means, roots = like(source, source.shape), like(output, output.shape), like(output, output.shape)
    activation = {"FusedActivationFunction": operator.options.get("FusedActivationFunction", 0)}
    return Expansion(
        [
            Operator("SQUARE", [source], [squares]),
            Operator("AVERAGE_POOL_2D", [squares], [means], operator.options | {"FusedActivationFunction": 0}),
            Operator("SQRT", [means], [roots]),
            Operator("ADD", [roots, floats(0)], [output], activation),
        ]
    )


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    "AVERAGE_POOL_2D": pool,
    "MAX_POOL_2D": pool,
    "L2_POOL_2D": root_mean_square,
}
