"""The models of cost and score that steer the default strategy."""

import math
from dataclasses import replace
from functools import partial
from random import Random
from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.stand_ins import FormulaWorkers
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.measuring.untrained import untrained_model
from host.records.candidate import Candidate, State
from host.records.genome import Gene
from host.records.objective import Limits
from host.search.settings import load_settings, read_pool
from host.store.run_store import RunStore
from host.strategies.guide import Guide
from host.strategies.operators import nudge
from host.strategies.plan import Evolution
from host.strategies.score_model import ScoreModel
from host.tasks import TASKS
from host.tasks.detect import Detect
from tests.spaces import SPACES
from tests.test_detector_models import ROWS, SOUND
from tests.test_search import PLAN, search

STREAMS = {"sound stream": SOUND, "row stream": ROWS}
EVERY_SPACE = SPACES | {name: (read_pool(Detect().default_space(data)), data) for name, data in STREAMS.items()}


def plan_in(space, **changes):
    pool, dataset = EVERY_SPACE[space]
    return replace(PLAN, pool=pool, traits=partial(TASKS[dataset.task].traits, dataset=dataset), **changes)


@pytest.mark.parametrize(
    ("space", "limits"),
    [
        ("audio", Limits(max_ms=12)),
        ("series", Limits(max_ms=2)),
        ("image", Limits(max_ms=15)),
        ("sound stream", Limits(max_load=4)),
        ("row stream", Limits(max_load=0.2)),
    ],
)
def test_after_a_few_measurements_genomes_land_just_under_the_limit(virtual_board, space, limits):
    dataset, random, shares = EVERY_SPACE[space][1], Random(0), []
    plan = plan_in(space, limits=limits)
    guide = Guide(plan, plan.traits)
    while len(shares) < 14:
        genome = guide.aimed(plan.pool.random_genome(random), random)
        assert guide.used_share(genome) < math.inf
        if 0.85 < guide.used_share(genome) < 1:
            model = deploy(untrained_model(genome, dataset), "compiled", virtual_board.runner.identity)
            cost = measure(virtual_board, model, thorough=False)
            guide.learn(Candidate(id=len(shares), genome=genome, cost=cost), 0)
            shares.append(plan.limits.used_share(cost))
    assert 0.85 < median(shares[6:]) < 1 and max(shares[6:]) < 1.2


@given(st.sampled_from(sorted(SPACES)), st.integers(), st.booleans())
def test_a_nudge_stays_within_the_space(space, seed, cheaper):
    pool, random = SPACES[space][0], Random(seed)
    genome = pool.random_genome(random)
    for _ in range(10):
        genome = nudge(genome, pool, random, cheaper=cheaper)
        assert pool.allows(genome) and pool.including([genome]) == pool


def test_the_model_of_scores_sees_through_noise_and_unequal_training():
    random, model = np.random.default_rng(0), ScoreModel()
    shapes = [{"depth": random.normal(), "reach": random.normal()} for _ in range(80)]
    truths = np.array([-2 - 0.15 * shape["reach"] + 0.08 * shape["depth"] ** 2 for shape in shapes])
    steps = random.choice([200, 800, 3200], len(shapes))
    seen = truths - 0.25 * np.log(steps / 800) + random.normal(0, 0.1, len(shapes))
    for shape, count, log_error in zip(shapes, steps, seen, strict=True):
        model.learn(shape, count, 1 - math.exp(log_error))
    assert np.corrcoef(model.predict(shapes), -truths)[0, 1] > 0.9 > 0.6 > np.corrcoef(seen, truths)[0, 1]


@pytest.mark.parametrize(
    ("front_end", "kernel"),
    [({"sample_rate": 4000}, 9), ({"hop_ms": 32}, 9), ({"bands": 12}, 9), ({}, 5)],
    ids=["a low rate", "gaps between windows", "few bands", "a short reach"],
)
def test_before_any_training_a_network_that_hears_more_is_expected_to_be_better(front_end, kernel):
    traits = load_settings(None, {}).plan(SPACES["audio"][1], 1).traits

    def shape(front_end, kernel):
        mel = Gene.of("mel", **{"sample_rate": 12000, "hop_ms": 20, "overlap": 0, "bands": 32} | front_end)
        stage = Gene.of("stage", channels=32, kernel=kernel, stride=2, repeats=0)
        return traits((mel, stage, stage, Gene.of("global_average"))).shape | {"products": 0.0}

    better, worse = ScoreModel().predict([shape({}, 9), shape(front_end, kernel)])
    assert better > worse + 0.02


@pytest.mark.parametrize("space", ["audio", "series", "table", "image", *STREAMS])
def test_a_guided_search_breeds_in_each_default_space(tmp_path, space):
    plan = plan_in(space, limits=Limits(), max_candidates=20, evolution=Evolution(choices=2))
    candidates = search(tmp_path, plan=plan)
    assert any(each.parents and not each.is_finalist for each in candidates) and candidates[-1].is_finalist


def test_a_guided_search_repeats_and_resumes(tmp_path):
    plan = plan_in("audio", max_candidates=30, evolution=Evolution(choices=4, finalists=0))
    whole = search(tmp_path / "whole", plan=plan)
    search(tmp_path / "halves", plan=replace(plan, max_candidates=18))
    assert search(tmp_path / "halves", plan=plan) == whole


def test_finalists_that_end_soon_leave_their_time_to_the_search(tmp_path):
    plan = replace(PLAN, max_candidates=None, budget_s=3, evolution=Evolution(finalist_share=0.7))
    candidates = search(tmp_path, FormulaWorkers(2, lambda job: 0.05), plan)
    facts = RunStore(tmp_path).facts
    assert (
        sum(candidate.is_finalist for candidate in candidates) in (4, 6) and facts.elapsed_s > 2.7 and not facts.ending
    )


def test_a_search_that_ends_early_says_why(tmp_path):
    search(tmp_path, plan=replace(PLAN, max_candidates=10, budget_s=60))
    assert "candidates that were asked for" in RunStore(tmp_path).facts.ending


def test_without_a_limit_the_finalists_are_spread_along_the_front(tmp_path):
    workers = FormulaWorkers(2, lambda job: 0)
    candidates = search(tmp_path, workers, replace(PLAN, limits=Limits(), max_candidates=60, budget_s=60))
    first, *others = (each for each in candidates if each.is_finalist)
    assert len(others) == 3 and min(each.cost.latency_ms for each in others) < 0.6 * first.cost.latency_ms
    deadlines_s = [workers.jobs[each.id].deadline_s for each in (*others, first)]
    assert np.diff(deadlines_s) == pytest.approx([20, 20, 0], abs=2)
    assert any(each.state is State.CONFIRMED for each in others)
