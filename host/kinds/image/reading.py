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
FULL_DEPTH = 65_535
LIGHT = 200  # what is all lighter would vanish on white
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
    """Upright, and in RGB unless it has 16 bits."""
    try:
        with Image.open(path, formats=FORMATS) as file:
            file.draft(None, (2 * MAX_SIDE, 2 * MAX_SIDE))
            image = ImageOps.exif_transpose(file)
        if _is_deep(image):
            return image
        if image.mode == "F":
            raise ValueError("its pixels are floating-point numbers; put such images in an .npz")
        return (_on_background(image.convert("RGBA")) if image.has_transparency_data else image).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {error}") from error


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I")


def _on_background(image: Image.Image) -> Image.Image:
    opacity = np.asarray(image.getchannel("A"))
    visible = np.asarray(image.convert("L"))[opacity > opacity.max() // 2]
    is_light = len(visible) > 0 and np.quantile(visible, 0.05) >= LIGHT
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if is_light else "white"), image)


def _used_range(extremes: list[int]) -> tuple[int, int] | None:
    """One for all images, as their level may tell the class. None where they use most of their 16 bits."""
    if not extremes or FULL_DEPTH // 2 < max(extremes) - min(extremes) <= FULL_DEPTH:
        return None
    return min(extremes), max(max(extremes), min(extremes) + 1)


def _in_bytes(image: Image.Image, pixel_range: tuple[int, int] | None) -> Image.Image:
    """Pillow's own conversion clips 16 bits."""
    values = np.asarray(image)
    codes = np.rint(np.interp(values, pixel_range, (0, 255))) if pixel_range else values >> 8
    return Image.fromarray(codes.astype(np.uint8))


class ImageReader(Reader):
    """Images are stretched to the median size."""

    is_slow = True

    def __init__(self, shuffled: Sequence[Path], model_form: Form | None) -> None:
        sizes, extremes, colours = [], [], 1
        for path in shuffled[:PROBED_IMAGES]:
            with suppress(InputError):  # it is named once all are read
                image = _read_image(path)
                pixels = np.asarray(image)
                sizes.append(pixels.shape[:2])
                if not _is_deep(image):
                    colours = 3 if np.ptp(pixels, axis=2).any() else colours
                    continue
                alive = pixels[(pixels != 0) & (pixels != FULL_DEPTH)]  # a dead pixel must not set the range
                if alive.size and np.ptp(alive):
                    pixels = alive
                extremes += [int(pixels.min()), int(pixels.max())]
        height, width = np.median(sizes or [(1, 1)], axis=0).astype(int).tolist()
        pixel_range = model_form.pixel_range if model_form else _used_range(extremes)
        self.form = replace(image_form(height, width, colours), pixel_range=pixel_range)
        if model_form and max(model_form.shape) > MAX_SIDE:  # a model from elsewhere
            self.form = replace(self.form, shape=model_form.shape)

    @property
    def notes(self) -> list[str]:
        if self.form.pixel_range is None:
            return []
        black, white = self.form.pixel_range
        return [f"in 16-bit images, {black} becomes black and {white} white"]

    def examples(self, name: str, part: str) -> np.ndarray:
        image = _read_image(Path(name))
        return _pixels(_in_bytes(image, self.form.pixel_range) if _is_deep(image) else image, self.form.shape)[None]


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
