"""Operators that only rearrange elements."""

from codegen.graph import Operator, require
from codegen.kernels.checks import require_size
from codegen.step import Alias, Target


def reshape(operator: Operator, target: Target) -> Alias:
    require(operator.input().dtype == operator.output.dtype, "its input and output have different types")
    require_size(operator.output, operator.input().size)
    return Alias(operator.input())


KERNELS = dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), reshape)
