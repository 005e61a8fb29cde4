"""Scores the winner on the test part, or on small data by cross-validation."""

import math
from dataclasses import replace

from codegen.tflite_reader import parse_graph
from host.data.dataset import Dataset
from host.places.place import Workers
from host.records.candidate import Candidate
from host.records.errors import InputError
from host.records.job import Failed, TrainingJob
from host.records.score import Score
from host.strategies.plan import Plan
from host.tasks import TASKS
from host.tasks.task import FOLDS

MAX_FOLD_STEPS = 2000
FOLD_TIME_SHARE = 0.03  # of the run's, for the steps of each
FOLD_OVERHEAD_S = 1.5


def with_time_for_folds(plan: Plan, dataset: Dataset, workers: int) -> Plan:
    turns = math.ceil(len(dataset.fold_counts) / workers)
    closing_s = plan.lengths.closing_s + turns * (FOLD_OVERHEAD_S + FOLD_TIME_SHARE * (plan.budget_s or 0))
    return replace(plan, lengths=replace(plan.lengths, closing_s=closing_s))


def final_score(winner: Candidate, model: bytes, dataset: Dataset, plan: Plan, workers: Workers) -> Score:
    task = TASKS[dataset.task]
    if not dataset.fold_counts:
        return task.evaluate(parse_graph(model), dataset, ["test"])
    # From random weights, as the winner's know most of every fold. One stage, so that no fold picks its own best.
    job = TrainingJob(
        candidate_id=winner.id,
        genome=winner.genome,
        stages=(min(winner.steps or MAX_FOLD_STEPS, MAX_FOLD_STEPS),),
        seed=plan.seed,
        recipe=plan.recipe,
        copies=plan.lengths.long_copies,
        max_duration_s=plan.budget_s and FOLD_TIME_SHARE * plan.budget_s,
    )
    graphs = []
    for future in [workers.train(replace(job, fold=fold)) for fold in range(len(dataset.fold_counts))]:
        result = future.result()
        if isinstance(result, Failed):
            raise InputError(f"the cross-validation failed: {result.reason}. The same command tries it again")
        graphs.append(parse_graph(result.model))
    score = task.evaluate_folds(graphs, dataset)
    return replace(score, figures=score.figures | {FOLDS: len(graphs)})
