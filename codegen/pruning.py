"""Removes the channels that are constant or never read. Training with weight decay leaves many of both.

A *bundle* is the channels that one int8 layer makes, on their way through layers that treat each channel on its
own, up to the layers that mix them again. A constant channel moves into those layers' biases.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
from tflite import Padding

from codegen.graph import Graph, ModelError, Operator, Tensor
from codegen.kernels.scaling import OutputScaling

MIXING = ("CONV_2D", "FULLY_CONNECTED")
CHANNEL_WISE = ("DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D", "RESHAPE")
CHANNEL_MULTIPLE = 4  # kernels read whole words, so fewer channels than this saves nothing

Range = tuple[np.ndarray, np.ndarray]  # each channel's least and greatest code


@dataclass
class Bundle:
    maker: Operator
    passes: list[Operator] = field(default_factory=list)  # each after the one that feeds it
    mixers: list[Operator] = field(default_factory=list)

    @property
    def tensors(self) -> list[Tensor]:
        return [operator.output for operator in (self.maker, *self.passes)]


def prune_channels(graph: Graph) -> None:
    """What is doubtful is left to the kernels' checks."""
    readers: dict[Tensor | None, list[Operator]] = defaultdict(list)
    for operator in graph.operators:
        for tensor in operator.inputs:
            readers[tensor].append(operator)
    bundles = [bundle for op in graph.operators if _mixes(op) and (bundle := _bundle(op, readers, graph.outputs))]
    ranges: dict[Tensor, Range] = {}
    for bundle in bundles:
        _fold_constants(bundle, ranges)
    for bundle in reversed(bundles):
        _drop_unread(bundle)


def _is_int8(operator: Operator) -> bool:
    tensors = [operator.optional_input(0), *operator.outputs]
    is_plain = all(t and t.dtype == np.int8 and t.shape and t.data is None and len(t.scales) == 1 for t in tensors)
    return len(tensors) == 2 and is_plain


def _has_plain_weights(operator: Operator, channel_axis: int) -> bool:
    weights, bias, channels = operator.optional_input(1), operator.optional_input(2), operator.output.shape[-1]
    rank = 2 if operator.kind == "FULLY_CONNECTED" else 4
    if not weights or weights.data is None or weights.dtype != np.int8 or len(weights.shape) != rank:
        return False
    if bias and (bias.data is None or bias.dtype != np.int32 or bias.shape != (channels,)):
        return False
    if operator.options.get("WeightsFormat") or "SharesWeights" in operator.options:
        return False
    try:
        OutputScaling.of(operator, operator.input(), weights, channels)
    except ModelError, ArithmeticError:
        return False
    return weights.shape[channel_axis] == channels and weights.shape[-1] == operator.input().shape[-1]


def _mixes(operator: Operator) -> bool:
    return operator.kind in MIXING and _is_int8(operator) and _has_plain_weights(operator, 0)


def _passes(operator: Operator) -> bool:
    if operator.kind not in CHANNEL_WISE or not _is_int8(operator):
        return False
    source, output = operator.input(), operator.output
    if operator.kind == "DEPTHWISE_CONV_2D":
        return _has_plain_weights(operator, 3)
    if operator.kind == "RESHAPE":
        sizes = operator.optional_input(1)
        names_channels = bool(
            sizes and sizes.data is not None and sizes.data.ravel()[-1:].tolist() == [source.shape[-1]]
        )
        return source.shape[-1] == output.shape[-1] and (names_channels or not output.has_free_sizes)
    return source.shape[-1] == output.shape[-1] and not operator.options.get("FusedActivationFunction")


def _bundle(maker: Operator, readers: dict[Tensor | None, list[Operator]], outputs: list[Tensor]) -> Bundle | None:
    bundle, waiting, seen = Bundle(maker), [maker.output], set()
    while waiting:
        tensor = waiting.pop()
        if tensor in outputs or tensor in seen:
            return None
        seen.add(tensor)
        for reader in readers[tensor]:
            if _mixes(reader):
                bundle.mixers.append(reader)
            elif _passes(reader) and reader.input() is tensor:
                bundle.passes.append(reader)
                waiting.append(reader.output)
            else:
                return None
    return bundle if bundle.mixers else None


def _may_pad(operator: Operator) -> bool:
    has_window = operator.kind != "FULLY_CONNECTED" and operator.input(1).shape[1:3] != (1, 1)
    return has_window and (operator.options.get("Padding") != Padding.VALID or "ExplicitPadding" in operator.options)


