"""What a run has found, as a record and as `summary.json`."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from host.records.candidate import Candidate, State
from host.records.genome import genome_to_json
from host.records.measurement import Measurement
from host.records.objective import Fitness
from host.records.run import RunFacts
from host.records.score import Score
from host.selection.front import hypervolume, pareto_front
from host.selection.winner import recommend
from host.store.run_store import RunStore
from host.tasks import task_named
from host.tasks.task import Task

SUMMARY_VERSION = 1
BEST_NAME = "best.tflite"


@dataclass(frozen=True, kw_only=True)
class ResultModel:
    """A trained candidate, with its file."""

    task: Task
    candidate: Candidate
    cost: Measurement
    score: Score
    file: str
    test: Score | None = None

    @property
    def headline(self) -> float:
        return self.score.figures[self.task.headline]

    def as_json(self) -> dict[str, Any]:
        values = {
            "id": self.candidate.id,
            "file": self.file,
            "genome": json.loads(genome_to_json(self.candidate.genome)),
            "is_finalist": self.candidate.is_finalist,
            "fitness": self.candidate.fitness,
            **{f"validation_{name}": value for name, value in self.score.figures.items()},
            **self.cost.as_json(),
            **self.task.model_figures(self.score.figures, self.test.figures if self.test else None),
        }
        if self.file == BEST_NAME:
            for name in self.task.test_figures:
                values[f"test_{name}"] = self.test.figures[name] if self.test else None
        return values


@dataclass(frozen=True, kw_only=True)
class Summary:
    folder: Path
    facts: RunFacts
    fitness: Fitness
    candidates: list[Candidate]
    best: ResultModel | None
    front: list[ResultModel]

    @property
    def states(self) -> Counter[str]:
        return Counter(candidate.state.value for candidate in self.candidates if candidate.is_decided)

    @property
    def models(self) -> list[ResultModel]:
        """The recommended model, and then the rest of the front."""
        if self.best is None:
            return []
        return [self.best, *(model for model in self.front if model.candidate.id != self.best.candidate.id)]

    @cached_property
    def trained(self) -> list[ResultModel]:
        """Every candidate that can be shipped. Those beyond `models` have a file only once `pick` has written it."""
        if self.best is None:
            return []
        written = {model.candidate.id: model for model in self.models}
        return [
            written.get(each.id)
            or ResultModel(
                task=self.best.task,
                candidate=each,
                cost=each.cost,
                score=each.score,
                file=f"picked_{each.id:05}.tflite",
            )
            for each in self.candidates
            if each.cost and each.score and each.fitness is not None
        ]

    def as_json(self) -> dict[str, Any]:
        facts = self.facts
        return {
            "version": SUMMARY_VERSION,
            "search": facts.identity.as_json() | {"training": facts.training} if facts.identity else None,
            "data": asdict(facts.data) if facts.data else None,
            "elapsed_s": facts.elapsed_s,
            "ending": facts.ending,
            "candidates": self.states.total(),
            "states": dict(self.states),
            "best": self.best.as_json() if self.best else None,
            "pareto_front": [model.as_json() for model in self.front],
            "hypervolume": hypervolume([model.candidate for model in self.front], self.fitness),
            "boards": {name: cost.as_json() for name, cost in facts.boards.items()},
            "remeasured": {
                name: [result.as_json() for result in results] for name, results in facts.remeasured.items()
            },
            "compared": {name: other.score.figures | other.as_json() for name, other in facts.compared.items()},
        }


def summarise(store: RunStore) -> Summary:
    facts, candidates = store.facts, store.candidates()
    fitness = facts.identity.fitness if facts.identity else Fitness()
    confirmed = [candidate for candidate in candidates if candidate.state is State.CONFIRMED]
    if not confirmed:
        return Summary(folder=store.folder, facts=facts, fitness=fitness, candidates=candidates, best=None, front=[])
    store.require(facts.identity and all(candidate.cost and candidate.score for candidate in confirmed))
    assert facts.identity
    task = task_named(facts.identity.task)

    def result(candidate: Candidate, file: str, test: Score | None = None) -> ResultModel:
        assert candidate.cost and candidate.score
        return ResultModel(
            task=task, candidate=candidate, cost=candidate.cost, score=candidate.score, file=file, test=test
        )

    winner = recommend(confirmed, fitness)
    test = facts.test.score if facts.test and facts.test.candidate == winner.id else None
    front = [result(member, f"candidate_{member.id:05}.tflite") for member in pareto_front(confirmed, fitness)]
    best = result(winner, BEST_NAME, test)
    return Summary(folder=store.folder, facts=facts, fitness=fitness, candidates=candidates, best=best, front=front)
