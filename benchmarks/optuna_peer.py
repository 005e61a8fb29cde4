"""Optuna's TPE with Hyperband pruning as a strategy, so that it has all else in common with evoboard's own."""

import math
from collections import deque
from dataclasses import dataclass

import optuna

from host.records.candidate import Candidate, State
from host.records.genome import Gene, Genome
from host.selection.standings import Standings
from host.space.pool import GenePool
from host.strategies.plan import Plan
from host.strategies.strategy import MAX_BUDGET_SHARE, Effort, Strategy

PROBE_SHARE = 0.25  # of an ordinary candidate's steps
RUNGS = (1, 3, 9)  # the steps so far, in probes


def suggest_genome(trial: optuna.Trial, pool: GenePool) -> Genome:
    def choose(place: str, values: list[int]) -> int:
        ordered = sorted(set(values))
        return ordered[trial.suggest_int(place, 0, len(ordered) - 1)]

    def choose_name(place: str, names: list[str]) -> str:
        names = sorted(set(names))
        return str(trial.suggest_categorical(f"{place}: {'|'.join(names)}", names))

    genes = []
    for position, name in enumerate(pool.chain(choose, choose_name)):
        choices = pool.genes[name]
        settings = {setting: choose(f"{position} {name} {setting}", choices[setting]) for setting in choices}
        genes.append(Gene.of(name, **settings))
    return tuple(genes)


@dataclass(frozen=True)
class _Turn:
    trial: optuna.Trial
    rung: int  # an index into RUNGS


class OptunaPeer(Strategy):
    """A trial that is not pruned goes on as a child with the same genome. Its runs cannot be resumed."""

    def __init__(self, plan: Plan, standings: Standings) -> None:
        super().__init__(plan, standings)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(
            study_name="peer",
            sampler=optuna.samplers.TPESampler(seed=plan.seed),
            pruner=optuna.pruners.HyperbandPruner(RUNGS[0], RUNGS[-1], reduction_factor=3),
            direction="maximize",
        )
        self._turns: dict[int, _Turn] = {}  # by candidate
        self._promoted: deque[Candidate] = deque()

    def ask(self, candidate_id: int) -> Candidate:
        if not self._promoted:
            trial = self._study.ask()
            self._turns[candidate_id] = _Turn(trial, 0)
            return Candidate(id=candidate_id, genome=suggest_genome(trial, self.plan.pool))
        parent = self._promoted.popleft()
        earlier = self._turns[parent.id]
        self._turns[candidate_id] = _Turn(earlier.trial, earlier.rung + 1)
        return Candidate(
            id=candidate_id,
            genome=parent.genome,
            parents=(parent.id,),
            generation=parent.generation + 1,
            state=State.TRAINING,
            cost=parent.cost,
        )

    def start(self, candidate: Candidate) -> Effort:
        rung, lengths = self._turns[candidate.id].rung, self.plan.lengths
        probes = RUNGS[rung] - (RUNGS[rung - 1] if rung else 0)
        return Effort(
            stages=(math.ceil(probes * PROBE_SHARE * lengths.usual_steps),),
            donor=candidate.parents[0] if candidate.parents else None,
            copies=lengths.usual_copies,
            budget_share=MAX_BUDGET_SHARE * max(1, probes * PROBE_SHARE),
        )

    def tell(self, candidate: Candidate) -> None:
        turn = self._turns[candidate.id]
        if turn.rung == 0:
            excess = self.plan.limits.used_share(candidate.cost) - 1 if candidate.cost else math.inf
            turn.trial.set_constraint("excess", excess)
        if candidate.fitness is None or candidate.merit is None:
            self._study.tell(turn.trial, 0.0)
            return
        turn.trial.report(candidate.merit, RUNGS[turn.rung])
        if turn.rung == len(RUNGS) - 1:
            self._study.tell(turn.trial, candidate.merit)
        elif turn.trial.should_prune():
            self._study.tell(turn.trial, state=optuna.trial.TrialState.PRUNED)
        else:
            self._promoted.append(candidate)
