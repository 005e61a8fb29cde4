"""Models with random weights, which cost on a board what trained ones do."""

from pathlib import Path

from host.data.dataset import Dataset
from host.kinds.audio.reading import clip_form
from host.records.genome import Gene, Genome
from host.tasks import TASKS
from host.tasks.classify import Classify

REFERENCE_GENOME = (
    Gene.of("log_mel", sample_rate=8000, window=128, hop_ms=20, bands=16),
    Gene.of("separable", channels=16, kernel=5, stride=2, dilation=1, skip=1),
    Gene.of("global_average"),
)


def untrained_model(genome: Genome, dataset: Dataset) -> bytes:
    return TASKS[dataset.task].untrained_model(genome, dataset)


def reference_model() -> bytes:
    """For checking a board, and comparing boards."""
    dataset = Dataset(folder=Path(), form=clip_form(4000, 8000), task=Classify.name, labels=["a", "b"])
    return untrained_model(REFERENCE_GENOME, dataset)
