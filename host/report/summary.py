"""A run as plain data, which is `summary.json`."""

import json
from collections import Counter
from typing import Any

from host.measuring.accuracy import wilson_interval
from host.records.candidate import Candidate, State
from host.records.genome import genome_to_json
from host.records.objective import Fitness
from host.store.run_store import RunStore
from host.strategies.population import hypervolume, pareto_front

SUMMARY_VERSION = 1


def run_fitness(store: RunStore) -> Fitness:
    return Fitness.model_validate((store.fact("identity") or {}).get("fitness", {}))


def summarise(store: RunStore) -> dict[str, Any]:
    data, test, fitness = store.fact("data"), store.fact("test"), run_fitness(store)
    states = Counter(
        {state: count for state, count in store.states().items() if state not in (State.PROPOSED, State.TRAINING)}
    )
    confirmed = store.candidates(State.CONFIRMED)
    front, models, best = pareto_front(confirmed, fitness), [], None
    if confirmed:
        examples = data["examples"]["validation"]
        models = [describe(candidate, examples) for candidate in front]
        chosen = recommend(confirmed, examples, fitness.accuracy_weight)
        tested = test if test and test["candidate"] == chosen.id else {}
        best = describe(chosen, examples) | {
            "file": "best.tflite",
            "test_accuracy": tested.get("accuracy"),
            "test_confidence_interval": tested.get("confidence_interval"),
            "test_confusion_matrix": tested.get("confusion_matrix"),
        }
    return {
        "version": SUMMARY_VERSION,
        "search": store.fact("identity"),
        "data": data,
        "elapsed_s": store.fact("elapsed_s"),
        "candidates": states.total(),
        "states": states,
        "best": best,
        "pareto_front": models,
        "hypervolume": hypervolume(front, fitness),
        "boards": store.fact("boards") or {},
        "remeasured": store.fact("remeasured") or {},
    }


def result_models(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """The recommended model, and then the rest of the front."""
    best = summary["best"]
    return [best, *(model for model in summary["pareto_front"] if model["id"] != best["id"])] if best else []


def recommend(confirmed: list[Candidate], validation_examples: int, accuracy_weight: float) -> Candidate:
    """The top score of many is partly luck, so a finalist, which trained far longer, wins within that noise."""
    ranked = sorted(confirmed, key=lambda candidate: candidate.rank)
    accuracy, fitness = ranked[0].validation_accuracy, ranked[0].fitness
    assert accuracy is not None and fitness is not None
    least_fitness = fitness - accuracy_weight * (accuracy - wilson_interval(accuracy, validation_examples)[0])
    finalists = [c for c in ranked if c.is_finalist and c.fitness is not None and c.fitness >= least_fitness]
    return min(finalists, key=lambda finalist: finalist.breeding_rank, default=ranked[0])


def describe(candidate: Candidate, validation_examples: int) -> dict[str, Any]:
    assert candidate.cost is not None and candidate.validation_accuracy is not None
    return {
        "id": candidate.id,
        "file": f"candidate_{candidate.id:05}.tflite",
        "genome": json.loads(genome_to_json(candidate.genome)),
        "is_finalist": candidate.is_finalist,
        "fitness": candidate.fitness,
        "validation_accuracy": candidate.validation_accuracy,
        "validation_confidence_interval": wilson_interval(candidate.validation_accuracy, validation_examples),
        **candidate.cost.as_json(),
    }
