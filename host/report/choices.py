"""The models that the page lets a user choose from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from host.records.candidate import Candidate, State
from host.report.summary import ResultModel, Summary

MAX_ROWS, MAX_OTHER_POINTS, FEW_POINTS = 60, 240, 20
RECOMMENDED, FRONT, OTHER = "recommended", "Pareto front", "other"


@dataclass(frozen=True, kw_only=True)
class Choice:
    model: ResultModel
    role: str
    tags: list[str]
    training: str
    is_listed: bool  # in the table, and with its layers


def evenly[Item](items: Sequence[Item], most: int) -> list[Item]:
    return list(items[:: 1 + max(0, len(items) - 1) // most])


def leaders(summary: Summary) -> dict[str, ResultModel]:
    front = summary.front
    found = {
        "Most accurate": max(front, key=lambda model: model.score.quality),
        "Fastest": min(front, key=lambda model: model.cost.charged_ms),
    }
    if front[0].cost.energy_mj is not None:
        found["Least energy"] = min(front, key=lambda model: model.cost.charged_mj or 0)
    found["Smallest"] = min(front, key=lambda model: summary.fitness.memory_bytes(model.cost))
    return found


def roles(summary: Summary) -> dict[int, str]:
    """By candidate."""
    assert summary.best
    front = {model.candidate.id: FRONT for model in summary.front}
    return defaultdict(lambda: OTHER, front | {summary.best.candidate.id: RECOMMENDED})


def choices(summary: Summary, trained: Sequence[ResultModel]) -> list[Choice]:
    """The recommended model, and then the fittest first. A large run is thinned out."""
    role_of, tags = roles(summary), defaultdict(list)
    for model in trained:
        if model.candidate.is_finalist:
            tags[model.candidate.id].append("finalist")
    for title, model in leaders(summary).items() if len(summary.front) > 1 else ():
        tags[model.candidate.id].append(title.lower())
    ranked = sorted(trained, key=lambda model: (role_of[model.candidate.id] != RECOMMENDED, model.candidate.rank))
    worthy = [model for model in ranked if role_of[model.candidate.id] != OTHER or tags[model.candidate.id]]
    tagged = [model for model in worthy if tags[model.candidate.id]]
    listed = {model.candidate.id for model in (*evenly(worthy, MAX_ROWS), *tagged[:MAX_ROWS])}
    # The weakest would squeeze all that matter into the top of the plot.
    qualities = [model.score.quality for model in ranked]
    floor = median(qualities) if len(ranked) > FEW_POINTS else min(qualities)
    floor = min(floor, *(model.score.quality for model in worthy))
    others = [model for model in ranked if model.candidate.id not in listed and model.score.quality >= floor]
    shown = listed | {model.candidate.id for model in evenly(others, MAX_OTHER_POINTS)}
    examples = summary.facts.data.examples.get("train") if summary.facts.data else None
    return [
        Choice(
            model=model,
            role=role_of[model.candidate.id],
            tags=tags[model.candidate.id],
            training=_training_words(model.candidate, summary.facts.training, examples),
            is_listed=model.candidate.id in listed,
        )
        for model in ranked
        if model.candidate.id in shown
    ]


def _training_words(candidate: Candidate, training: Mapping[str, Any], examples: int | None) -> str:
    assert candidate.cost
    words = "At length, as a finalist" if candidate.is_finalist else "Briefly"
    if candidate.steps:  # format 1 did not keep them
        words = f"{candidate.steps:,} steps{', as a finalist' * candidate.is_finalist}"
        batch = training.get("batch")
        if examples and isinstance(batch, int) and not candidate.cost.calls_per_s:
            words += f"; about {candidate.steps * batch / examples:,.0f} passes over the training examples"
    if candidate.parents and (candidate.is_finalist or training.get("inherit_weights")):
        words += f". It started from the weights of candidate {candidate.parents[0]}"
    if candidate.reason and candidate.state in (State.TRAINED, State.CONFIRMED):
        words += f". {candidate.reason.capitalize()}"
    return f"{words}."
