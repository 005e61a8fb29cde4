"""One function for each operator: it checks the operands and says what the operator becomes."""

from collections.abc import Callable

from codegen.graph import Operator
from codegen.kernels import (
    audio,
    binary,
    convolution,
    copying,
    folding,
    movement,
    pooling,
    recurrent,
    reduction,
    resize,
    softmax,
    transposed_convolution,
    unary,
)
from codegen.step import Lowered, Target

_NEURAL = (audio, convolution, transposed_convolution, pooling, recurrent, softmax)
_GENERAL = (binary, unary, reduction, movement, copying, resize, folding)
KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    kind: kernel for module in (*_NEURAL, *_GENERAL) for kind, kernel in module.KERNELS.items()
}
