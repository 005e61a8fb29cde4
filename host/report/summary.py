"""A run as plain data, which is `summary.json`."""

import json
from collections import Counter
from dataclasses import asdict
from typing import Any

from host.evolution.candidate import Candidate, State
from host.evolution.population import pareto_front
from host.measuring.accuracy import wilson_interval
from host.space.genome import genome_to_json
from host.store.run_store import RunStore

SUMMARY_VERSION = 1


def summarise(store: RunStore) -> dict[str, Any]:
    candidates = [candidate for candidate in store.candidates() if candidate.state is not State.TRAINING]
    data, test = store.fact("data"), store.fact("test")
    confirmed = [candidate for candidate in candidates if candidate.state is State.CONFIRMED]
    models, best = [], None
    if confirmed:
        clips = data["clips"]["validation"]
        models = [_describe(candidate, clips) for candidate in pareto_front(confirmed)]
        chosen = recommend(confirmed, clips, store.fact("identity")["fitness"]["accuracy_weight"])
        tested = test if test and test["candidate"] == chosen.id else {}
        best = _describe(chosen, clips) | {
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
        "candidates": len(candidates),
        "states": Counter(candidate.state.value for candidate in candidates),
        "best": best,
        "pareto_front": models,
    }


def recommend(confirmed: list[Candidate], validation_clips: int, accuracy_weight: float) -> Candidate:
    """The top score of many is partly luck, so a finalist, which trained far longer, wins within that noise."""
    ranked = sorted(confirmed, key=lambda candidate: candidate.rank)
    accuracy, fitness = ranked[0].validation_accuracy, ranked[0].fitness
    assert accuracy is not None and fitness is not None
    least_fitness = fitness - accuracy_weight * (accuracy - wilson_interval(accuracy, validation_clips)[0])
    return next(
        (c for c in ranked if c.is_finalist and c.fitness is not None and c.fitness >= least_fitness), ranked[0]
    )


def _describe(candidate: Candidate, validation_clips: int) -> dict[str, Any]:
    assert candidate.cost is not None and candidate.validation_accuracy is not None
    return {
        "id": candidate.id,
        "file": f"candidate_{candidate.id:05}.tflite",
        "genome": json.loads(genome_to_json(candidate.genome)),
        "is_finalist": candidate.is_finalist,
        "fitness": candidate.fitness,
        "validation_accuracy": candidate.validation_accuracy,
        "validation_confidence_interval": wilson_interval(candidate.validation_accuracy, validation_clips),
        **asdict(candidate.cost),
    }
