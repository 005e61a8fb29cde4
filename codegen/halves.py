"""Parts a searched model into its front end and its network. Between the two, features pass as floats."""

from dataclasses import dataclass, replace

import numpy as np

from codegen.building import Chain
from codegen.graph import Graph, Operator, Tensor, require
from codegen.metadata import Metadata

FEATURE_AXES = 4  # batch, time, frequency and channel; or batch, height, width and colour


@dataclass(frozen=True, kw_only=True)
class Halves:
    front_end: Graph
    network: Graph  # its output is floats too


def halves_of(graph: Graph) -> Halves:
    """The features are the first int8 tensor with four axes that the model computes."""
    require(graph.metadata.data_kind, "it was not made by evoboard, so it has no front end to part from its network")
    require(len(graph.inputs) == len(graph.outputs) == 1, "a searched model has one input and one output")
    running = [operator for operator in graph.operators if operator.kind != "CALL_ONCE"]
    count = next((index + 1 for index, operator in enumerate(running) if _makes_features(operator)), 0)
    require(0 < count < len(running), "its front end cannot be told from its network")
    codes = running[count - 1].output

    front_end = Chain(graph.inputs[0])
    front_end.operators, front_end.last = _with_start(running[:count], graph), codes
    front_end.add("DEQUANTIZE", output=_floats_like(codes, "features"))

    network = Chain(_floats_like(codes, "features"))
    network.add("QUANTIZE", output=codes)
    network.operators, network.last = _with_start(network.operators + running[count:], graph), graph.outputs[0]
    if network.last.dtype.kind != "f":
        network.add("DEQUANTIZE", output=_floats_like(network.last, "scores"))
    metadata = Metadata(task=graph.metadata.task, labels=graph.metadata.labels)
    return Halves(front_end=front_end.graph(), network=replace(network.graph(), metadata=metadata))


def _makes_features(operator: Operator) -> bool:
    return any(tensor.dtype == np.int8 and len(tensor.shape) == FEATURE_AXES for tensor in operator.outputs)


def _floats_like(tensor: Tensor, name: str) -> Tensor:
    return Tensor(tensor.shape, np.dtype(np.float32), name=name)


def _with_start(operators: list[Operator], whole: Graph) -> list[Operator]:
    """Behind the part of the whole model's start that fills their variables, if they have any."""
    names = {operator.options["SharedName"] for operator in operators if operator.kind == "VAR_HANDLE"}
    call = next((operator for operator in whole.operators if operator.kind == "CALL_ONCE"), None)
    if not (names and call):
        return operators
    start = call.subgraphs["InitSubgraphIndex"]
    handles = [operator for operator in start.operators if operator.options.get("SharedName") in names]
    variables = {handle.output for handle in handles}
    fillings = [operator for operator in start.operators if operator.optional_input(0) in variables]
    return [replace(call, subgraphs={"InitSubgraphIndex": Graph([], [], handles + fillings)}), *operators]
