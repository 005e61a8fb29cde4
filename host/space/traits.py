"""Counts that say, before any measuring or training, roughly what a network costs and can learn."""

import math
from collections import Counter
from dataclasses import dataclass

from codegen.audio_front_end import OPERATOR_NAME
from host.space.front_end import FrontEnd
from host.space.network import Network

# What each unit of work takes on a Cortex-M4. A search corrects these by its own board's measurements.
CYCLES = {
    "layers": 350,
    "butterflies": 3.0,
    "bands": 29,
    "front values": 9,
    "front products": 1.5,
    "products": 1.05,
    "depthwise products": 1.6,
    "weights": 0.8,
    "sums": 6,
    "other values": 4,
}
FLASH_BYTES = {"front end": 5000, "layers": 500, "weights": 1.1}
RAM_BYTES = {"front end": 1000, "input": 1, "largest layer": 1}
# These give a tensor another shape, or keep a stream's history, and compute nothing.
MOVING_OPERATORS = ("RESHAPE", "VAR_HANDLE", "READ_VARIABLE", "CONCATENATION", "STRIDED_SLICE")
COUNT_SCALE = 0.4  # one more gene of a kind is taken to matter as much as half as many channels again


@dataclass(frozen=True, kw_only=True)
class Traits:
    cycles: dict[str, float]  # these three are the first guess at each part of a cost
    flash_bytes: dict[str, float]
    ram_bytes: dict[str, float]
    calls_per_s: float | None
    shape: dict[str, float]  # on scales where a difference of 1 is a large one


def traits_of(network: Network) -> Traits:
    counts, form = _counts(network), network.front_end.form
    cycles, flash_bytes, ram_bytes = (
        {name: counts[name] * each for name, each in table.items()} for table in (CYCLES, FLASH_BYTES, RAM_BYTES)
    )
    return Traits(
        cycles=cycles,
        flash_bytes=flash_bytes,
        ram_bytes=ram_bytes,
        calls_per_s=form.sample_rate / form.shape[0] if network.is_causal and form.sample_rate else None,
        shape=_shape(network, counts),
    )


def _counts(network: Network) -> Counter[str]:
    front = network.front_end.graph
    counts = Counter({"front end": 1, "input": front.inputs[0].size_bytes, "layers": len(front.operators)})
    for operator in front.operators:
        if operator.kind == OPERATOR_NAME:
            window = operator.input(2).size
            counts["butterflies"] += operator.output.shape[1] * window * (window.bit_length() - 1)
            counts["bands"] += operator.output.size
        elif operator.multiply_adds:
            counts["front products"] += operator.multiply_adds
        elif operator.kind not in MOVING_OPERATORS:
            counts["front values"] += sum(output.size for output in operator.outputs)
    for layer in network.layers[1:]:
        if layer.kind in ("reshape", "dropout"):
            continue
        inputs, outputs = math.prod(network.layers[layer.sources[0]].shape), math.prod(layer.shape)
        counts["layers"] += 1
        counts["largest layer"] = max(counts["largest layer"], inputs + outputs)
        if shape := network.weight_shape(layer):
            counts["depthwise products" if layer.kind == "depthwise" else "products"] += outputs * math.prod(shape[:3])
            counts["weights"] += math.prod(shape)
            counts["sums"] += outputs
        else:
            counts["other values"] += inputs
    return counts


def _shape(network: Network, counts: Counter[str]) -> dict[str, float]:
    front_gene, *body = network.genome
    widths = [layer.shape[2] for layer in network.layers[:-1] if network.weight_shape(layer)] or [1]
    frames, features, channels = network.front_end.shape
    sizes: dict[str, float] = {
        "products": counts["products"] + counts["depthwise products"],
        "weights": counts["weights"],
        "depth": len(widths),
        "first width": widths[0],
        "least width": min(widths),
        "last width": widths[-1],
        "last steps": min((layer.shape[0] for layer in network.layers if layer.shape[0] > 1), default=1),
        "shortcuts": sum(layer.kind == "add" for layer in network.layers) + 2,
        "frames": frames,
        "features": features * channels,
        **{f"front end's {name}": value + 1 for name, value in front_gene.settings},
    }
    if network.is_causal:
        sizes["frames in reach"] = network.reach_frames
    else:
        sizes["share in reach"] = min(network.reach_frames / frames, 1)
        sizes |= _heard(network.front_end)
    genes = Counter(gene.name for gene in (front_gene, *body))
    shape = {name: math.log(max(size, 1e-3)) for name, size in sizes.items()}
    return shape | {f"{name} genes": COUNT_SCALE * count for name, count in genes.items()}


def _heard(front_end: FrontEnd) -> dict[str, float]:
    """How finely a spectrogram takes in a clip. Samples between its windows are lost, and none counts twice."""
    for operator in front_end.graph.operators:
        if operator.kind == OPERATOR_NAME and front_end.form.sample_rate:
            frames, bands = operator.output.shape[1:3]
            samples = min(frames * operator.input(2).size, operator.input().size)
            return {"frames heard": frames, "bands heard": bands, "sound heard": samples}
    return {}
