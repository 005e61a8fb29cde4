"""Tables and the live progress display."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

SHOWN_MODELS = 10
LOG_INTERVAL_S = 15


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


def run_results(summary: dict[str, Any]) -> list[Table | str]:
    best, front = summary["best"], summary["pareto_front"]
    origin = "simulated" if best["simulated"] else "measured"
    keys = ("file", "fitness", "validation_accuracy", "latency_ms", "energy_mj", "flash_bytes", "ram_bytes")
    others = [model for model in front if model["id"] != best["id"]]
    low, high = best["test_confidence_interval"]
    return [
        table(
            f"The recommended model, and the Pareto front of {summary['candidates']} candidates ({origin})",
            ("File", "Fitness", "Validation", "ms", "mJ", "Flash", "RAM"),
            ([model[key] for key in keys] for model in (best, *others[:SHOWN_MODELS])),
        ),
        f"best.tflite: test accuracy {best['test_accuracy']:.3f} (95% interval {low:.3f} to {high:.3f}), "
        f"{best['latency_ms']:.2f} ms {origin}, front end included",
    ]


@contextmanager
def progress_display(console: Console) -> Iterator[Callable[[str, float], None]]:
    """Yields a function of a status line and the run's clock. A log file gets a line now and then."""
    next_line_s = 0.0
    with Live("", console=console, transient=True, auto_refresh=False) as live:

        def show(status: str, elapsed_s: float) -> None:
            nonlocal next_line_s
            if console.is_terminal:
                live.update(status, refresh=True)
            elif elapsed_s >= next_line_s:
                console.print(status)
                next_line_s = elapsed_s + LOG_INTERVAL_S

        yield show
