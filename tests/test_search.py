"""The search loop on a real store, with a formula in place of board and training."""

import subprocess
import sys
from dataclasses import replace
from random import Random
from statistics import mean

import pytest

from host.errors import InputError
from host.evolution.candidate import Candidate, State
from host.evolution.objective import Fitness, Limits
from host.evolution.search import Plan, Search
from host.measuring.result import Measurement
from host.report.summary import recommend
from host.settings import load_settings
from host.space.genome import genome_from_json, genome_to_json
from host.store.run_store import RunStore
from host.training.job import Failed, Trained
from tests.support import ROOT

PLAN = Plan(load_settings(None, {}).space, Limits(max_ms=30), Fitness(), 0, None, 120)


def total(genome, setting):
    return sum(dict(gene.settings).get(setting, 0) for gene in genome)


class Meter:
    slowdown = 1.0

    def screen(self, genome):
        latency_ms = 1 + total(genome, "channels") / 5
        return Measurement("nrf52840dk", "compiled", True, 1, latency_ms, 1000, 1000, latency_ms / 100)

    def confirm(self, model):
        cost = self.screen(genome_from_json(model))
        return replace(cost, latency_ms=cost.latency_ms * self.slowdown)


class Workers:
    """They finish in a random order."""

    count = 2

    def __init__(self, seed=0, jobs_until_interrupt=None):
        self.random, self.waiting, self.done, self.limit = Random(seed), [], [], jobs_until_interrupt

    def submit(self, job):
        self.waiting.append(job)

    def collect(self, timeout_s):
        if not self.waiting or self.random.random() < 0.5:
            return []
        if len(self.done) == self.limit:
            raise KeyboardInterrupt
        job = self.waiting.pop(self.random.randrange(len(self.waiting)))
        self.done.append(job.candidate_id)
        if job.candidate_id % 17 == 3:
            return [Failed(job.candidate_id, "out of memory")]
        accuracy = min(1, total(job.genome, "kernel") / 80)
        return [Trained(job.candidate_id, accuracy, genome_to_json(job.genome).encode(), b"weights")]


def search(folder, workers=None, plan=PLAN, meter=None):
    folder.mkdir(exist_ok=True)
    store = RunStore(folder, create=True)
    try:
        Search(plan, store, meter or Meter(), workers or Workers()).run()
        return [replace(candidate, decided_at_s=None) for candidate in store.candidates()]
    finally:
        store.close()


def test_fitness_reproduces_the_papers_table():
    cost = Measurement("", "", False, 0, 106, 25_400, 0, 1.55)
    assert Fitness().of(0.93, cost) == pytest.approx(0.82, abs=0.005)


def test_it_improves_and_tries_nothing_twice(tmp_path):
    candidates = [candidate for candidate in search(tmp_path) if not candidate.is_finalist]
    assert len({candidate.genome for candidate in candidates}) == len(candidates) == 120
    fitnesses = [candidate.fitness for candidate in candidates if candidate.fitness]
    assert mean(fitnesses[-20:]) > max(fitnesses[:8])
    assert all(c.fitness is None and c.reason for c in candidates if c.state in (State.FAILED, State.REJECTED))


def test_the_order_in_which_workers_finish_does_not_matter(tmp_path):
    assert search(tmp_path / "a", Workers(1)) == search(tmp_path / "b", Workers(2))


@pytest.mark.parametrize("jobs", [0, 5, 40, -1])
def test_an_interrupted_search_resumes_as_if_nothing_had_happened(tmp_path, jobs):
    whole = Workers()
    expected = search(tmp_path / "whole", whole)
    first, second, third = Workers(1, jobs % len(whole.done)), Workers(2), Workers(3)
    with pytest.raises(KeyboardInterrupt):
        search(tmp_path / "parts", first)
    assert search(tmp_path / "parts", second) == search(tmp_path / "parts", third) == expected
    assert sorted(first.done + second.done + third.done) == sorted(whole.done)


def test_a_model_that_is_over_the_limit_with_its_final_weights_is_no_result(tmp_path):
    meter = Meter()
    meter.slowdown = 1.5
    candidates = search(tmp_path, meter=meter)
    assert any(c.state is State.REJECTED and c.validation_accuracy for c in candidates)
    assert max(c.cost.latency_ms for c in candidates if c.state is State.CONFIRMED) <= 30


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_that_only_the_smallest_genomes_meet_is_not_called_impossible(tmp_path, seed):
    candidates = search(tmp_path, plan=replace(PLAN, limits=Limits(max_ms=7), seed=seed))
    assert any(candidate.state is State.CONFIRMED for candidate in candidates[:40])


@pytest.mark.parametrize(("finalist_accuracy", "winner"), [(0.995, 1), (0.99, 1), (0.98, 0)])
def test_a_finalist_is_recommended_unless_it_is_clearly_worse(finalist_accuracy, winner):
    candidates = [
        Candidate(index, (), is_finalist=bool(index), validation_accuracy=accuracy, fitness=0.7 * accuracy)
        for index, accuracy in enumerate((0.9975, finalist_accuracy))
    ]
    assert recommend(candidates, 400, 0.7).id == winner


def test_an_impossible_limit_is_reported_with_the_nearest_miss(tmp_path):
    workers = Workers()
    with pytest.raises(InputError, match=r"nearest miss: [\d.]+ ms is over the limit of 0.5"):
        search(tmp_path, workers, replace(PLAN, limits=Limits(max_ms=0.5)))
    assert not workers.done


@pytest.mark.parametrize(
    ("module", "foreign"),
    [
        ("host.evolution.search", "tensorflow serial"),
        ("codegen.export", "tensorflow serial host"),
        ("host.measuring.session", "tensorflow"),
    ],
)
def test_parts_know_nothing_of_each_other(module, foreign):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, check=True).stdout
    assert not set(loaded.split()) & set(foreign.split())
