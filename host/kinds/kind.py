"""What a kind of data owns: reading, fitting an example to a model, augmenting, and its default space."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from codegen.graph import Graph, require
from host.data.catalogue import Catalogue
from host.data.dataset import Dataset, Form
from host.data.reading import Readable
from host.kinds.medium import Medium
from host.records.errors import InputError
from host.space.front_end import FrontEnd, FrontEndBuilder

PRESETS = Path(__file__).parents[1] / "presets"
MISFIT = "its description does not fit its input and output"

Variation = Callable[[np.ndarray], np.ndarray]  # of a batch of examples


class Kind(Readable):
    dtype: ClassVar[str]
    example_axes: ClassVar[int]
    front_ends: ClassVar[Sequence[FrontEndBuilder]]  # each is a gene of its function's name
    default_space: ClassVar[Path]
    usual_copies: ClassVar[int] = 0  # that every candidate trains on, where `variation` is cheap
    medium: ClassVar[type[Medium] | None] = None  # for a kind that also comes as a stream

    @abstractmethod
    def describe(self, form: Form) -> str:
        """Its examples, in words."""

    def complete(self, dataset: Dataset, found: Catalogue) -> Dataset:
        """Adds what the front ends and the augmentation need to know of the training part."""
        return dataset

    def flaws(self, examples: np.ndarray) -> dict[str, np.ndarray]:
        """For each thing that a misread leaves behind, in words, which of the examples have it."""
        return {}

    def backgrounds(self, found: Catalogue, part: str, count: int) -> Iterator[np.ndarray]:
        """Examples in which nothing happens, from the data's noise."""
        raise InputError(f"{self.name} data has no background noise to draw examples from")

    def model_form(self, graph: Graph) -> Form:
        """What a searched model takes."""
        source, metadata = graph.inputs[0], graph.metadata
        require(len(graph.inputs) == 1, MISFIT)
        require(source.dtype == self.dtype and len(source.shape) == 1 + self.example_axes, MISFIT)
        return Form(
            kind=self.name,
            dtype=self.dtype,
            shape=source.shape[1:],
            sample_rate=metadata.sample_rate,
            pixel_range=metadata.pixel_range,
            row_rate_hz=metadata.row_rate_hz,
            columns=tuple(metadata.columns) if metadata.columns else None,
        )

    def fit(self, examples: np.ndarray, held: Form, wanted: Form) -> np.ndarray:
        """What a model's user does before calling it, such as sampling at its rate."""
        if held.shape != wanted.shape:
            raise InputError(f"the model takes {self.describe(wanted)}, and the data has {self.describe(held)}")
        return examples

    def useful_values(self, setting: str, values: list[int], dataset: Dataset) -> list[int]:
        """Those of a front end's setting that would not just blow the recordings up."""
        return values

    def vary_features(
        self, codes: np.ndarray, front_end: FrontEnd, blank: int, random: np.random.Generator
    ) -> np.ndarray:
        """Cheap variations that keep an example's class. `blank` is the code for zero."""
        return codes

    def variation(self, dataset: Dataset, form: Form, random: np.random.Generator) -> Variation | None:
        """A dearer one, of the examples themselves."""
        return None


def values_up_to(values: list[int], cap: int) -> list[int]:
    return sorted({value for value in values if value <= cap}) or [min(values)]
