"""Tables and the live progress display."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

SHOWN_MODELS = 10
MODEL_HEADINGS = {"file": "File", "fitness": "Fitness", "validation_accuracy": "Validation"} | {
    "latency_ms": "ms",
    "energy_mj": "mJ",
    "flash_bytes": "Flash",
    "ram_bytes": "RAM",
}
TERMINAL_INTERVAL_S, LOG_INTERVAL_S = 0.25, 15


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    result = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        result.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        result.add_row(*map(cell, row))
    return result


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, int):
        return f"{value:,}"
    return "n/a" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def models_table(title: str, models: Sequence[dict[str, Any]]) -> Table:
    shown = {key: heading for key, heading in MODEL_HEADINGS.items() if key in models[0]}
    rows = ([model[key] for key in shown] for model in models)
    return table(f"{title} ({'simulated' if models[0]['simulated'] else 'measured'})", list(shown.values()), rows)


def run_results(candidates: int, models: Sequence[dict[str, Any]]) -> list[Table | str]:
    best = models[0]
    low, high = best["test_confidence_interval"]
    return [
        models_table(f"The recommended model, and the Pareto front of {candidates} candidates", models[:SHOWN_MODELS]),
        f"best.tflite: test accuracy {best['test_accuracy']:.3f} (95% interval {low:.3f} to {high:.3f}), "
        f"{best['latency_ms']:.2f} ms {'simulated' if best['simulated'] else 'measured'}, front end included",
    ]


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
