"""A run's own time, and how its budget is shared out."""

import time
from dataclasses import replace

from host.records.run import RunFacts, Schedule
from host.strategies.plan import Plan

GRACE_SHARE = 0.03  # of the time, for candidates that are still training when the finalists are due
SPARE_SHARE = 0.05  # of the time; less is not worth another round
FINALISTS_MARGIN = 1.5


class Clock:
    """It goes on from sitting to sitting."""

    def __init__(self, plan: Plan, facts: RunFacts, workers: int, started_s: float) -> None:
        """`started_s`, by time.monotonic(), is when this sitting began to count."""
        earlier_s = facts.elapsed_s or 0.0
        self._origin_s = started_s - earlier_s
        self._closing_s = plan.lengths.closing_s
        self._finalist_share = plan.evolution.finalist_share if plan.finalists(workers) else None
        is_extended = (plan.budget_s or 0) > (facts.schedule.budget_s or 0)
        self.schedule = replace(facts.schedule, budget_s=plan.budget_s)
        if is_extended:
            self.schedule = Schedule(budget_s=plan.budget_s, extended_at_s=earlier_s)

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._origin_s

    @property
    def left_s(self) -> float | None:
        budget_s = self.schedule.budget_s
        return None if budget_s is None else max(0.0, budget_s - self.elapsed_s)

    def discount(self, seconds: float) -> None:
        self._origin_s += seconds

    def allows_searching(self) -> bool:
        budget_s = self.schedule.budget_s
        return budget_s is None or self.elapsed_s < self._search_end_s(budget_s)

    def allows_finalists(self) -> bool:
        return self.left_s is None or self.left_s > 2 * self._closing_s

    def allows_another_round(self) -> bool:
        """On small data, finalists are done long before their time."""
        return self.left_s is not None and self.left_s > 2 * self._closing_s + SPARE_SHARE * self.elapsed_s

    def begin_round(self, finalists_s: float) -> None:
        self.schedule = replace(self.schedule, extended_at_s=self.elapsed_s, finalists_s=finalists_s)

    def deadline_s(self, remaining_share: float | None) -> float | None:
        """After that share of the time that is left, or else when the finalists are due."""
        budget_s, now_s = self.schedule.budget_s, self.elapsed_s
        if budget_s is None:
            return None
        end_s = budget_s - self._closing_s
        if remaining_share is None:
            return min(self._search_end_s(budget_s) + GRACE_SHARE * budget_s, end_s)
        return now_s + remaining_share * (end_s - now_s)

    def _search_end_s(self, budget_s: float) -> float:
        """Time that was added to a run is shared out between search and finalists again."""
        if self._finalist_share is None:
            return budget_s - self._closing_s
        kept_s = self._finalist_share * (budget_s - self.schedule.extended_at_s)
        if self.schedule.finalists_s is not None:
            kept_s = min(kept_s, 2 * self._closing_s + FINALISTS_MARGIN * self.schedule.finalists_s)
        return budget_s - kept_s
