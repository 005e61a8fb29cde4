"""One function for each operator: it checks the operands and says what the operator becomes."""

from collections.abc import Callable

from codegen.graph import Operator
from codegen.kernels import (
    audio,
    binary,
    control_flow,
    convolution,
    copying,
    folding,
    indexing,
    logic,
    matrices,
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

_NEURAL = (audio, convolution, transposed_convolution, pooling, recurrent, matrices, softmax)
_GENERAL = (binary, unary, reduction, logic, movement, indexing, copying, control_flow, resize, folding)
KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    kind: kernel for module in (*_NEURAL, *_GENERAL) for kind, kernel in module.KERNELS.items()
}
INTERNAL_KERNELS = control_flow.INTERNAL_KERNELS  # for operators that other kernels expand into, and no file holds
