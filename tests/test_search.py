"""The search loop on a real store, with a formula in place of board and training."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from random import Random
from statistics import mean

import pytest

from benchmarks import stand_ins
from benchmarks.optuna_peer import OptunaPeer
from benchmarks.stand_ins import FormulaMeter, FormulaWorkers, formula_search, open_run
from codegen.toolchain import ToolchainError
from host.records.candidate import Candidate, State
from host.records.errors import InputError
from host.records.measurement import Measurement
from host.records.objective import Fitness, Limits
from host.selection.winner import recommend
from host.store.run_store import RunStore
from host.strategies import STRATEGIES
from host.strategies.plan import Evolution
from host.tasks.classify.scoring import accuracy_score
from tests.support import ROOT

PLAN = replace(stand_ins.PLAN, max_candidates=120)


def shuffling_workers(seed=0, count=2):
    return FormulaWorkers(count, lambda job: Random(f"{seed} {job.candidate_id}").uniform(0, 0.01))


def stored(folder):
    with closing(RunStore(folder)) as store:
        return [replace(candidate, decided_at_s=None) for candidate in store.candidates()]


def search(folder, workers=None, plan=PLAN, meter=None):
    with closing(open_run(folder, plan)) as store:
        formula_search(store, plan, workers or shuffling_workers(), meter)
    return stored(folder)


def test_fitness_reproduces_the_papers_table():
    cost = Measurement(
        board="",
        engine="",
        simulated=False,
        cycles=0,
        latency_ms=106,
        flash_bytes=0,
        ram_bytes=0,
        energy_mj=1.55,
        file_bytes=25_400,
    )
    assert Fitness(memory="file").of(0.93, cost) == pytest.approx(0.82, abs=0.005)


def test_a_limit_lowers_only_the_weights_that_the_user_left_alone():
    fitness = Fitness(time_weight=0.1).within(Limits(max_ms=5))
    assert (fitness.time_weight, fitness.energy_weight, fitness.memory_weight) == (0.1, 0.01, 0.01)
    assert Fitness().within(Limits()) == Fitness()


def test_it_improves_and_tries_nothing_twice(tmp_path):
    candidates = [candidate for candidate in search(tmp_path) if not candidate.is_finalist]
    assert len({candidate.genome for candidate in candidates}) == len(candidates) == 120
    fitnesses = [candidate.fitness for candidate in candidates if candidate.fitness]
    assert mean(fitnesses[-20:]) > max(fitnesses[:8])
    assert all(c.fitness is None and c.reason for c in candidates if c.state in (State.FAILED, State.REJECTED))


def test_neither_the_number_of_workers_nor_their_order_matters(tmp_path):
    assert search(tmp_path / "a", shuffling_workers(1, 1)) == search(
        tmp_path / "b", shuffling_workers(2, 8), meter=FormulaMeter(3)
    )


def test_many_workers_repeat_a_search_and_do_not_give_up_before_the_first_result(tmp_path):
    plan = replace(PLAN, max_candidates=400)
    first, second = (search(tmp_path / str(n), shuffling_workers(n, 16), plan, FormulaMeter(n, 0.002)) for n in (1, 4))
    assert first == second and len(first) == 402


def test_sixty_four_workers_still_breed(tmp_path):
    candidates = search(tmp_path, shuffling_workers(0, 64), replace(PLAN, max_candidates=500))
    assert sum(c.generation > 0 for c in candidates) > 400 and max(c.generation for c in candidates) >= 4
    fitnesses = [c.fitness for c in candidates if c.fitness]
    assert mean(fitnesses[-50:]) > max(fitnesses[:30])


@pytest.mark.parametrize("step", ["screen", "confirm"])
def test_a_failure_of_the_toolchain_costs_one_candidate(tmp_path, step):
    meter, failures = FormulaMeter(), [ToolchainError("the compiler crashed")]
    sound = getattr(meter, step)
    setattr(meter, step, lambda model: failed(failures.pop()) if failures else sound(model))
    candidates = search(tmp_path, meter=meter)
    assert all(c.is_decided for c in candidates) and [c.reason for c in candidates].count("the compiler crashed") == 1
    assert search(tmp_path) == candidates


def test_a_run_goes_on_once_the_toolchain_is_mended(tmp_path):
    meter = FormulaMeter()
    meter.screen = lambda genome: failed(ToolchainError("the compiler crashed"))
    with pytest.raises(InputError, match="the compiler crashed"):
        search(tmp_path, meter=meter)
    assert any(candidate.state is State.CONFIRMED for candidate in search(tmp_path))


def failed(error):
    future = Future()
    future.set_exception(error)
    return future


def test_a_strategy_from_outside_chooses_its_own_training(tmp_path, monkeypatch):
    monkeypatch.setitem(STRATEGIES, "optuna", OptunaPeer)
    workers = shuffling_workers()
    candidates = search(tmp_path, workers, replace(PLAN, evolution=Evolution(scheme="optuna"), max_candidates=60))
    assert {job.stages for job in workers.jobs.values()} == {(100,), (200,), (600,), (4000,)}
    assert all(job.parent.genome == job.genome for job in workers.jobs.values() if job.stages != (100,))
    assert candidates[-1].is_finalist


def test_children_of_a_generation_come_from_the_fittest_of_the_last(tmp_path):
    evolution = Evolution(scheme="generational", population=20, parents=5, finalists=0)
    candidates = search(tmp_path, plan=replace(PLAN, limits=Limits(), evolution=evolution))
    for generation in range(1, 6):
        last = sorted((c for c in candidates if c.generation == generation - 1 and c.fitness), key=lambda c: c.rank)
        children = [c for c in candidates if c.generation == generation]
        assert len(children) == 20 and all(len(set(c.parents)) == 2 for c in children)
        assert {parent for c in children for parent in c.parents} <= {c.id for c in last[:5]}


def test_a_timed_search_ends_in_time_with_a_finalist_for_each_worker(tmp_path):
    plan = replace(PLAN, max_candidates=None, budget_s=4, evolution=Evolution(finalist_share=0.5))
    slow = FormulaWorkers(3, lambda job: job.deadline_s - time.time() if job.max_duration_s is None else 0.1)
    candidates = search(tmp_path, slow, plan)
    assert [c.is_finalist for c in candidates[-4:]] == [False, True, True, True]
    assert search(tmp_path, slow, plan) == candidates
    extended = search(tmp_path, slow, replace(plan, budget_s=6))
    assert len(extended) > len(candidates) + 3 and sum(c.is_finalist for c in extended) == 6


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fifty_kills_lose_nothing_and_change_nothing(tmp_path):
    plan, random, decided = replace(PLAN, max_candidates=600), Random(0), {}
    open_run(tmp_path / "killed", plan).close()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    for _ in range(50):
        process = context.Process(target=search, args=(tmp_path / "killed", None, plan))
        before = len(stored(tmp_path / "killed"))
        process.start()
        while process.is_alive() and len(stored(tmp_path / "killed")) == before:
            time.sleep(0.005)
        time.sleep(random.uniform(0, 0.02))
        process.kill()
        process.join()
        now = {c.id: (c.genome, c.score) for c in stored(tmp_path / "killed") if c.is_decided}
        assert decided.items() <= now.items()
        decided = now
    assert search(tmp_path / "killed", plan=plan) == search(tmp_path / "whole", plan=plan)


def test_a_model_that_is_over_the_limit_with_its_final_weights_is_no_result(tmp_path):
    candidates = search(tmp_path, meter=FormulaMeter(slowdown=1.5))
    assert any(c.state is State.REJECTED and c.score for c in candidates)
    assert max(c.cost.latency_ms for c in candidates if c.state is State.CONFIRMED) <= 30


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_that_only_the_smallest_genomes_meet_is_not_called_impossible(tmp_path, seed):
    candidates = search(tmp_path, plan=replace(PLAN, limits=Limits(max_ms=8), seed=seed))
    assert any(candidate.state is State.CONFIRMED for candidate in candidates)


def test_results_keep_a_margin_below_a_limit_on_time(tmp_path):
    candidates = search(tmp_path, plan=replace(PLAN, limits=Limits(max_ms=20)))
    slowest_ms = max(candidate.cost.latency_ms for candidate in candidates if candidate.state is State.CONFIRMED)
    (tmp_path / "tighter").mkdir()
    again = search(tmp_path / "tighter", plan=replace(PLAN, limits=Limits(max_ms=1.04 * slowest_ms)))
    assert max(each.cost.latency_ms for each in again if each.state is State.CONFIRMED) < slowest_ms


@pytest.mark.parametrize(("finalist_accuracy", "winner"), [(0.995, 1), (0.99, 1), (0.98, 0)])
def test_a_finalist_is_recommended_unless_it_is_clearly_worse(finalist_accuracy, winner):
    candidates = [
        Candidate(
            id=index,
            genome=(),
            is_finalist=bool(index),
            score=accuracy_score(accuracy, 400),
            fitness=0.7 * accuracy,
            merit=0,
        )
        for index, accuracy in enumerate((0.9975, finalist_accuracy))
    ]
    assert recommend(candidates, Fitness()).id == winner


def test_an_impossible_limit_is_reported_with_the_nearest_miss(tmp_path):
    workers = shuffling_workers()
    with pytest.raises(InputError, match=r"nearest miss: [\d.]+ ms, with its margin, is over the limit of 0.5"):
        search(tmp_path, workers, replace(PLAN, limits=Limits(max_ms=0.5)))
    assert not workers.spans_s


@pytest.mark.parametrize(
    ("module", "foreign"),
    [
        ("host.search.loop", "tensorflow serial"),
        ("codegen.export", "tensorflow serial host"),
        ("host.measuring.session", "tensorflow"),
    ],
)
def test_parts_know_nothing_of_each_other(module, foreign):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, check=True).stdout
    assert not set(loaded.split()) & set(foreign.split())
