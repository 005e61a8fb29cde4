from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codegen.program import compile_graph
from codegen.step import Target
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.data.dataset import Dataset
from host.errors import InputError
from host.evolution.operators import cross, mutate, shrink
from host.settings import load_settings
from host.space.blocks import build_network
from host.space.genome import genome_from_json, genome_to_json
from host.space.pool import DEFAULT_POOL
from host.training.quantisation import quantised_graph, untrained_parameters

POOL = load_settings(None, {}).space


@settings(max_examples=60)
@given(st.integers(), st.integers(0, 15), st.sampled_from([0.1, 1.0, 2.3]))
def test_every_descendant_obeys_the_rules_and_compiles(seed, generations, clip_seconds):
    random = Random(seed)
    genome = POOL.random_genome(random)
    for _ in range(generations):
        genome = random.choice([mutate, shrink])(cross(genome, POOL.random_genome(random), POOL, random), POOL, random)
    assert POOL.allows(genome)
    assert all(value in POOL.genes[gene.name][key] for gene in genome for key, value in gene.settings)
    assert genome_from_json(genome_to_json(genome)) == genome
    network, dataset = build_network(genome, clip_seconds, 3), Dataset(Path(), list("abc"), "", 0, 0, {}, [])
    graph = parse_graph(serialise_graph(quantised_graph(network, untrained_parameters(network), dataset)))
    assert compile_graph(graph, Target.DSP).outputs[0].size_bytes == 3


def test_the_front_end_evolves():
    genome = POOL.random_genome(Random(0))
    fronts = {mutate(genome, POOL, Random(seed))[0] for seed in range(300)}
    assert {gene.name for gene in fronts} >= {"log_mel", "mfcc"}
    assert len({dict(gene.settings)["sample_rate"] for gene in fronts}) > 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[genes.dense]", "[genes.dens]", "no gene 'dens'"),
        ("units =", "unit =", "takes the settings"),
        ("window = [64, 128]", "window = [100]", "magnitude.window"),
        ('dense = ["end"]', 'dense = ["lstm"]', "'lstm'"),
        ('"end"', '"dense"', "no chain"),
        ("min_genes", "min_gens", "min_gens: no such setting"),
    ],
)
def test_mistakes_in_a_space_are_named(tmp_path, old, new, message):
    (tmp_path / "space.toml").write_text(DEFAULT_POOL.read_text().replace(old, new))
    (tmp_path / "config.toml").write_text('space = "space.toml"')
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "config.toml", {})
