"""Walks a graph and asks the kernels for a step per operator."""

from dataclasses import dataclass

import numpy as np

from codegen.graph import Graph, ModelError, Operator, Tensor, UnsupportedError, require
from codegen.kernels import KERNELS
from codegen.step import Alias, Folded, Lowered, Step, Target


@dataclass
class LoweredGraph:
    steps: dict[int, Step]  # by operator index; aliases and folded operators have none
    storage: dict[Tensor, Tensor]  # for each run-time tensor, the one that owns its bytes


def lower_graph(graph: Graph, target: Target) -> LoweredGraph:
    if missing := sorted({operator.kind for operator in graph.operators} - KERNELS.keys()):
        raise UnsupportedError(f"unsupported operators: {', '.join(missing)}")
    require(all(t.data is None for t in graph.inputs), "the file is damaged: an input is empty or constant")
    require_not_hybrid(graph)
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


def require_not_hybrid(graph: Graph) -> None:
    for index, operator in enumerate(graph.operators):
        kinds = {tensor.dtype.kind for tensor in filter(None, operator.inputs) if tensor.data is None}
        if "f" in kinds and any(
            t and t.data is not None and t.dtype.itemsize == 1 and len(t.scales) for t in operator.inputs
        ):
            raise ModelError(
                f"it is a hybrid model: operator {index} ({operator.kind}) mixes int8 weights with float32 "
                "activations. Convert it fully to int8, with a representative dataset, or not at all"
            )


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
