"""Writes a run's models, summary, report and figures."""

import json
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import vl_convert

from host.records.candidate import Candidate
from host.records.errors import InputError
from host.report.page import candidates_csv, render_page, run_charts
from host.report.summary import summarise
from host.store.run_folder import UNFINISHED_PREFIX
from host.store.run_store import RunStore

FIGURES_NAME = "figures"
REFRESH_INTERVAL_S = 20.0
REFRESH_TIME_SHARE = 0.02


def write_reports(runs: Sequence[Path], figures: str) -> list[dict[str, Any]]:
    with ExitStack() as stack:
        stores = [stack.enter_context(closing(RunStore(run))) for run in runs]
        if len(stores) == 1:
            return [write_results(stores[0], figures=figures)]
        candidates = {store: store.candidates() for store in stores}
        return [
            write_results(store, {str(s.folder): c for s, c in candidates.items() if s is not store}, figures=figures)
            for store in stores
        ]


def write_results(
    store: RunStore, others: Mapping[str, Sequence[Candidate]] | None = None, *, figures: str | None = "svg"
) -> dict[str, Any]:
    """`others` are runs to draw beside this one, and `figures` is the format of the figure files."""
    summary, name = summarise(store), store.folder.resolve().name
    candidates = store.candidates()
    plots = run_charts(summary, {name: candidates} | {k + " " * (k == name): v for k, v in (others or {}).items()})
    files = {model["file"]: store.model(model["id"]) for model in (*summary["pareto_front"], summary["best"]) if model}
    files["summary.json"] = json.dumps(summary, indent=2).encode()
    files["candidates.csv"] = candidates_csv(candidates).encode(errors="replace")
    files["report.html"] = render_page(summary, candidates, plots, name=name).encode(errors="replace")
    if figures:
        if (store.folder / FIGURES_NAME).is_symlink():
            raise InputError(f"{store.folder / FIGURES_NAME} is a link, and a report writes only within its folder")
        (store.folder / FIGURES_NAME).mkdir(exist_ok=True)
        files |= {f"{FIGURES_NAME}/{title}.{figures}": draw(chart, figures) for title, chart in plots.items()}
    with tempfile.TemporaryDirectory(prefix=UNFINISHED_PREFIX, dir=store.folder) as staging:
        for file_name, content in files.items():
            Path(staging, "file").write_bytes(content)
            Path(staging, "file").replace(store.folder / file_name)
    for path in store.folder.glob("candidate_*.tflite"):
        # A model that has left the front stays in the store. A file that the user has changed stays too.
        if path.name not in files and (number := re.fullmatch(r"candidate_(\d{5,9})", path.stem)):
            with suppress(FileNotFoundError):
                if path.read_bytes() == store.model(int(number[1])):
                    path.unlink()
    return summary


def draw(chart: dict[str, Any], file_format: str) -> bytes:
    text = json.dumps(chart, ensure_ascii=False).encode(errors="replace").decode()
    if file_format == "png":
        return vl_convert.vegalite_to_png(text, scale=2, allowed_base_urls=[])
    return vl_convert.vegalite_to_svg(text, allowed_base_urls=[]).encode()


class Reporter:
    """Keeps the files of a running search fresh, and writes them once more when it ends, however it ends."""

    def __init__(self, store: RunStore) -> None:
        self._store, self._is_finished = store, False
        self._thread, self._due_s = ThreadPoolExecutor(1), time.monotonic() + REFRESH_INTERVAL_S
        self._writing: Future[None] | None = None

    def refresh(self) -> None:
        if self._writing and self._writing.done():
            self._writing.result()
            self._writing = None
        if not self._writing and time.monotonic() > self._due_s:
            self._writing = self._thread.submit(self._write)

    def finish(self) -> dict[str, Any]:
        self._is_finished = True
        self._thread.shutdown()
        return write_results(self._store)

    def close(self) -> None:
        if not self._is_finished:
            with suppress(OSError):  # the error that ended the search is the one to show
                self.finish()

    def _write(self) -> None:
        started_s = time.monotonic()
        with closing(RunStore(self._store.folder)) as store:
            write_results(store, figures=None)
        self._due_s = time.monotonic() + max(REFRESH_INTERVAL_S, (time.monotonic() - started_s) / REFRESH_TIME_SHARE)
