from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codegen.graph import ModelError
from codegen.program import compile_graph
from codegen.step import Target
from codegen.tflite_reader import parse_graph
from host.kinds.kind import PRESETS
from host.measuring.untrained import untrained_model
from host.records.errors import InputError
from host.records.genome import genome_from_json, genome_to_json
from host.search.settings import load_settings
from host.space.blocks import NECKS
from host.strategies import paper_operators
from host.strategies.operators import cross, mutate, shrink
from tests.spaces import SPACES


@settings(max_examples=25)
@given(seed=st.integers(), generations=st.integers(0, 15))
@pytest.mark.parametrize("space", SPACES)
def test_every_descendant_obeys_the_rules_and_compiles(space, seed, generations):
    (pool, dataset), random = SPACES[space], Random(seed)
    genome = pool.random_genome(random)
    for _ in range(generations):
        if space.startswith("paper"):
            genome = paper_operators.cross(genome, pool.random_genome(random), pool, random)
            genome = paper_operators.mutate(genome, pool, 21, random)
        else:
            genome = mutate(cross(genome, pool.random_genome(random), pool, random), pool, random)
            genome = shrink(genome, pool, random)
    assert pool.allows(genome)
    assert all(value in pool.genes[gene.name][key] for gene in genome for key, value in gene.settings)
    assert genome_from_json(genome_to_json(genome)) == genome
    try:
        content = untrained_model(genome, dataset)
    except ModelError as error:
        assert "4,000,000 weights" in str(error)
    else:
        assert compile_graph(parse_graph(content), Target.DSP).outputs[0].size_bytes == 3


def test_the_front_end_evolves():
    def fronts(pool):
        genome = pool.random_genome(Random(0))
        return {mutate(genome, pool, Random(seed))[0] for seed in range(300)}

    assert len({gene.name for gene in fronts(SPACES["series"][0])}) > 1
    assert len({dict(gene.settings)["sample_rate"] for gene in fronts(SPACES["audio"][0])}) > 1


def test_the_papers_genomes_have_its_lengths_and_keep_their_stft():
    pool = load_settings(None, {"preset": "paper"}).space
    genomes = [pool.random_genome(Random(seed)) for seed in range(300)]
    necks = [next(i for i, gene in enumerate(genome) if gene.name in NECKS) for genome in genomes]
    assert {neck - 2 for neck in necks} == set(range(15, 31))
    assert {len(genome) - neck - 1 for genome, neck in zip(genomes, necks, strict=True)} == {3, 4, 5, 6}
    assert all(paper_operators.mutate(genome, pool, 100, Random(0))[0] == genome[0] for genome in genomes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dense = { units", "dens = { units", "no gene 'dens'"),
        ("units =", "unit =", "takes the settings"),
        ("[genes]", "[genes]\nmagnitude = { sample_rate = [8000], window = [100], hop_ms = [20] }", "magnitude.window"),
        ('dense = ["end"]', 'dense = ["lstm"]', "'lstm'"),
        ('"end"', '"dense"', "no chain"),
        ("body_genes", "body_gens", "body_gens: no such setting"),
    ],
)
def test_mistakes_in_a_space_are_named(tmp_path, old, new, message):
    (tmp_path / "space.toml").write_text((PRESETS / "audio.toml").read_text().replace(old, new))
    (tmp_path / "config.toml").write_text('space = "space.toml"')
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "config.toml", {})


@pytest.mark.parametrize("as_given", [str, Path])
def test_python_may_name_the_file_of_a_space(as_given):
    space = load_settings(None, {"space": as_given(PRESETS / "table.toml")}).space
    assert space.rules["start"] == ["raw"]


def test_a_file_changes_the_preset_key_by_key(tmp_path: Path):
    (tmp_path / "small.toml").write_text("[evolution]\npopulation = 12")
    plan = load_settings(tmp_path / "small.toml", {"preset": "paper", "max_ms": 99}).plan(SPACES["audio"][1], 10)
    assert (plan.max_candidates, plan.budget_s, plan.limits.max_file_bytes) == (12 * 25, None, 800_000)
    assert (plan.fitness.time_weight, plan.pool.rules["start"]) == (0.1, ["stft"])
