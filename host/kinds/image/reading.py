"""Decodes and resizes images."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from host.data.dataset import Form
from host.data.reading import ArrayReader, Reader
from host.records.errors import InputError

MAX_SIDE = 96  # images are kept no larger, and each front end shrinks them from there
PROBED_IMAGES = 100
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # Pillow hands some others to outside programs


def image_form(height: int, width: int, colours: int) -> Form:
    return Form(kind="image", dtype="uint8", shape=(*scaled_size(height, width, MAX_SIDE), colours))


def scaled_size(height: int, width: int, longer_side: int) -> tuple[int, int]:
    factor = min(1, longer_side / max(height, width))
    return max(1, round(height * factor)), max(1, round(width * factor))


def resize_images(images: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if images.shape[1:] == shape:
        return images
    return np.stack([_pixels(Image.fromarray(i[..., 0] if i.shape[2] == 1 else i), shape) for i in images])


def _pixels(image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    image = image.convert("L" if shape[2] == 1 else "RGB").resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(shape)


def _read_image(path: Path) -> Image.Image:
    """Upright, in RGB, and with white behind what is transparent."""
    try:
        with Image.open(path, formats=FORMATS) as file:
            file.draft(None, (2 * MAX_SIDE, 2 * MAX_SIDE))
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.mode == "F":
            raise ValueError("its pixels are floating-point numbers; put such images in an .npz")
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {error}") from error


class ImageReader(Reader):
    """Images are stretched to the median size."""

    is_slow = True

    def __init__(self, shuffled: Sequence[Path]) -> None:
        sizes, colours = [], 1
        for path in shuffled[:PROBED_IMAGES]:
            with suppress(InputError):  # it is named once all are read
                pixels = np.asarray(_read_image(path))
                sizes.append(pixels.shape[:2])
                colours = 3 if np.ptp(pixels, axis=2).any() else colours
        height, width = np.median(sizes or [(1, 1)], axis=0).astype(int).tolist()
        self.form = image_form(height, width, colours)

    def examples(self, name: str, part: str) -> np.ndarray:
        return _pixels(_read_image(Path(name)), self.form.shape)[None]


class ImageArrayReader(ArrayReader):
    def __init__(self, parts: Mapping[str, np.ndarray], model_form: Form | None) -> None:
        super().__init__(parts)
        x = self.training
        colours = x.shape[3] if x.ndim == 4 else 1
        if colours not in (1, 3):
            raise InputError(f"images need the axes example, height, width and 1 or 3 colours; x is {x.shape}")
        if model_form:
            scale, zero_point = model_form.pixel_scale, model_form.pixel_zero_point
        else:
            scale, zero_point = _pixel_units(x)
        self.form = replace(image_form(x.shape[1], x.shape[2], colours), pixel_scale=scale, pixel_zero_point=zero_point)

    def convert(self, values: np.ndarray, part: str) -> np.ndarray:
        codes = np.rint(values / np.float32(self.form.pixel_scale) + self.form.pixel_zero_point).clip(0, 255)
        return resize_images(np.atleast_3d(codes.astype(np.uint8))[None], self.form.shape)


def _pixel_units(x: np.ndarray) -> tuple[float, int]:
    low, high = min(float(x.min()), 0), max(float(x.max()), 0)
    is_bytes = x.dtype.kind != "f" and low == 0 and 1 < high <= 255
    scale = 1.0 if is_bytes or high == low else (high - low) / 255
    return scale, round(-low / scale)
