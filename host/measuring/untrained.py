"""Models with random weights, which cost on a board what trained ones do."""

import math
from pathlib import Path

from codegen.graph import require
from codegen.tflite_writer import serialise_graph
from host.data.dataset import Dataset, Form
from host.records.genome import Gene, Genome
from host.space.blocks import build_network
from host.space.quantisation import quantised_graph, untrained_parameters

MAX_WEIGHTS = 4_000_000  # several times what any board stores
REFERENCE_GENOME = (
    Gene.of("log_mel", sample_rate=8000, window=128, hop_ms=20, bands=16),
    Gene.of("separable", channels=16, kernel=5, stride=2, dilation=1, skip=1),
    Gene.of("global_average"),
)


def untrained_model(genome: Genome, dataset: Dataset) -> bytes:
    network = build_network(genome, dataset)
    weights = sum(math.prod(network.weight_shape(layer) or [0]) for layer in network.layers)
    require(weights <= MAX_WEIGHTS, f"it has more than {MAX_WEIGHTS:,} weights")
    return serialise_graph(quantised_graph(network, untrained_parameters(network), dataset))


def reference_model() -> bytes:
    """For checking a board, and comparing boards."""
    return untrained_model(REFERENCE_GENOME, Dataset(Path(), Form("audio", (4000,), 8000), ["a", "b"]))
