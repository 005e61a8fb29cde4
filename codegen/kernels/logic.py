"""Comparisons, boolean operators and choices between two tensors."""

from collections.abc import Callable

from codegen.graph import Operator, require
from codegen.kernels.checks import NUMBER_TYPES, common_type
from codegen.kernels.elementwise import centred, elementwise_step, rescaled
from codegen.step import Lowered, Step, Target

COMPARISONS = {"EQUAL": "==", "NOT_EQUAL": "!=", "LESS": "<", "LESS_EQUAL": "<=", "GREATER": ">", "GREATER_EQUAL": ">="}
LOGIC = {"LOGICAL_AND": "a && b", "LOGICAL_OR": "a || b", "LOGICAL_NOT": "!a"}
ANY_TYPE = (*NUMBER_TYPES, "int32", "int64", "bool")
HEADROOM = 256


def compare(operator: Operator, target: Target) -> Step:
    sources = [operator.input(0), operator.input(1)]
    common_type(operator.output, allowed=("bool",))
    left, right = "a", "b"
    if common_type(*sources, allowed=ANY_TYPE) in ("int8", "int16") and len(sources[0].scales):
        left, right = (rescaled(f"{centred(n, t)} * {HEADROOM}", t.scale) for n, t in zip("ab", sources, strict=True))
    return elementwise_step(sources, operator.output, f"{left} {COMPARISONS[operator.kind]} {right}")


def logic(operator: Operator, target: Target) -> Step:
    sources = [operator.input(index) for index in range(1 if operator.kind == "LOGICAL_NOT" else 2)]
    common_type(*sources, operator.output, allowed=("bool",))
    return elementwise_step(sources, operator.output, LOGIC[operator.kind])


def select(operator: Operator, target: Target) -> Step:
    condition, *choices = (operator.input(index) for index in range(3))
    common_type(condition, allowed=("bool",))
    common_type(*choices, operator.output, allowed=ANY_TYPE)
    is_alike = condition.size == 1 or condition.shape == choices[0].shape
    require(operator.kind == "SELECT_V2" or is_alike, "its condition must have the shape of its other inputs")
    return elementwise_step([condition, *choices], operator.output, "a ? b : c")


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    **dict.fromkeys(COMPARISONS, compare),
    **dict.fromkeys(LOGIC, logic),
    **dict.fromkeys(("SELECT", "SELECT_V2"), select),
}
