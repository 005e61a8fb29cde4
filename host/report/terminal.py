"""Tables and the live progress display."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

TERMINAL_INTERVAL_S, LOG_INTERVAL_S = 0.25, 15


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    result = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        result.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        result.add_row(*map(cell, row))
    return result


def cell(value: object) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@contextmanager
def progress_display(console: Console) -> Iterator[Callable[[Callable[[], str]], None]]:
    """Yields a function that shows a status line when one is due. A log file gets fewer than a terminal."""
    next_line_s = 0.0
    with Live("", console=console, transient=True, auto_refresh=False) as live:

        def show(status: Callable[[], str]) -> None:
            nonlocal next_line_s
            if time.monotonic() < next_line_s:
                return
            next_line_s = time.monotonic() + (TERMINAL_INTERVAL_S if console.is_terminal else LOG_INTERVAL_S)
            if console.is_terminal:
                live.update(status(), refresh=True)
            else:
                console.print(status())

        yield show
