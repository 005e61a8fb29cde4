"""WHILE and IF. Their subgraphs' operators run in line, between statements that open and close C blocks."""

from collections.abc import Callable, Sequence

from codegen.building import like
from codegen.graph import Graph, Operator, Tensor, require
from codegen.kernels import movement
from codegen.step import Alias, Control, Expansion, Lowered, Step, Target

OPERATOR_WORK = 8


def loop(operator: Operator, target: Target) -> Expansion:
    """The operator's outputs carry the values from round to round."""
    condition, body = operator.subgraphs["CondSubgraphIndex"], operator.subgraphs["BodySubgraphIndex"]
    counts = {len(tensors) for tensors in (operator.inputs, operator.outputs, body.inputs, body.outputs)}
    require(counts == {len(condition.inputs)} and len(condition.outputs) == 1, "its subgraphs do not fit its operands")
    before, staging, updates = [], [], []
    for index, (carried, old, new) in enumerate(zip(operator.outputs, body.inputs, body.outputs, strict=True)):
        if new is old:  # weights stay constants that way
            before.append(Operator("SAME_AS", [operator.input(index)], [carried]))
            continue
        before.append(_copy(operator.input(index), carried))
        if _may_be_an_input(new, body):  # which another update may overwrite first
            staged = like(new, new.shape)
            staged.has_free_sizes = True
            staging.append(_copy(new, staged))
            new = staged
        updates.append(_overwrite(carried, new))
    test = [*_call(condition, operator.outputs), _control(Control.LEAVE_UNLESS, condition.outputs[0])]
    one_round = [*test, *_call(body, operator.outputs), *staging, *updates]
    opening = _control(Control.LOOP)
    opening.options["Work"] = sum(map(_work, one_round))
    return Expansion([*before, opening, *one_round, _control(Control.END_LOOP)])


def choice(operator: Operator, target: Target) -> Expansion:
    first, second = operator.subgraphs["ThenSubgraphIndex"], operator.subgraphs["ElseSubgraphIndex"]
    arguments = [operator.input(index) for index in range(1, len(operator.inputs))]
    for branch in (first, second):
        fits = len(branch.inputs) == len(arguments) and len(branch.outputs) == len(operator.outputs)
        require(fits, "its subgraphs do not fit its operands")
    then = [*_call(first, arguments), *map(_copy, first.outputs, operator.outputs, strict=True)]
    otherwise = [*_call(second, arguments), *map(_overwrite, operator.outputs, second.outputs, strict=True)]
    opening = _control(Control.IF, operator.input())
    return Expansion([opening, *then, _control(Control.ELSE), *otherwise, _control(Control.END_IF)])


def _work(operator: Operator) -> int:
    """Fewer cycles than a board needs for it, but not by much."""
    if operator.kind == "SAME_AS":
        return 0
    return OPERATOR_WORK + operator.multiply_adds // 2 + sum(tensor.size for tensor in operator.outputs)


def _call(graph: Graph, arguments: Sequence[Tensor]) -> list[Operator]:
    pairs = zip(arguments, graph.inputs, strict=True)
    return [*(Operator("SAME_AS", [argument], [parameter]) for argument, parameter in pairs), *graph.operators]


def _copy(source: Tensor, target: Tensor) -> Operator:
    return Operator("READ_VARIABLE", [source], [target])


def _overwrite(target: Tensor, source: Tensor) -> Operator:
    return Operator("ASSIGN_VARIABLE", [target, source], [])


def _control(control: Control, *condition: Tensor) -> Operator:
    return Operator("CONTROL", list(condition), [], {"Control": control})


def _may_be_an_input(tensor: Tensor, graph: Graph) -> bool:
    """An operator that only moves elements may become another name for its input."""
    names = set(graph.inputs)
    for operator in graph.operators:
        if (operator.kind in movement.KERNELS or operator.subgraphs) and names.intersection(operator.inputs):
            names.update(operator.outputs)
    return tensor in names


def same_as(operator: Operator, target: Target) -> Alias:
    source, output = operator.input(), operator.output
    require(source.dtype == output.dtype, "a subgraph's tensor has another type than its operand")
    output.shape, output.has_free_sizes = source.shape, False
    return Alias(source)


def control(operator: Operator, target: Target) -> Step:
    step = Step("", {}, {}, control=operator.options["Control"], cycles=operator.options.get("Work", 0))
    if operator.inputs:
        require(operator.input().dtype == bool and operator.input().size == 1, "its condition must be one boolean")
        step.reads["condition"] = operator.input()
    return step


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {"WHILE": loop, "IF": choice}
INTERNAL_KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {"SAME_AS": same_as, "CONTROL": control}
