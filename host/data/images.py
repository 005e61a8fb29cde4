"""Decodes and resizes images."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from host.data.dataset import Form
from host.records.errors import InputError

MAX_SIDE = 96  # images are kept no larger, and each front end shrinks them from there
PROBED_IMAGES = 100
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # Pillow hands some others to outside programs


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


class ImageReader:
    """Images are stretched to the median size."""

    source_rate_hz = 0

    def __init__(self, shuffled: Sequence[Path], model_form: Form | None) -> None:
        sizes, colours = [], 1
        for path in shuffled[:PROBED_IMAGES]:
            with suppress(InputError):  # it is named once all are read
                pixels = np.asarray(_read_image(path))
                sizes.append(pixels.shape[:2])
                colours = 3 if np.ptp(pixels, axis=2).any() else colours
        height, width = np.median(sizes or [(1, 1)], axis=0).astype(int).tolist()
        self.form = Form("image", (*scaled_size(height, width, MAX_SIDE), colours))
        self.notes: list[str] = []

    def examples(self, name: str, part: str) -> np.ndarray:
        return _pixels(_read_image(Path(name)), self.form.shape)[None]
