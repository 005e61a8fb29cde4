"""Puts operators in front of a model from elsewhere, so that it takes examples as evoboard reads them."""

from dataclasses import dataclass, replace

import numpy as np

from codegen.building import Chain, floats, integers
from codegen.graph import Graph, ModelError, Shape, Tensor, require
from host.data.catalogue import Catalogue
from host.data.dataset import Form
from host.kinds import KINDS
from host.kinds.audio import LEAST_RATE_HZ, Audio
from host.kinds.audio.files import FULL_SCALE
from host.kinds.audio.reading import MAX_RATE_HZ
from host.kinds.image import Image
from host.records.errors import InputError
from host.tasks.answers import in_units_of

Range = tuple[float, float]

USUAL_PIXEL_RANGES = ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0))
RANGE_TOLERANCE, LENGTH_TOLERANCE = 0.03, 0.1
MAX_UNIT_SOUND = 2.0  # a quantised input that reaches no further takes sound from -1 to 1
PROBED_RECORDINGS = 50


@dataclass(frozen=True, kw_only=True)
class InputHints:
    sample_rate: int | None = None
    input_range: Range | None = None  # what black and white, or the lowest and highest sample, were in training


@dataclass(frozen=True, kw_only=True)
class _Feed:
    """The model gets each value times `gain`, plus `offset`."""

    shape: Shape
    gain: float = 1.0
    offset: float = 0.0
    sample_rate: int | None = None
    note: str


def adapt_input(graph: Graph, found: Catalogue, hints: InputHints) -> tuple[Graph, list[str]]:
    """With what the model is given, in words."""
    form, taken = found.reader.form, graph.inputs[0]
    if hints.input_range and not 0 < hints.input_range[1] - hints.input_range[0] < np.inf:
        raise InputError("--input-range takes the lowest value and then the highest, such as 0 1")
    feed = FEEDS.get(form.kind, _rows)(taken, found, hints)
    dtype = np.dtype(form.dtype)
    shape = (1, *feed.shape)
    chain = Chain(Tensor(shape, dtype) if dtype.kind == "f" else Tensor.quantised(shape, dtype, 1.0))
    if _is_unscaled(taken):
        require(taken.dtype == dtype, f"its input is {taken.dtype} without a scale, and {form.kind} data is {dtype}")
    else:
        if dtype.kind != "f":
            chain.add("DEQUANTIZE", output=Tensor(shape, np.dtype(np.float32)))
            chain.add("MUL", floats(feed.gain))
            chain.add("ADD", floats(feed.offset))
        if taken.dtype.kind != "f":
            _require_room(taken, found, feed)
            chain.quantise(taken.dtype, taken.scale, taken.zero_point)
    chain.add("RESHAPE", integers(taken.shape), output=taken)
    description = {
        "data_kind": form.kind,
        "sample_rate": feed.sample_rate,
        "row_rate_hz": form.row_rate_hz,
        "columns": list(form.columns) if form.columns else None,
        "pixel_range": form.pixel_range,
    }
    metadata = graph.metadata.model_copy(update=description)
    adapted = replace(graph, inputs=[chain.input], operators=chain.operators + graph.operators, metadata=metadata)
    return adapted, [f"the model is given {feed.note}"]


def _is_unscaled(tensor: Tensor) -> bool:
    return tensor.dtype.kind != "f" and not len(tensor.scales)


def _reach(tensor: Tensor) -> Range:
    """Of a quantised tensor."""
    codes = np.iinfo(tensor.dtype)
    return (codes.min - tensor.zero_point) * tensor.scale, (codes.max - tensor.zero_point) * tensor.scale


def _long_axes(tensor: Tensor) -> Shape:
    return tuple(size for size in tensor.shape if size > 1)


def _misfit(tensor: Tensor, form: Form) -> ModelError:
    return ModelError(
        f"its input has the shape {list(tensor.shape)}, and the data has {KINDS[form.kind].describe(form)}. "
        "If it takes features, compute those as in training, and give them as x in an .npz file"
    )


def _require_room(taken: Tensor, found: Catalogue, feed: _Feed) -> None:
    entries = found.entries[:: 1 + len(found.entries) // PROBED_RECORDINGS]
    values = np.concatenate([found.reader.examples(entry.name, "test")[0].ravel() for entry in entries])
    in_units_of(taken, values.astype(float) * feed.gain + feed.offset)


def _images(taken: Tensor, found: Catalogue, hints: InputHints) -> _Feed:
    form, axes = found.reader.form, _long_axes(taken)
    if axes == (np.prod(form.shape),):
        shape = form.shape
    elif len(axes) == 2 or (len(axes) == 3 and axes[2] == 3):
        shape = (*axes, 1)[:3]
    else:
        raise _misfit(taken, form)
    black, white = (0, 255) if _is_unscaled(taken) else hints.input_range or _usual_pixel_range(taken)
    note = f"{Image().describe(replace(form, shape=shape))}, from {black:g} for black to {white:g} for white"
    return _Feed(shape=shape, gain=(white - black) / 255, offset=black, note=note)


def _usual_pixel_range(taken: Tensor) -> Range:
    for black, white in USUAL_PIXEL_RANGES if taken.dtype.kind != "f" else ():
        if np.allclose(_reach(taken), (black, white), atol=RANGE_TOLERANCE * (white - black)):
            return black, white
    raise ModelError(
        "it does not show how its pixels were scaled in training. "
        "Give the values of black and white, such as --input-range 0 1, 0 255 or -1 1"
    )


def _sound(taken: Tensor, found: Catalogue, hints: InputHints) -> _Feed:
    form, axes = found.reader.form, _long_axes(taken)
    if len(axes) != 1:
        raise _misfit(taken, form)
    assert form.sample_rate
    rate_hz = hints.sample_rate or found.reader.source_rate_hz
    if not hints.sample_rate and abs(axes[0] / rate_hz * form.sample_rate / form.shape[0] - 1) > LENGTH_TOLERANCE:
        raise ModelError(f"{_misfit(taken, form)}. If it takes samples, give their rate with --sample-rate")
    require(
        LEAST_RATE_HZ <= rate_hz <= MAX_RATE_HZ,
        f"sound files are read at {LEAST_RATE_HZ:,} to {MAX_RATE_HZ:,} Hz. "
        f"For {rate_hz:,} Hz, give the samples as x in an .npz file",
    )
    is_raw = _is_unscaled(taken) or (taken.dtype.kind != "f" and _reach(taken)[1] > MAX_UNIT_SOUND)
    low, high = hints.input_range or ((-FULL_SCALE, FULL_SCALE) if is_raw else (-1, 1))
    note = f"{axes[0]:,} samples at {rate_hz:,} Hz, with a full scale from {low:g} to {high:g}"
    gain = (high - low) / (2 * FULL_SCALE)
    return _Feed(shape=axes, gain=gain, offset=(low + high) / 2, sample_rate=rate_hz, note=note)


def _rows(taken: Tensor, found: Catalogue, hints: InputHints) -> _Feed:
    """A flat input takes one row after the other."""
    form, axes = found.reader.form, _long_axes(taken)
    width = form.shape[1]
    if hints.input_range:
        raise InputError("--input-range is for images and sound; rows reach a model in the units of their files")
    if taken.size % width or (len(axes) > 1 and axes[1:] != (width,)):
        raise _misfit(taken, form)
    shape = (taken.size // width, width)
    note = f"{KINDS[form.kind].describe(replace(form, shape=shape))}, in the units of the files"
    return _Feed(shape=shape, note=note)


FEEDS = {Image.name: _images, Audio.name: _sound}
