from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """Something that the user can mend. The message names the cause."""


class HardwareError(Exception):
    """A board or power profiler that is missing, silent or miswired."""


def unreadable_files(failures: list[str], shown: int = 20) -> InputError:
    lines = sorted(failures)[:shown] + [f"and {len(failures) - shown} more"] * (len(failures) > shown)
    return InputError("\n  ".join(["these files cannot be read; mend or remove them:", *lines]))


@contextmanager
def about_model(path: Path) -> Iterator[None]:
    from codegen.graph import ModelError

    try:
        yield
    except ModelError as error:
        raise InputError(f"{path}: {error}") from error
