"""A detector's network and file: causal layers that give a score for each label at each step."""

import math
from dataclasses import replace

from codegen.building import Chain
from codegen.graph import Graph, require
from codegen.metadata import Listening
from host.data.dataset import Dataset
from host.records.genome import Genome
from host.space.blocks import build_body
from host.space.front_end import FrontEnd
from host.space.network import Network
from host.space.quantisation import Parameters, quantised_chain
from host.tasks.detect.streams import medium_of
from host.tasks.task import metadata_of

MAX_LOGIT = 16.0
MAX_FRAMES_PER_CALL = 4096


def stream_front_end(genome: Genome, dataset: Dataset, frames: int) -> FrontEnd:
    builders = {builder.__name__: builder for builder in medium_of(dataset.form.kind).front_ends}
    return builders[genome[0].name](dataset, frames=frames, **dict(genome[0].settings))


def frames_per_step(genome: Genome) -> int:
    return math.prod(value for gene in genome[1:] for name, value in gene.settings if name in ("stride", "pool"))


def detector_network(genome: Genome, dataset: Dataset) -> Network:
    """In the shapes of one call."""
    neck = dict(genome[-1].settings)
    frames = frames_per_step(genome) * neck["steps_per_call"]
    require(frames <= MAX_FRAMES_PER_CALL, f"a call would take more than {MAX_FRAMES_PER_CALL} frames")
    network = build_body(stream_front_end(genome, dataset, frames), genome, is_causal=True)
    network.slide("convolution", channels=len(dataset.labels))
    if neck["smoothing"] > 1:
        network.slide("average_pool", (neck["smoothing"], 1))
    return network


def score_chain(network: Network, parameters: Parameters, *, front_end: bool) -> Chain:
    """The scores are logits, with the axes batch, step and label."""
    logits = max(parameters.weights)
    parameters = replace(parameters, ranges=parameters.ranges | {logits: (-MAX_LOGIT, MAX_LOGIT)})
    chain = quantised_chain(network, parameters, front_end=front_end)
    steps, _, labels = network.shape
    chain.reshape(1, steps, labels)
    return chain


def detector_graph(network: Network, parameters: Parameters, dataset: Dataset, listening: Listening) -> Graph:
    metadata = metadata_of(network, dataset).model_copy(update={"listening": listening})
    return replace(score_chain(network, parameters, front_end=True).graph(), metadata=metadata)
