"""Images, as bytes."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from codegen.building import Chain
from codegen.graph import Graph, Tensor
from host.data.catalogue import file_digest, probe_order
from host.data.dataset import Dataset, Form
from host.data.options import DataOptions
from host.data.reading import ArrayReader, Files
from host.kinds.frames import stripes
from host.kinds.image.reading import ImageArrayReader, ImageReader, resize_images, scaled_size
from host.kinds.kind import PRESETS, Kind
from host.space.front_end import FrontEnd

MAX_SENSOR_COLUMNS = 16  # wider arrays of bytes are pictures
MAX_SHIFT = 0.05  # of a side
MAX_PATCH = 0.5


def pixels(data: Dataset, size: int, colour: int) -> FrontEnd:
    height, width, colours = data.form.shape
    form = replace(data.form, shape=(*scaled_size(height, width, size), colours if colour else 1))
    chain = Chain(Tensor.quantised((1, *form.shape), np.uint8, form.pixel_scale, form.pixel_zero_point))
    chain.quantise(np.int8, form.pixel_scale, form.pixel_zero_point - 128)
    return FrontEnd(form=form, graph=chain.graph(), features="pixels")


class Image(Kind):
    name = "image"
    dtype = "uint8"
    example_axes = 3
    array_axes = (3, 4)
    suffixes = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
    front_ends = (pixels,)
    default_space = PRESETS / "image.toml"

    def describe(self, form: Form) -> str:
        height, width, colours = form.shape
        return f"{'grey' if colours == 1 else 'colour'} images of {width} by {height}"

    def read_files(self, paths: Sequence[Path], tests: Container[Path], options: DataOptions) -> Files:
        digests = [file_digest(path) for path in paths]
        return Files(reader=ImageReader(probe_order(paths, digests, tests), options.model_form), digests=digests)

    def takes_array(self, x: np.ndarray, sample_rate: np.ndarray | None) -> bool:
        if x.ndim == 3:
            return x.shape[1] == x.shape[2] or (x.dtype == np.uint8 and x.shape[2] > MAX_SENSOR_COLUMNS)
        return x.ndim == 4

    def read_arrays(
        self, parts: Mapping[str, np.ndarray], sample_rate: np.ndarray | None, options: DataOptions
    ) -> ArrayReader:
        return ImageArrayReader(parts, options.model_form)

    def model_form(self, graph: Graph) -> Form:
        source = graph.inputs[0]
        return replace(super().model_form(graph), pixel_scale=source.scale, pixel_zero_point=source.zero_point)

    def fit(self, examples: np.ndarray, held: Form, wanted: Form) -> np.ndarray:
        return resize_images(examples, wanted.shape)

    def flaws(self, examples: np.ndarray) -> dict[str, np.ndarray]:
        return {"of one plain colour": np.all(examples == examples[:, :1, :1], axis=(1, 2, 3))}

    def useful_values(self, setting: str, values: list[int], dataset: Dataset) -> list[int]:
        height, width, colours = dataset.form.shape
        cap = {"size": max(height, width), "colour": int(colours > 1)}[setting]
        return sorted({min(value, cap) for value in values})

    def vary_features(
        self, codes: np.ndarray, front_end: FrontEnd, blank: int, random: np.random.Generator
    ) -> np.ndarray:
        """Shifts and blanked patches. Mirroring would turn a b into a d."""
        count, height, width, _ = codes.shape
        rows, columns = round(MAX_SHIFT * height), round(MAX_SHIFT * width)
        padded = np.pad(codes, ((0, 0), (rows, rows), (columns, columns), (0, 0)), "edge")
        crops = np.lib.stride_tricks.sliding_window_view(padded, codes.shape[1:], (1, 2, 3))
        tops = random.integers(2 * rows + 1, size=count)
        lefts = random.integers(2 * columns + 1, size=count)
        varied = crops[np.arange(count), tops, lefts, 0]
        patches = (
            stripes(count, height, MAX_PATCH, random)[:, :, None] & stripes(count, width, MAX_PATCH, random)[:, None]
        )
        varied[patches] = blank
        return varied
