"""The Pareto front of quality, time, energy and memory."""

from collections.abc import Sequence

import moocore
import numpy as np

from host.records.candidate import Candidate
from host.records.objective import Fitness


def _objectives(candidates: Sequence[Candidate], fitness: Fitness) -> np.ndarray:
    """What is lacking in quality, and each cost as a share of its scale."""
    rows = []
    for candidate in candidates:
        assert candidate.cost and candidate.score
        rows.append((1 - candidate.score.quality, *fitness.cost_shares(candidate.cost)))
    return np.array(rows)


def pareto_front(candidates: Sequence[Candidate], fitness: Fitness) -> list[Candidate]:
    """The fittest first."""
    if not candidates:
        return []
    ranked = sorted(candidates, key=lambda candidate: candidate.rank)
    kept = moocore.is_nondominated(_objectives(ranked, fitness))
    return [candidate for candidate, is_kept in zip(ranked, kept, strict=True) if is_kept]


def hypervolume(front: Sequence[Candidate], fitness: Fitness) -> float:
    if not front:
        return 0.0
    return float(moocore.hypervolume(_objectives(front, fitness), ref=np.ones(4)))
