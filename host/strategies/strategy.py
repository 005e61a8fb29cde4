"""Ask and tell: which genome is next, from whose weights, and for how many steps."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from random import Random

from host.records.candidate import Candidate
from host.records.genome import Genome
from host.selection.standings import Standings
from host.strategies.plan import Plan

ATTEMPTS = 250
MAX_BUDGET_SHARE = 0.06  # so that a search on heavy data still tries several


@dataclass(frozen=True, kw_only=True)
class Effort:
    """The training that a strategy wants for a candidate."""

    stages: tuple[int, ...]  # steps
    donor: int | None = None  # the candidate whose weights it starts from
    copies: int = 0  # varied ones of the recordings
    budget_share: float | None = None  # the most of the run's time that its steps may take
    remaining_share: float | None = None  # of the time that is left. Without it, it ends when the finalists are due


class Strategy(ABC):
    """A resumed run rebuilds its state, by `start` and `tell` for every stored candidate."""

    def __init__(self, plan: Plan, standings: Standings) -> None:
        self.plan = plan
        self.standings = standings

    @abstractmethod
    def ask(self, candidate_id: int) -> Candidate | None:
        """None if it has no more."""

    @abstractmethod
    def start(self, candidate: Candidate) -> Effort:
        """One of its candidates sets out."""

    def tell(self, candidate: Candidate) -> None:  # noqa: B027 - the standings are enough for most
        """One of its candidates is decided, and is in the standings."""

    def favourites(self) -> list[Candidate]:
        """Those that most deserve the finalists' training, the best first."""
        return self.standings.fittest

    def needs_all_results(self, candidate_id: int) -> bool:
        """Whether every earlier candidate must be decided before this one is asked for."""
        return False


@dataclass(frozen=True, kw_only=True)
class Birth:
    genome: Genome
    parents: tuple[Candidate, ...] = ()  # it inherits the weights of the first


class Breeder(Strategy):
    """A strategy that tries no genome twice, and trains all alike."""

    def __init__(self, plan: Plan, standings: Standings) -> None:
        super().__init__(plan, standings)
        self.tried: set[Genome] = set()

    @abstractmethod
    def breed(self, candidate_id: int, random: Random) -> Birth: ...

    def generation(self, candidate_id: int, birth: Birth) -> int:
        return max((parent.generation + 1 for parent in birth.parents), default=0)

    def random_birth(self, candidate_id: int, random: Random) -> Birth:
        return Birth(genome=self.plan.pool.random_genome(random))

    def ask(self, candidate_id: int) -> Candidate | None:
        if candidate_id < len(self.plan.founders):
            return Candidate(id=candidate_id, genome=self.plan.founders[candidate_id].genome)
        random = Random(f"{self.plan.seed}/{candidate_id}")
        for bear in (self.breed, self.random_birth):
            for _ in range(ATTEMPTS):
                birth = bear(candidate_id, random)
                if birth.genome not in self.tried:
                    parents = tuple(parent.id for parent in birth.parents)
                    generation = self.generation(candidate_id, birth)
                    return Candidate(id=candidate_id, genome=birth.genome, parents=parents, generation=generation)
        return None

    def start(self, candidate: Candidate) -> Effort:
        self.tried.add(candidate.genome)
        recipe, lengths = self.plan.recipe, self.plan.lengths
        donor = first_parent(candidate, self.plan)
        if recipe.schedule == "paper":
            epochs = math.ceil(lengths.usual_steps / lengths.epoch_steps)
            return Effort(stages=(lengths.epoch_steps,) * epochs, donor=donor)
        return Effort(
            stages=(lengths.usual_steps,), donor=donor, copies=lengths.usual_copies, budget_share=MAX_BUDGET_SHARE
        )


def first_parent(candidate: Candidate, plan: Plan) -> int | None:
    """A founder from an earlier result is its own donor, and its long training is worth passing on."""
    if candidate.id < len(plan.founders):
        return candidate.id
    inherits = plan.recipe.inherit_weights or plan.founders
    return candidate.parents[0] if candidate.parents and inherits else None
