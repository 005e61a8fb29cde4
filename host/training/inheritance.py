"""Passes trained weights from a parent to the layers of a child that correspond to them."""

import difflib
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from codegen.graph import Graph
from host.records.genome import Genome
from host.records.job import Inheritance
from host.space.network import Network
from host.space.quantisation import stored_weights

Weights = dict[int, list[np.ndarray]]  # by layer: kernel, then the bias or the normalisation's four vectors
NEW_INPUT_GAIN = 0.2  # weights from channels that the parent lacked start small


def pack_weights(network: Network, weights: Weights) -> bytes:
    arrays = {
        f"{name}.{i}": array
        for index, name in _layer_names(network).items()
        for i, array in enumerate(weights.get(index, ()))
    }
    return _packed(arrays)


def _packed(arrays: dict[str, np.ndarray]) -> bytes:
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    return packed.getvalue()


def weights_in(graph: Graph, network: Network) -> bytes:
    """Those of a model file, with normalisations that change nothing."""
    weights = {}
    for index, (kernel, bias) in stored_weights(graph, network).items():
        ones = np.ones_like(bias)
        weights[index] = [kernel, ones, bias, 0 * ones, ones] if network.layers[index].normalised else [kernel, bias]
    return pack_weights(network, weights)


def with_outputs(parent: Inheritance, sources: Sequence[int | None]) -> Inheritance:
    """For each output of the last layer, the parent's that it continues. Without any, that layer starts afresh."""
    with np.load(io.BytesIO(parent.weights)) as stored:
        arrays = dict(stored)
    for key in [key for key in arrays if key.startswith(f"{len(parent.genome)}.")]:
        old = arrays.pop(key)
        if any(source is not None for source in sources):
            columns = [old.mean(axis=-1) if source is None else old[..., source] for source in sources]
            arrays[key] = np.stack(columns, axis=-1)
    return replace(parent, weights=_packed(arrays))


def inherit(network: Network, genome: Genome, fresh: Weights, parent: Inheritance) -> Weights:
    donor_of = dict(_matching_genes(genome, parent.genome)) | {len(genome): len(parent.genome)}
    with np.load(io.BytesIO(parent.weights)) as stored:
        for index, name in _layer_names(network).items():
            gene, _, role = name.partition(".")
            for i, array in enumerate(fresh.get(index, ())):
                if (key := f"{donor_of.get(int(gene))}.{role}.{i}") in stored:
                    _copy_common_part(stored[key], array)
    return fresh


def _layer_names(network: Network) -> dict[int, str]:
    """The gene's position, the layer's kind, and which of that kind it is within the gene."""
    stems = [f"{layer.gene}.{layer.kind}" for layer in network.layers]
    return {index: f"{stem}{stems[:index].count(stem)}" for index, stem in enumerate(stems)}


def _matching_genes(child: Genome, parent: Genome) -> Iterator[tuple[int, int]]:
    for _, start, end, donor_start, donor_end in difflib.SequenceMatcher(None, child, parent).get_opcodes():
        for position, donor in zip(range(start, end), range(donor_start, donor_end), strict=False):
            if child[position].name == parent[donor].name:
                yield position, donor


def _copy_common_part(source: np.ndarray, target: np.ndarray) -> None:
    """Kernels are aligned at their centres, channels at their first."""
    if target.ndim > 1:
        target *= NEW_INPUT_GAIN * _root_mean_square(source) / _root_mean_square(target)
    common = np.minimum(source.shape, target.shape)

    def part(array: np.ndarray) -> tuple[slice, ...]:
        starts = (np.array(array.shape) - common) // 2
        starts[-2:] = 0
        return tuple(map(slice, starts, starts + common, strict=True))

    target[part(target)] = source[part(source)]


def _root_mean_square(kernel: np.ndarray) -> float:
    return float(np.sqrt(np.mean(kernel**2)))
