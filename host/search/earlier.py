"""An earlier run or model, from which a search starts."""

import hashlib
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from codegen.graph import Graph, ModelError
from codegen.tflite_reader import parse_graph, read_model_file
from host.data.catalogue import Catalogue
from host.data.dataset import Dataset
from host.data.seen import has_learnt_from, joined, unseen_tests
from host.measuring.model_errors import about_model
from host.places.place import Meter
from host.records.errors import InputError
from host.records.genome import genome_from_json
from host.records.job import Inheritance
from host.records.run import STORE_NAME, Comparison, Identity
from host.report.summary import summarise
from host.space.blocks import BLOCKS
from host.store.run_store import RunStore
from host.strategies.plan import Plan
from host.tasks import TASKS
from host.training.inheritance import weights_in, with_outputs

MAX_FOUNDERS = 4
FLATTERS = "so if it was trained on any of this one, the test figures flatter"


@dataclass(frozen=True, kw_only=True)
class Earlier:
    path: Path
    model: bytes  # a run's recommended one
    graph: Graph
    founders: list[Inheritance]  # that model's comes first. One from a lone file has no weights yet
    identity: Identity | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model).hexdigest()[:16]


def read_earlier(path: Path) -> Earlier:
    """A model that still lies in its run has its exact weights there."""
    if path.is_dir():
        with closing(RunStore(path)) as store:
            summary = summarise(store)
            if not summary.models:
                raise InputError(f"{path} has no finished model to start from")
            return _from_store(path, store, [model.candidate.id for model in summary.models])
    with about_model(path):
        model = read_model_file(path)
        graph = parse_graph(model)
    if (path.parent / STORE_NAME).exists():
        with closing(RunStore(path.parent)) as store:
            if (candidate_id := store.holder_of(model)) is not None:
                return _from_store(path, store, [candidate_id])
    if graph.metadata.genome is None:
        cause = "name the folder of its run instead" if graph.metadata.data_kind else "only evoboard's own models do"
        raise InputError(f"{path} does not hold its architecture; {cause}")
    try:
        genome = genome_from_json(graph.metadata.genome)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path} is damaged: its architecture cannot be read") from error
    founder = Inheritance(genome=genome, weights=b"", is_folded=True)
    return Earlier(path=path, model=model, graph=graph, founders=[founder])


def _from_store(path: Path, store: RunStore, candidate_ids: list[int]) -> Earlier:
    by_genome: dict[object, Inheritance] = {}
    for candidate_id in candidate_ids:
        genome = store.candidate(candidate_id).genome
        if len(by_genome) < MAX_FOUNDERS and genome not in by_genome and (weights := store.weights(candidate_id)):
            by_genome[genome] = Inheritance(genome=genome, weights=weights)
    model = store.model(candidate_ids[0])
    founders = list(by_genome.values())
    return Earlier(path=path, model=model, graph=parse_graph(model), founders=founders, identity=store.facts.identity)


def with_founders(plan: Plan, earlier: Earlier, dataset: Dataset) -> Plan:
    """The space grows to hold them. Each class keeps the weights of its name."""
    task, metadata = TASKS[dataset.task], earlier.graph.metadata
    pool = plan.pool.including(founder.genome for founder in earlier.founders)
    try:
        task.require_suitable(pool, dataset)
        own = plan.pool.model_copy(update={"genes": {}}).including(founder.genome for founder in earlier.founders)
        own.check_genes({**task.front_ends(dataset), **BLOCKS})
    except (InputError, ValueError) as error:
        raise InputError(f"{earlier.path} does not suit this search: {error}") from error
    known = (metadata.labels or []) if metadata.task == dataset.task else []
    sources = [known.index(label) if label in known else None for label in dataset.labels]
    founders = []
    for founder in earlier.founders:
        if founder.is_folded:
            founder = replace(founder, weights=weights_in(earlier.graph, task.network(founder.genome, dataset)))
        founders.append(with_outputs(founder, sources))
    return replace(plan, pool=pool, founders=tuple(founders))


def with_earlier_learning(dataset: Dataset, earlier: Earlier) -> Dataset:
    """What the old weights have seen, the new ones have too."""
    seen = earlier.graph.metadata.seen
    return replace(dataset, seen=joined(dataset.seen, seen)) if dataset.seen and seen else dataset


def doubts_about(earlier: Earlier, found: Catalogue, dataset: Dataset) -> list[str]:
    """The old weights may know the new test part."""
    metadata = earlier.graph.metadata
    if dataset.fold_counts:  # the folds start afresh
        return []
    if metadata.seen is None:
        return [] if "test" in found.given_parts else [f"{earlier.path} had another split, {FLATTERS}"]
    try:
        if not has_learnt_from(metadata.seen, found) or not unseen_tests(metadata.seen, found)[1]:
            return []
    except InputError:
        pass
    return [f"{earlier.path} had other recordings in its test part, {FLATTERS}"]


def comparison_with(earlier: Earlier, dataset: Dataset, meter: Meter) -> Comparison | None:
    """The old model on the new test part, if it can take that."""
    task, metadata = TASKS[dataset.task], earlier.graph.metadata
    if dataset.fold_counts or metadata.task != task.name or not task.can_compare(earlier.graph, dataset):
        return None
    try:
        score = task.evaluate(earlier.graph, dataset, ["test"])
    except InputError:  # it takes other columns, or another window
        return None
    try:
        return Comparison(score=score, part="test", notes=[], cost=meter.confirm(earlier.model).result())
    except ModelError as error:
        return Comparison(score=score, part="test", notes=[], problem=str(error))
