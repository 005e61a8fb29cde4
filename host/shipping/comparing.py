"""Scores and measures a user's own model as a run's were, and shows it in that run's report."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from codegen.graph import ModelError
from codegen.tflite_reader import parse_graph, read_model_file
from host.board.choice import BoardChoice
from host.data.loading import Data
from host.places.station import Station
from host.records.errors import InputError
from host.records.measurement import Measurement
from host.records.run import Comparison
from host.report.files import write_results
from host.report.summary import summarise
from host.shipping.evaluating import Evaluation, evaluate_file
from host.shipping.foreign import Hints
from host.store.run_folder import locked_run


def evaluate_or_compare(
    model: Path,
    data: Data,
    part: str | None,
    *,
    hints: Hints,
    run: Path | None,
    board: BoardChoice | None,
    **reading: Any,
) -> Evaluation:
    """`reading` has the further options of `evaluate_file`."""
    if run is None:
        return evaluate_file(model, data, part, hints=hints, **reading)
    if part not in (None, "test"):
        raise InputError("--compare scores the run's test part; leave out --part")
    with locked_run(run, changes_store=True) as store:
        best = summarise(store).best
        if not best:
            raise InputError(f"{run} has no finished model to compare with")
        rival = parse_graph(store.model(best.candidate.id))
        if rival.metadata.has_earlier_split:
            raise InputError(
                f"{run} is from an evoboard that split data differently, so its test part cannot be made again. "
                "Make a new run of it with `evoboard retrain`, and compare with that"
            )
        is_cross_validated = rival.metadata.seen and rival.metadata.seen.has_no_test  # its score is then of all
        result = evaluate_file(
            model, data, "all" if is_cross_validated else "test", hints=replace(hints, rival=rival), **reading
        )
        if result.task is not best.task:
            raise InputError(f"the task of {model} is {result.task.name}, and that of {run} is {best.task.name}")
        if result.fingerprint != rival.metadata.data_fingerprint:
            raise InputError(
                f"{model} cannot be given the test part of {run}. That takes the recordings that the run was searched "
                "on, read with the same options, and a model of the same classes"
                + (f": {', '.join(rival.metadata.labels)}" if rival.metadata.labels else "")
            )
        scored = Comparison(score=result.score, part=result.part, notes=[*result.assumptions, *result.notes])
        comparison = _measured(scored, model, best.cost, board)
        store.remember(compared=store.facts.compared | {str(model): comparison})
        write_results(store)
    return result


def _measured(comparison: Comparison, model: Path, like: Measurement, board: BoardChoice | None) -> Comparison:
    """A run on silicon is not compared with figures from the virtual board, unless the user asks for that."""
    choice = board or BoardChoice("renode" if like.counts_instructions else "virtual" if like.simulated else "auto")
    with closing(Station(choice, like.engine)) as station:
        try:
            cost = replace(station.measure(read_model_file(model), thorough=True), trace=None)
        except ModelError as error:
            return replace(comparison, problem=str(error))
    if cost.simulated and not like.simulated and not board:
        return replace(comparison, problem="the run was measured on a board, and none is attached")
    return replace(comparison, cost=cost)
