"""Walks a graph and asks the kernels what each operator becomes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from codegen.cropping import crop_images
from codegen.fusion import fuse_padding, mark_shared_weights
from codegen.graph import Graph, ModelError, Operator, Shape, Tensor, UnsupportedError, require
from codegen.history import keep_histories_in_place
from codegen.kernels import INTERNAL_KERNELS, KERNELS
from codegen.kernels.folding import INTEGER_ARITHMETIC, fold_integers
from codegen.pruning import prune_channels
from codegen.step import Alias, Expansion, Folded, Lowered, LoweredGraph, Place, Target
from codegen.variables import resolve_variables


def lower_graph(graph: Graph, target: Target) -> LoweredGraph:
    require_not_hybrid(graph)
    settled = resolve_variables(graph)
    running = [operator for operator in graph.operators if operator not in settled]
    operators = Graph([], [], running).all_operators
    if missing := sorted({operator.kind for operator in operators} - {*KERNELS, *INTEGER_ARITHMETIC}):
        raise UnsupportedError(f"unsupported operators: {', '.join(missing)}")
    if foreign := sorted({t.foreign_type for op in operators for t in (*op.inputs, *op.outputs) if t} - {""}):
        raise UnsupportedError(f"{' and '.join(foreign)} tensors are not supported")
    require(all(t.data is None for t in graph.inputs), "the file is damaged: an input is empty or constant")
    lowered = LoweredGraph([], {tensor: Place(tensor) for tensor in graph.inputs})
    settled |= fuse_padding(graph)
    mark_shared_weights(graph)
    if target is Target.DSP:  # the portable form stays plain, so that comparing the two checks this step
        with _checked_arithmetic():
            lowered.removed = _remove_needless_work(graph)
    unsupported = []
    for index, operator in enumerate(graph.operators):
        try:
            if operator not in settled:
                _append(lowered, index, operator, target)
        except UnsupportedError as error:
            unsupported.append(f"operator {index} ({operator.kind}): {error}")
            lowered.storage.update({tensor: Place(tensor) for tensor in operator.outputs})
        except ModelError as error:
            if not unsupported:  # otherwise it may only be a consequence
                raise ModelError(f"operator {index} ({operator.kind}): {error}") from error
    if unsupported:
        raise UnsupportedError("; ".join(unsupported))
    require(all(t in lowered.storage for t in graph.outputs), "an output does not depend on any input")
    keep_histories_in_place(lowered, graph.outputs, target)
    return lowered


def _remove_needless_work(graph: Graph) -> dict[Tensor, Shape]:
    before = {tensor: tensor.shape for operator in graph.operators for tensor in operator.outputs}
    prune_channels(graph)
    crop_images(graph)
    return {t: tuple(np.subtract(shape, t.shape).tolist()) for t, shape in before.items() if t.shape != shape}


def require_not_hybrid(graph: Graph) -> None:
    for index, operator in enumerate(graph.all_operators):
        operands = list(filter(None, operator.inputs))
        computes_in_float = any(tensor.data is None and tensor.dtype.kind == "f" for tensor in operands)
        if computes_in_float and any(t.data is not None and t.dtype.itemsize == 1 and len(t.scales) for t in operands):
            raise ModelError(
                f"it is a hybrid model: operator {index} ({operator.kind}) mixes int8 weights with float32 "
                "activations. Convert it fully to int8, with a representative dataset, or not at all"
            )


def _append(lowered: LoweredGraph, index: int, operator: Operator, target: Target) -> None:
    storage = lowered.storage
    for tensor in filter(None, operator.inputs):
        if tensor.is_variable:
            storage.setdefault(tensor, Place(tensor))
        require(tensor.data is not None or tensor in storage, "it reads a tensor that nothing has written")
    require(not any(t in storage for t in operator.outputs), "it writes a tensor that is already written")
    require(operator.outputs or operator.kind in ("ASSIGN_VARIABLE", "CONTROL"), "its outputs are missing")
    require(len(set(operator.outputs)) == len(operator.outputs), "its outputs are repeated")
    result = _lower_operator(operator, target)
    if isinstance(result, Folded):
        for tensor, values in zip(operator.outputs, result.values, strict=True):
            tensor.data = values
        return
    require(all(t.data is None for t in operator.outputs), "it writes to a constant or empty tensor")
    if isinstance(result, Expansion):
        for part in result.operators:
            _append(lowered, index, part, target)
    elif isinstance(result, Alias):
        storage[operator.output] = storage[result.source]
    else:
        lowered.steps.append((index, result))
        storage.update({tensor: Place(tensor) for tensor in operator.outputs})


def _lower_operator(operator: Operator, target: Target) -> Lowered:
    with _checked_arithmetic():
        result: Lowered | None = fold_integers(operator)
        if result is None:
            kernel = KERNELS.get(operator.kind) or INTERNAL_KERNELS.get(operator.kind)
            if kernel is None:
                raise UnsupportedError("it is supported only on shapes and other constant integers")
            result = kernel(operator, target)
        if isinstance(result, Alias) and result.source.data is not None:
            result = Folded([result.source.data])
        if isinstance(result, Folded):
            pairs = zip(result.values, operator.outputs, strict=True)
            return Folded([values.astype(tensor.dtype).reshape(tensor.shape) for values, tensor in pairs])
        return result


@contextmanager
def _checked_arithmetic() -> Iterator[None]:
    """Shapes are worked out with NumPy, which is the first to notice operands that do not fit."""
    try:
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            yield
    except (ValueError, LookupError, ArithmeticError, TypeError) as error:
        raise ModelError(f"its shapes, scales or options are inconsistent ({error})") from error
