"""What a search would see in the data."""

import math
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from host.data.catalogue import Catalogue, Entry
from host.data.dataset import PARTS, Dataset, Form
from host.data.decoding import decode_examples, empty_dataset
from host.data.loading import Data, data_name
from host.data.options import DataOptions
from host.data.splitting import Split, folds_of, split_catalogue
from host.records.display import Listing
from host.records.errors import InputError
from host.report.examples_page import write_examples_page
from host.tasks.loading import Material, list_material
from host.tasks.task import Census

MAX_DECODED_FILES, PROBED_FILES = 1000, 300
DRAWN_EXAMPLES, MAX_DRAWN_CLASSES = 6, 100


@dataclass(frozen=True, kw_only=True)
class Inspection:
    name: str
    task: str
    form: Form
    example: str  # in words
    labels: list[str]
    counts: Census
    people: dict[str, int]  # by part
    roles: dict[str, str]  # by column
    ranges: dict[str, list[float]]  # by signal
    notes: list[str]
    problem: str | None  # why a search would be refused
    page: Path | None

    @property
    def headline(self) -> str:
        return f"{self.name}: {self.form.kind} data, to {self.task}; {self.example}"

    @property
    def listings(self) -> list[Listing]:
        parts = list(self.counts)
        rows = [[label, *(self.counts[part][label] for part in parts)] for label in self.counts[parts[0]]]
        listings = [Listing(title="Examples", headings=["", *parts], rows=rows)]
        if any(self.people.values()):
            listings.append(Listing(title="People", headings=parts, rows=[[self.people[part] for part in parts]]))
        if self.ranges:
            unused = [[name, role, "", ""] for name, role in self.roles.items() if name not in self.ranges]
            used = [[name, "signal", least, greatest] for name, (least, greatest) in self.ranges.items()]
            listings.append(Listing(title="Columns", headings=["", "Role", "Least", "Greatest"], rows=used + unused))
        return listings

    def as_json(self) -> dict[str, Any]:
        values: dict[str, Any] = {
            "kind": self.form.kind,
            "task": self.task,
            "labels": self.labels,
            "counts": self.counts,
            "people": self.people,
            "shape": list(self.form.shape),
            "sample_rate": self.form.sample_rate or self.form.row_rate_hz,
            "notes": self.notes,
            "problem": self.problem,
        }
        if self.ranges:
            values |= {"columns": list(self.ranges), "ranges": self.ranges, "roles": self.roles}
        return values | ({"page": str(self.page)} if self.page else {})


def inspect_data(data: Data, options: DataOptions, out: Path | None) -> Inspection:
    with tempfile.TemporaryDirectory(prefix="evoboard-", ignore_cleanup_errors=True) as scratch:
        material = list_material(data, options, Path(scratch))
        task, found = material.task, material.found
        split = split_catalogue(found)
        dataset, counts = _probed(material, split, Path(scratch)) or _decoded(material, Path(scratch))
        if dataset.fold_counts:
            split = folds_of(split)[0]
        notes, problem = list(dataset.notes), None
        try:
            notes += task.check(dataset, found)
            if counts == task.census(dataset):
                task.require_enough(dataset)
            else:  # only some were decoded
                task.require_counts(counts)
        except InputError as error:
            problem = str(error)
            notes.append(f"a search would be refused: {problem}")
        inspection = Inspection(
            name=data_name(data),
            task=task.name,
            form=dataset.form,
            example=task.describe(dataset.form),
            labels=found.labels,
            counts=counts,
            people={part: len({e.group for e in entries} - {None}) for part, entries in split.entries.items()},
            roles=dict(found.reader.roles),
            ranges=_ranges(found),
            notes=notes,
            problem=problem,
            page=out if out is None or out.suffix.lower() in (".html", ".htm") else out / "index.html",
        )
        if inspection.page:
            write_examples_page(inspection.page, inspection.headline, inspection.listings, notes, _specimens(found))
    return inspection


def _decoded(material: Material, folder: Path) -> tuple[Dataset, Census]:
    dataset = material.task.decode(material.found, material.options, folder, PARTS)
    return dataset, material.task.census(dataset)


def _probed(material: Material, split: Split, folder: Path) -> tuple[Dataset, Census] | None:
    """Thousands of files take minutes to decode. Where each of some is one example, the rest are only counted."""
    task, found = material.task, material.found
    if not found.reader.is_slow or len(found.entries) <= MAX_DECODED_FILES:
        return None
    counts = task.undecoded_census(found)
    if counts is None:
        return None
    stride = math.ceil(len(found.entries) / PROBED_FILES)
    probe = replace(split, entries={part: entries[::stride] for part, entries in split.entries.items()})
    files = sum(map(len, probe.entries.values()))
    dataset = decode_examples(empty_dataset(found, task.name, folder), found, probe, PARTS, lambda part: ())
    if sum(dataset.counts.values()) > files:
        return None
    note = f"{files} of the {len(found.entries):,} files were decoded and checked, and the rest only counted"
    return replace(dataset, notes=[*dataset.notes, note]), counts


def _ranges(found: Catalogue) -> dict[str, list[float]]:
    ranges = found.reader.ranges()
    if ranges is None:
        return {}
    names = found.reader.form.columns or [str(index + 1) for index in range(len(ranges))]
    return {name: [float(f"{value:.7g}") for value in pair] for name, pair in zip(names, ranges, strict=True)}


def _specimens(found: Catalogue) -> dict[str, list[tuple[str, np.ndarray]]]:
    """For each class, the middle example of a few recordings, with their names."""
    by_class: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(found.entries, key=lambda each: (each.stratum, each.digest)):
        by_class[entry.stratum].append(entry)
    specimens = defaultdict(list)
    for label, entries in list(by_class.items())[:MAX_DRAWN_CLASSES]:
        for entry in entries[:DRAWN_EXAMPLES]:
            with suppress(InputError):  # a detector's recording may be too long to cut into examples
                examples = found.reader.examples(entry.name, "test")
                specimens[label].append((found.short_name(entry), examples[len(examples) // 2].copy()))
    return specimens
