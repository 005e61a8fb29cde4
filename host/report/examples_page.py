"""The page on which `inspect` draws decoded examples."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from host.records.display import BLUE, RED, Listing
from host.report.page import pages

WIDTH, HEIGHT = 320, 160
COLOURS = (BLUE, RED, "#2a8a4a", "#8a4ab2", "#c99700", "#555555")
IMAGE_AXES = 3


def write_examples_page(
    path: Path,
    title: str,
    listings: Sequence[Listing],
    notes: Sequence[str],
    specimens: Mapping[str, Sequence[tuple[str, np.ndarray]]],
) -> None:
    pictures = {
        label: [
            (name, _address(_picture(example)), example.min().item(), example.max().item()) for name, example in named
        ]
        for label, named in specimens.items()
    }
    page = pages.get_template("examples.html.j2").render(title=title, listings=listings, notes=notes, pictures=pictures)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")


def _picture(example: np.ndarray) -> Image.Image:
    """An image as it is. Anything else as a line for each column, each in its own range."""
    if example.ndim == IMAGE_AXES:
        return Image.fromarray(example[..., 0] if example.shape[2] == 1 else example)
    rows = example.reshape(len(example), -1).astype(float)
    lines = rows if len(rows) == 1 else rows.T
    picture = Image.new("RGB", (WIDTH, HEIGHT), "white")
    band = HEIGHT / len(lines)
    for index, line in enumerate(lines):
        shares = (line - line.min()) / np.ptp(line) if np.ptp(line) else np.full(len(line), 0.5)
        points = np.stack([np.linspace(0, WIDTH - 1, len(line)), band * (index + 0.95 - 0.9 * shares)], axis=1)
        ImageDraw.Draw(picture).line(points.ravel().tolist(), COLOURS[index % len(COLOURS)])
    return picture


def _address(picture: Image.Image) -> str:
    content = io.BytesIO()
    picture.save(content, "PNG")
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
