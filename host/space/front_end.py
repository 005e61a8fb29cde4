"""The first gene of a genome, which turns raw input into int8 features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from codegen.graph import Graph
from host.data.dataset import Form


@dataclass(frozen=True, kw_only=True)
class FrontEnd:
    form: Form  # of its input
    graph: Graph
    features: Literal["levels", "cepstrum", "signal", "pixels"]
    has_free_units: bool = False  # its codes are fixed, so the network may read them in any scale

    @property
    def shape(self) -> tuple[int, int, int]:
        _, time, frequency, channels = self.graph.outputs[0].shape
        return time, frequency, channels


FrontEndBuilder = Callable[..., FrontEnd]  # of a Dataset, and of the settings of its gene
