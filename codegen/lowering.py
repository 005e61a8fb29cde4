"""Walks a graph and asks the kernels for a step per operator."""

from dataclasses import dataclass

import numpy as np

from codegen.graph import Graph, ModelError, Operator, Tensor, require
from codegen.kernels import KERNELS
from codegen.step import Alias, Folded, Lowered, Step, Target


class UnsupportedOperatorsError(ModelError):
    """The file is sound, but the compiler has no kernel for some of its operators."""


@dataclass
class LoweredGraph:
    steps: dict[int, Step]  # by operator index; aliases and folded operators have none
    storage: dict[Tensor, Tensor]  # for each run-time tensor, the one that owns its bytes


def lower_graph(graph: Graph, target: Target) -> LoweredGraph:
    if missing := sorted({operator.kind for operator in graph.operators} - KERNELS.keys()):
        raise UnsupportedOperatorsError(f"unsupported operators: {', '.join(missing)}")
    require(all(t.data is None for t in graph.inputs), "the file is damaged: an input is empty or constant")
    lowered = LoweredGraph({}, {tensor: tensor for tensor in graph.inputs})
    for index, operator in enumerate(graph.operators):
        try:
            _check_data_flow(operator, lowered.storage)
            result = _lower_operator(operator, target)
        except ModelError as error:
            raise type(error)(f"operator {index} ({operator.kind}): {error}") from error
        if isinstance(result, Step):
            lowered.steps[index] = result
            lowered.storage.update({tensor: tensor for tensor in operator.outputs})
        elif isinstance(result, Alias):
            lowered.storage[operator.output] = lowered.storage[result.source]
        else:
            operator.output.data = result.values
    require(all(t in lowered.storage for t in graph.outputs), "an output does not depend on any input")
    return lowered


def _check_data_flow(operator: Operator, storage: dict[Tensor, Tensor]) -> None:
    for tensor in filter(None, operator.inputs):
        if tensor.is_variable:
            storage.setdefault(tensor, tensor)
        require(tensor.data is not None or tensor in storage, "it reads a tensor that nothing has written")
    require(not any(t in storage for t in operator.outputs), "it writes a tensor that is already written")
    require(len(set(operator.outputs)) == len(operator.outputs) > 0, "its outputs are missing or repeated")


def _lower_operator(operator: Operator, target: Target) -> Lowered:
    try:
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            result = KERNELS[operator.kind](operator, target)
            if isinstance(result, Alias) and result.source.data is not None:
                result = Folded(result.source.data)
            if isinstance(result, Folded):
                return Folded(result.values.astype(operator.output.dtype).reshape(operator.output.shape))
    except (ValueError, LookupError, ArithmeticError, TypeError) as error:
        # Kernels work out shapes with NumPy, which is the first to notice operands that do not fit.
        raise ModelError(f"its shapes, scales or options are inconsistent ({error})") from error
    require(all(t.data is None for t in operator.outputs), "it writes to a constant or empty tensor")
    return result
