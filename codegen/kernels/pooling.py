"""Average and maximum pooling."""

from codegen.fixed_point import activation_range
from codegen.graph import Operator, require
from codegen.kernels.checks import common_type
from codegen.kernels.window import Window
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Step, Target


def pool(operator: Operator, target: Target) -> Step:
    source = operator.input()
    kind = common_type(source, operator.output)
    window = Window.of(operator, operator.options["FilterHeight"], operator.options["FilterWidth"])
    channels = source.shape[3]
    require(operator.output.shape[3] == channels, "its input and output have different channels")
    low, high = activation_range(operator)
    averages = operator.kind == "AVERAGE_POOL_2D"
    packs = target is Target.DSP and kind == "int8" and not averages and (low, high) == (-128, 127)
    pixel_bytes = channels * source.dtype.itemsize
    body = render(
        "pooling.c.j2",
        window=window,
        channels=channels,
        packed_channels=channels // 4 * 4 if packs else 0,
        dtype=source.dtype,
        averages=averages,
        low=low,
        high=high,
    )
    return Step(
        body=body,
        reads={"input": source},
        writes={"output": operator.output},
        overlaps={source: Overlap(window.lead_bytes(pixel_bytes, pixel_bytes))},
    )


KERNELS = {"AVERAGE_POOL_2D": pool, "MAX_POOL_2D": pool}
