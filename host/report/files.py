"""Writes a run's models, summary, report and figures."""

import json
import re
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import vl_convert

from host.records.display import Chart
from host.records.errors import InputError
from host.report.page import render_page, run_charts
from host.report.spreadsheet import candidates_csv
from host.report.summary import Summary, summarise
from host.store.run_folder import UNFINISHED_PREFIX, RunBusyError, locked_run
from host.store.run_store import RunStore

FIGURES_NAME = "figures"
REFRESH_INTERVAL_S = 20.0
REFRESH_TIME_SHARE = 0.02


def read_summary(run: Path) -> Summary:
    with closing(RunStore(run)) as store:
        return summarise(store)


def write_reports(runs: Sequence[Path], figures: str) -> list[tuple[Summary, bool]]:
    """With whether each was written. A run that is being searched is left to its search, which keeps it fresh."""
    summaries = [read_summary(run) for run in runs]
    results = []
    for summary in summaries:
        others = [other for other in summaries if other is not summary]
        try:
            with locked_run(summary.folder) as store:
                results.append((write_results(store, others, figures=figures), True))
        except RunBusyError:
            results.append((summary, False))
    return results


def write_results(store: RunStore, others: Sequence[Summary] = (), *, figures: str | None = "svg") -> Summary:
    """The caller holds the run's lock. `others` are drawn beside it, and `figures` is the format of those files."""
    summary = summarise(store)
    plots = run_charts(summary, others)
    files = _model_files(store, summary)
    files["summary.json"] = json.dumps(summary.as_json(), indent=2).encode()
    files["candidates.csv"] = candidates_csv(summary).encode(errors="replace")
    files["report.html"] = render_page(summary, others, plots).encode(errors="replace")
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
        has_left = path.name not in files and re.fullmatch(r"candidate_\d{5,9}", path.stem)
        if has_left and store.holder_of(path.read_bytes()) is not None:
            path.unlink()
    return summary


def _model_files(store: RunStore, summary: Summary) -> dict[str, bytes]:
    files = {}
    for model in [*summary.front, *summary.models[:1]]:
        path = store.folder / model.file
        if path.exists() and not store.has_checksum(model.candidate.id) and store.holder_of(path.read_bytes()) is None:
            raise InputError(
                f"{path} differs from the run's own copy, so one of them is damaged or was changed. "
                "To have it written again from that copy, move it away"
            )
        files[model.file] = store.model(model.candidate.id)
    return files


def draw(chart: Chart, file_format: str) -> bytes:
    text = json.dumps(chart, ensure_ascii=False).encode(errors="replace").decode()
    if file_format == "png":
        return vl_convert.vegalite_to_png(text, scale=2, allowed_base_urls=[])
    return vl_convert.vegalite_to_svg(text, allowed_base_urls=[]).encode()


class Reporter:
    """Keeps the files of a running search fresh, and writes them once more when it ends, however it ends."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._is_finished = False
        self._thread = ThreadPoolExecutor(1)
        self._due_s = time.monotonic() + REFRESH_INTERVAL_S
        self._writing: Future[None] | None = None

    def refresh(self) -> None:
        if self._writing and self._writing.done():
            self._writing.result()
            self._writing = None
        if not self._writing and time.monotonic() > self._due_s:
            self._writing = self._thread.submit(self._write)

    def finish(self) -> Summary:
        self._is_finished = True
        self._thread.shutdown()
        return write_results(self._store)

    def close(self) -> None:
        if not self._is_finished:
            with suppress(OSError, InputError):  # the error that ended the search is the one to show
                self.finish()

    def _write(self) -> None:
        started_s = time.monotonic()
        with closing(RunStore(self._store.folder)) as store:
            write_results(store, figures=None)
        self._due_s = time.monotonic() + max(REFRESH_INTERVAL_S, (time.monotonic() - started_s) / REFRESH_TIME_SHARE)
