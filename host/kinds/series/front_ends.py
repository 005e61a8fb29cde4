"""The genes that turn rows into features. A function's parameters are the settings of its gene."""

import math
from dataclasses import replace

import numpy as np

from codegen.audio_front_end import AudioFrontEnd
from codegen.building import Chain, floats, integers
from codegen.graph import Tensor
from host.data.dataset import Dataset
from host.space.front_end import FrontEnd

SIGNAL_RANGE = 8.0  # standard deviations
SPECTRUM_RANGE = 16.0
TINY = 1e-4
SCALING_ROWS = 200_000


def with_scaling(dataset: Dataset) -> Dataset:
    """The median, because a sensor at rest is where fine steps matter."""
    rows, columns = dataset.form.shape
    stride = 1 + dataset.counts["train"] * rows // SCALING_ROWS
    sample = np.concatenate([batch.reshape(-1, columns)[::stride].astype(float) for batch in dataset.batches("train")])
    low, centres, high = np.quantile(sample, (0.001, 0.5, 0.999), axis=0)
    spreads = sample.clip(low, high).std(axis=0)  # one glitch must not flatten a column
    spreads = np.where(spreads > 0, spreads, sample.std(axis=0))
    return replace(dataset, centres=tuple(centres.tolist()), spreads=tuple(np.where(spreads > 0, spreads, 1).tolist()))


def _standardised(data: Dataset) -> Chain:
    chain = Chain(Tensor((1, *data.form.shape), np.dtype(np.float32)))
    chain.add("ADD", floats(np.negative(data.centres)))
    chain.add("MUL", floats(np.reciprocal(data.spreads)))
    return chain


def _quantised_rows(data: Dataset, roots: int) -> Chain:
    """Each signed square root keeps more of a faint signal within eight bits."""
    chain = _standardised(data)
    for _ in range(roots):
        signal = chain.last
        chain.add("ABS")
        chain.add("ADD", floats(TINY))
        chain.add("RSQRT")
        chain.add("MUL", signal)
    chain.quantise(np.int8, SIGNAL_RANGE ** (0.5**roots) / 127)
    return chain


def raw(data: Dataset, roots: int) -> FrontEnd:
    chain = _quantised_rows(data, roots)
    chain.reshape(1, data.form.shape[0], 1, data.form.shape[1])
    return FrontEnd(form=data.form, graph=chain.graph(), features="signal")


def stream_rows(data: Dataset, roots: int, frame_ms: int, *, frames: int) -> FrontEnd:
    """The rows of a frame stand side by side, as its features."""
    assert data.form.sample_rate
    rows, columns = max(1, round(frame_ms * data.form.sample_rate / 1000)), data.form.shape[1]
    call = replace(data, form=replace(data.form, shape=(frames * rows, columns)))
    chain = _quantised_rows(call, roots)
    chain.reshape(1, frames, 1, rows * columns)
    return FrontEnd(form=call.form, graph=chain.graph(), features="signal")


def spectrum(data: Dataset, window: int, hop: int) -> FrontEnd:
    """The audio operator on the columns laid end to end, without the frames that span two of them."""
    chain = _standardised(data)
    rows, columns = data.form.shape
    hop = min(hop + hop % 2, window)
    padded = hop * math.ceil(max(rows, window) / hop)
    if padded > rows:
        chain.add("PAD", integers([[0, 0], [0, padded - rows], [0, 0]]), output=(1, padded, columns))
    chain.add("TRANSPOSE", integers([0, 2, 1]), output=(1, columns, padded))
    chain.reshape(1, columns * padded)
    samples = chain.quantise(np.int16, SPECTRUM_RANGE / 2**15)
    settings = AudioFrontEnd("magnitude", 1, window, hop)
    output = settings.natural_output(samples.size)
    operator = settings.operator(samples.size, Tensor.quantised(output.shape, np.int8, 1 / 40, -40))
    operator.inputs[0] = samples
    chain.append(operator)
    frames = np.arange(settings.frames(padded))[:, None] + np.arange(columns) * (padded // hop)
    chain.add("GATHER", integers(frames.ravel()), output=(1, frames.size, settings.features), Axis=1)
    chain.reshape(1, len(frames), 1, columns * settings.features)
    return FrontEnd(form=data.form, graph=chain.graph(), features="levels")
