"""The order in which results count, and how many candidates may be underway."""

from collections.abc import Callable
from typing import Protocol

from host.search.pipeline import Passage
from host.strategies.plan import Plan

MIN_LAG, MAX_LAG = 8, 32
FEW_WORKERS, LAG_PER_WORKER = 8, 4  # more workers need a longer lag, or they wait for the slowest
LEAST_GENERATIONS = 8

Absorb = Callable[[Passage], bool]  # whether its result has counted


class Order(Protocol):
    def room(self, proposed: int) -> int:
        """How many may still be underway when the next is proposed."""

    def release(self, underway: list[Passage], room: int, absorb: Absorb) -> list[Passage]:
        """Offers results to `absorb`, and returns what is still underway."""


class ArrivalOrder:
    """A search against the clock waits for nothing."""

    def __init__(self, workers: int, boards: int) -> None:
        self._room = workers + workers // 4 + boards

    def room(self, proposed: int) -> int:
        return self._room

    def release(self, underway: list[Passage], room: int, absorb: Absorb) -> list[Passage]:
        return [passage for passage in underway if not absorb(passage)]


class ProposalOrder:
    """Results count in the order of their proposals and a fixed number of proposals later, so a search repeats."""

    def __init__(self, workers: int, candidates: int) -> None:
        # Breeding comes before busy workers: a child can only descend from what was proposed a whole lag earlier.
        self._least_lag = MIN_LAG
        if workers > FEW_WORKERS:
            self._least_lag = max(MIN_LAG, min(LAG_PER_WORKER * workers, candidates // LEAST_GENERATIONS))

    def room(self, proposed: int) -> int:
        return max(self._least_lag, min(proposed // LEAST_GENERATIONS, MAX_LAG))

    def release(self, underway: list[Passage], room: int, absorb: Absorb) -> list[Passage]:
        released = 0
        while len(underway) - released > room and absorb(underway[released]):
            released += 1
        return underway[released:]


def order_for(plan: Plan, workers: int, boards: int) -> Order:
    if plan.is_repeatable:
        return ProposalOrder(workers, plan.max_candidates or 0)
    return ArrivalOrder(workers, boards)
