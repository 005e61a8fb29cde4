"""The model that a run recommends."""

from collections.abc import Sequence

from host.records.candidate import Candidate
from host.records.objective import Fitness


def recommend(confirmed: Sequence[Candidate], fitness: Fitness) -> Candidate:
    """The top score of many is partly luck, so a finalist, which trained far longer, wins within that noise.

    One that its long training made worse has learnt the examples by heart, and does not.
    """
    merits = {candidate.id: candidate.merit for candidate in confirmed if candidate.merit is not None}
    top = min(confirmed, key=lambda candidate: candidate.rank)
    assert top.score and top.fitness is not None
    least_fitness = top.fitness - fitness.accuracy_weight * (top.score.quality - top.score.least_quality)
    finalists = [
        candidate
        for candidate in confirmed
        if candidate.is_finalist and candidate.fitness is not None and candidate.fitness >= least_fitness
        if all(merits[candidate.id] >= merits[parent] for parent in candidate.parents if parent in merits)
    ]
    return min(finalists, key=lambda finalist: finalist.breeding_rank, default=top)
