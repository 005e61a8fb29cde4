"""What an export needs to compute a clip's features frame by frame, as the sound arrives."""

import math
from dataclasses import dataclass

from codegen.audio_front_end import OPERATOR_NAME
from codegen.graph import Graph, Operator
from codegen.kernels.audio import AudioPlan, audio_plan

DECIMATING_KINDS = ["RESHAPE", "CONV_2D", "RESHAPE"]


@dataclass(frozen=True, kw_only=True)
class Decimation:
    taps: list[int]
    stride: int
    shift: int  # a sum is divided by two to this power


@dataclass(frozen=True, kw_only=True)
class Stream:
    plan: AudioPlan
    operator_index: int  # of the audio operator
    decimation: Decimation | None


def stream_of(graph: Graph) -> Stream | None:
    """Possible where the input goes into the audio operator, straight or decimated, and nowhere else."""
    kinds = [operator.kind for operator in graph.operators]
    index = kinds.index(OPERATOR_NAME) if OPERATOR_NAME in kinds else None
    if index is None or (index and not (graph.metadata.data_kind and kinds[:index] == DECIMATING_KINDS)):
        return None
    sounds = [operator.input() for operator in graph.operators[: index + 1]]
    is_chain = sounds == [*graph.inputs, *(operator.output for operator in graph.operators[:index])]
    is_used_again = any(tensor in sounds for operator in graph.operators[index + 1 :] for tensor in operator.inputs)
    if not is_chain or is_used_again:
        return None
    decimation = _decimation(graph.operators[1]) if index else None
    return Stream(plan=audio_plan(graph.operators[index]), operator_index=index, decimation=decimation)


def _decimation(operator: Operator) -> Decimation:
    """Of the filter that a search writes: one channel, no bias, no padding, and a gain that is a power of two."""
    kernel = operator.input(1)
    shift = round(-math.log2(kernel.scale))
    return Decimation(taps=kernel.values.ravel().tolist(), stride=operator.options["StrideH"], shift=shift)
