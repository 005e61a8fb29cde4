"""Names the file that a model's error is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from codegen.graph import ModelError
from host.records.errors import InputError


@contextmanager
def about_model(path: Path) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise InputError(f"{path}: {error}") from error