def _bias(operator: Operator) -> np.ndarray:
    bias = operator.optional_input(2)
    return bias.values.astype(np.int64) if bias else np.zeros(operator.output.shape[-1], np.int64)


def _output_range(operator: Operator, ranges: dict[Tensor, Range]) -> Range:
    source, channels = operator.input(), operator.output.shape[-1]
    least, most = ranges.get(source, (np.full(source.shape[-1], -128), np.full(source.shape[-1], 127)))
    if operator.kind not in (*MIXING, "DEPTHWISE_CONV_2D"):
        return least, most
    ends = np.array([least, most]) - source.zero_point
    if _may_pad(operator):
        ends = np.array([ends[0].clip(max=0), ends[1].clip(min=0)])
    weights = operator.input(1).values
    if operator.kind in MIXING:
        taps = weights.reshape(channels, -1, weights.shape[-1])
        positive, negative = (part.sum(axis=1, dtype=np.int64) for part in (taps.clip(min=0), taps.clip(max=0)))
        sums = ends @ positive.T + ends[::-1] @ negative.T
    else:
        rows = weights.reshape(-1, channels)
        positive, negative = (part.sum(axis=0, dtype=np.int64) for part in (rows.clip(min=0), rows.clip(max=0)))
        sums = ends * positive + ends[::-1] * negative
    sums += _bias(operator)
    scaling = OutputScaling.of(operator, source, operator.input(1), channels)
    codes = scaling.apply_to_all(sums)
    may_wrap = np.abs(sums).max(axis=0) >= 2.0 ** (31 - scaling.shifts.clip(min=0))
    return np.where(may_wrap, -128, codes[0]), np.where(may_wrap, 127, codes[1])


def _fold_constants(bundle: Bundle, ranges: dict[Tensor, Range]) -> None:
    """Afterwards no mixer has a weight on a constant channel, unless padding would tell the difference."""
    for operator in (bundle.maker, *bundle.passes):
        ranges[operator.output] = _output_range(operator, ranges)
    for mixer in bundle.mixers:
        least, most = ranges[mixer.input()]
        values, weights = least - mixer.input().zero_point, mixer.input(1)
        is_constant = (least == most) & (values == 0) if _may_pad(mixer) else least == most
        if not is_constant.any():
            continue
        moved = weights.values[..., is_constant] * values[is_constant]
        bias = _bias(mixer) + moved.reshape(len(moved), -1).sum(axis=1)
        if np.abs(bias).max() < 2**31:
            kept_weights = np.where(is_constant, np.int8(0), weights.values)
            mixer.inputs[1:] = [replace(weights, data=kept_weights), Tensor.constant(bias.astype(np.int32))]


def _drop_unread(bundle: Bundle) -> None:
    channels = bundle.maker.output.shape[-1]
    is_kept = np.any([mixer.input(1).values.reshape(-1, channels).any(axis=0) for mixer in bundle.mixers], axis=0)
    count = max(1, int(is_kept.sum()))
    is_kept[np.flatnonzero(~is_kept)[: count + -count % CHANNEL_MULTIPLE - is_kept.sum()]] = True
    if is_kept.all():
        return
    for tensor in bundle.tensors:
        tensor.shape = (*tensor.shape[:-1], int(is_kept.sum()))
    _keep_outputs(bundle.maker, is_kept, 0)
    for operator in bundle.passes:
        if operator.kind == "DEPTHWISE_CONV_2D":
            _keep_outputs(operator, is_kept, 3)
        elif operator.kind == "RESHAPE" and operator.output.has_free_sizes:
            operator.inputs[1] = Tensor.constant(np.append(operator.input(1).values.ravel()[:-1], is_kept.sum()))
    for mixer in bundle.mixers:
        values = mixer.input(1).values[..., is_kept]
        mixer.inputs[1] = replace(mixer.input(1), shape=values.shape, data=values)


def _keep_outputs(operator: Operator, is_kept: np.ndarray, axis: int) -> None:
    weights = operator.input(1)
    values = weights.values.compress(is_kept, axis)
    scales = weights.scales[is_kept] if len(weights.scales) > 1 else weights.scales
    operator.inputs[1] = replace(weights, shape=values.shape, data=values, scales=scales)
    if bias := operator.optional_input(2):
        operator.inputs[2] = Tensor.constant(bias.values[is_kept])
