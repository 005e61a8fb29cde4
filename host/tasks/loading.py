"""From what the user named as DATA to a dataset for its task."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from host.data.catalogue import Catalogue, with_chance_repeats
from host.data.dataset import PARTS, Dataset
from host.data.loading import Data, open_source
from host.data.options import DataOptions
from host.kinds import KINDS
from host.kinds.logs import with_column_answers
from host.tasks import choose_task
from host.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Material:
    """Data that has been listed, and not yet decoded."""

    task: Task
    found: Catalogue
    options: DataOptions

    def decode(self, folder: Path, parts: Sequence[str] = PARTS) -> Dataset:
        dataset = self.task.decode(self.found, self.options, folder, parts)
        if not dataset.counts.get("train"):
            return dataset
        return KINDS[dataset.form.kind].complete(dataset, self.found)


def list_material(data: Data, options: DataOptions, scratch: Path) -> Material:
    """An archive is unpacked into `scratch`."""
    source = with_column_answers(open_source(data, KINDS, options, scratch), options)
    task = choose_task(source, options)
    found = task.catalogue(source, options)
    if found.reader.repeats_by_chance:
        found = with_chance_repeats(found)
    return Material(task=task, found=found, options=options)
