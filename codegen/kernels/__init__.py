"""One function for each operator: it checks the operands and says what the operator becomes."""

from collections.abc import Callable

from codegen.graph import Operator
from codegen.kernels import audio, convolution, elementwise, movement, pooling, reduction, softmax
from codegen.step import Lowered, Target

KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    **audio.KERNELS,
    **convolution.KERNELS,
    **elementwise.KERNELS,
    **movement.KERNELS,
    **pooling.KERNELS,
    **reduction.KERNELS,
    **softmax.KERNELS,
}
