"""Untrained models of each task and kind, as a search writes them."""

from dataclasses import replace

import numpy as np

from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.kinds.audio.reading import clip_form
from host.kinds.image.reading import image_form
from host.kinds.series.reading import window_form
from host.kinds.table import row_form
from host.measuring.untrained import untrained_model
from host.records.genome import Gene
from tests.spaces import space

COLUMNS = ("x", "y", "z")
CONVOLUTION = Gene.of("convolution", channels=8, kernel=3, stride=2)
SEPARABLE = Gene.of("separable", channels=8, kernel=3, stride=2, dilation=1, skip=1)
DILATED = Gene.of("separable", channels=8, kernel=3, stride=1, dilation=2, skip=1)
LOG_MEL = Gene.of("log_mel", sample_rate=8000, window=128, hop_ms=20, bands=16)
RAW, FLATTEN = Gene.of("raw", roots=1), Gene.of("flatten")
EACH_STEP = Gene.of("each_step", steps_per_call=2, smoothing=2)
PLANAR = Gene.of("convolution_2d", channels=4, kernel=3, stride=1, frequency_stride=2)
STREAM_MEL = Gene.of("stream_mel", sample_rate=8000, window_ms=32, hop_ms=20, bands=16)


def _model(form, task, *genome, **changes):
    dataset = replace(space(form)[1], task=task, labels=[] if task == "regress" else list("abc"), **changes)
    return untrained_model(genome, dataset)


def _detector(form, *genome):
    """Its threshold is so low that the first step is an event."""
    graph = parse_graph(_model(form, "detect", *genome))
    listening = graph.metadata.listening.model_copy(update={"threshold": -128})
    return serialise_graph(replace(graph, metadata=graph.metadata.model_copy(update={"listening": listening})))


MODELS = {
    "words": lambda: _model(clip_form(4000), "classify", LOG_MEL, PLANAR, SEPARABLE, FLATTEN, device_rate_hz=16000),
    "motions": lambda: _model(window_form(20, 3, COLUMNS, 50), "classify", RAW, CONVOLUTION, DILATED, FLATTEN),
    "vibration": lambda: _model(
        window_form(100, 3), "regress", Gene.of("spectrum", window=64, hop=16), CONVOLUTION, Gene.of("global_average")
    ),
    "table": lambda: _model(row_form(3, COLUMNS), "regress", RAW, FLATTEN, Gene.of("dense", units=16)),
    "unnamed table": lambda: _model(row_form(3), "classify", RAW, FLATTEN, Gene.of("dense", units=16)),
    "images": lambda: _model(
        image_form(12, 10, 3),
        "classify",
        Gene.of("pixels", size=12, colour=1),
        Gene.of("residual_2d", channels=4, kernel=3, stride=2),
        Gene.of("separable_2d", channels=8, kernel=3, stride=2),
        Gene.of("max_pool", pool=2),
        Gene.of("average_pool", pool=2),
        Gene.of("global_maximum"),
    ),
    "wake word": lambda: _detector(clip_form(1), STREAM_MEL, PLANAR, SEPARABLE, DILATED, EACH_STEP),
    "gesture": lambda: _detector(
        replace(window_form(1, 3, COLUMNS), sample_rate=50),
        Gene.of("stream_rows", roots=1, frame_ms=40),
        CONVOLUTION,
        EACH_STEP,
    ),
}


def saved(name, folder):
    """The file, and its graph."""
    (folder / "m.tflite").write_bytes(content := MODELS[name]())
    return folder / "m.tflite", parse_graph(content)


def raw_inputs(graph, count):
    """Examples at many levels, or the calls of a stream."""
    source, random = graph.inputs[0], np.random.default_rng(0)
    values = random.normal(size=(count, *source.shape[1:]))
    values *= 10 ** random.uniform(-1.5, 0, (count, source.shape[1], *[1] * (values.ndim - 2)))
    values *= 10 ** random.uniform(-1, 0, (count, *[1] * (values.ndim - 1)))
    if source.dtype == np.uint8:
        return (128 + 400 * values).clip(0, 255).astype(np.uint8)
    return (values * (6000 if source.dtype == np.int16 else 20)).astype(source.dtype)
