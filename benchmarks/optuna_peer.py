"""Optuna's TPE with Hyperband pruning, on evoboard's space, board and training code."""

import math
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend

from codegen.graph import ModelError
from host.board.choice import BoardChoice
from host.data.dataset import Dataset
from host.data.decoding import decode_dataset
from host.data.loading import catalogue
from host.data.splitting import split_catalogue
from host.measuring.untrained import untrained_model
from host.places.local import default_workers
from host.places.station import Station
from host.records.genome import Gene, Genome
from host.records.job import TrainingJob
from host.search.plan import Plan
from host.search.settings import Settings
from host.space.pool import GenePool
from host.training import worker
from host.training.schedule import MAX_STEPS, falling_rates

# Its first rung is an ordinary candidate's probe, and its last trains over twice as long as such a candidate.
RUNG_STEPS, RUNGS = MAX_STEPS // 4, (1, 3, 9)


def suggest_genome(trial: optuna.Trial, pool: GenePool) -> Genome:
    def choose_name(place: str, names: list[str]) -> str:
        names = sorted(set(names))
        return str(trial.suggest_categorical(f"{place}: {'|'.join(names)}", names))

    genes = []
    for position, name in enumerate(
        pool.chain(lambda place, n: n[trial.suggest_int(place, 0, len(n) - 1)], choose_name)
    ):
        choices = {setting: sorted(set(values)) for setting, values in pool.genes[name].items()}
        settings = {s: v[trial.suggest_int(f"{position} {name} {s}", 0, len(v) - 1)] for s, v in choices.items()}
        genes.append(Gene.of(name, **settings))
    return tuple(genes)


def _study(journal: Path, seed: int) -> optuna.Study:
    return optuna.create_study(
        study_name="peer",
        storage=optuna.storages.JournalStorage(JournalFileBackend(str(journal))),
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.HyperbandPruner(RUNGS[0], RUNGS[-1], reduction_factor=3),
        direction="maximize",
        load_if_exists=True,
    )


def _optimise(journal: Path, seed: int, plan: Plan, dataset: Dataset, started_s: float) -> list[tuple[float, float]]:
    from host.training.recipe import Training

    assert plan.budget_s
    results: list[tuple[float, float]] = []
    deadline_s = started_s + plan.budget_s

    def objective(trial: optuna.Trial) -> float:
        genome = suggest_genome(trial, plan.pool)
        try:
            cost = station.measure(untrained_model(genome, dataset), thorough=False)
        except ModelError:
            trial.set_constraint("excess", math.inf)
            return 0.0
        trial.set_constraint("excess", plan.limits.used_share(cost) - 1)
        if plan.limits.violation(cost):
            return 0.0
        training = Training(TrainingJob(trial.number, genome, seed, plan.recipe), dataset)
        for done, rung in zip((0, *RUNGS), RUNGS, strict=False):
            score = plan.fitness.of(training.advance(falling_rates((rung - done) * RUNG_STEPS, deadline_s)), cost)
            trial.report(score, rung)
            if is_pruned := rung < RUNGS[-1] and (trial.should_prune() or time.time() > deadline_s):
                break
        results.append((time.time() - started_s, plan.fitness.of(training.result().validation_accuracy, cost)))
        if is_pruned:
            raise optuna.TrialPruned
        return score

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with closing(Station(BoardChoice("virtual"), "compiled")) as station:
        _study(journal, seed).optimize(objective, timeout=deadline_s - time.time())
    return results


def optuna_results(data: Path, settings: Settings) -> list[tuple[float, float]]:
    """The time and fitness of every trial that was trained, pruned or not."""
    started_s, workers = time.time(), default_workers()
    os.environ.update(worker.ENVIRONMENT)
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool,
    ):
        folder = Path(name)
        found, _ = catalogue(data, settings.data_options, folder)
        dataset = decode_dataset(found, split_catalogue(found), folder)
        shared = settings.plan(dataset, default_minutes=15), dataset, started_s
        jobs = [pool.submit(_optimise, folder / "journal", 100 * settings.seed + i, *shared) for i in range(workers)]
        return [result for job in jobs for result in job.result()]
