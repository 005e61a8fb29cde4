"""From what the user named as DATA to a dataset for its task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codegen.metadata import Reading
from host.data.catalogue import Catalogue, with_chance_repeats
from host.data.dataset import PARTS, Dataset
from host.data.loading import Data, open_source
from host.data.options import DataOptions
from host.kinds import KINDS
from host.kinds.audio.front_ends import LEAST_DEVICE_RATE_HZ
from host.kinds.logs import with_column_answers
from host.records.errors import InputError
from host.tasks import choose_task
from host.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Material:
    """Data that has been listed, and not yet decoded."""

    task: Task
    found: Catalogue
    options: DataOptions

    @property
    def device_rate_hz(self) -> int | None:
        """A detector's recordings are decoded at its rate, which is then part of their form."""
        return None if self.options.detect else self.options.sample_rate

    @property
    def example_in_words(self) -> str:
        words = self.task.describe(self.task.form(self.found, self.options))
        return f"{words} at {self.device_rate_hz:,} Hz" if self.device_rate_hz else words

    def decode(self, folder: Path, parts: Sequence[str] = PARTS) -> Dataset:
        options = self.options
        reading = Reading(label=options.label, target=options.target, group_pattern=options.group_pattern)
        dataset = replace(self.task.decode(self.found, options, folder, parts), reading=reading)
        dataset = replace(dataset, device_rate_hz=self.device_rate_hz)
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
    material = Material(task=task, found=found, options=options)
    if material.device_rate_hz and not found.reader.form.sample_rate:
        raise InputError(f"--sample-rate is for sound and for detectors, and this is {found.reader.form.kind} data")
    if material.device_rate_hz and material.device_rate_hz < LEAST_DEVICE_RATE_HZ:
        raise InputError(f"--sample-rate is in hertz, and sound needs at least {LEAST_DEVICE_RATE_HZ:,}")
    return material
