"""Writes a run's models, `summary.json` and `report.html`."""

import json
import os
from pathlib import Path
from typing import Any

import jinja2

from host.report.summary import summarise
from host.store.run_store import RunStore

_pages = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
)


def write_results(store: RunStore) -> dict[str, Any]:
    summary = summarise(store)
    files = {model["file"]: store.model(model["id"]) for model in (*summary["pareto_front"], summary["best"]) if model}
    files["summary.json"] = json.dumps(summary, indent=2).encode()
    files["report.html"] = _pages.get_template("report.html.j2").render(summary).encode(errors="replace")
    for name, content in files.items():
        unfinished = store.folder / f".{name}.{os.getpid()}"
        unfinished.write_bytes(content)
        unfinished.replace(store.folder / name)
    for path in store.folder.glob("candidate_[0-9][0-9][0-9][0-9][0-9].tflite"):
        # A model that has left the front stays in the store. A file that the user has changed stays too.
        if path.name not in files and path.read_bytes() == store.model(int(path.stem.partition("_")[2])):
            path.unlink()
    return summary
