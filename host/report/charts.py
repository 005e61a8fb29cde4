"""Vega-Lite specifications, from which both the page's plots and the figure files are drawn."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from host.records.candidate import Candidate, State
from host.records.measurement import Trace

Chart = dict[str, Any]
Row = dict[str, Any]
MAX_POINTS = 3000
MAX_MATRIX_CLASSES = 40
BOX_PIXELS, LINE_PIXELS, GAP_PIXELS = 200, 12, 10
COSTS = {"latency_ms": "Time, ms", "energy_mj": "Energy, mJ", "memory_bytes": "Memory, bytes"}
ROLE_COLOURS = {"other": "#b8c2cc", "Pareto front": "#1f6fb2", "recommended": "#d1451c"}
STYLE = {"view": {"stroke": None}, "axis": {"gridColor": "#eee", "labelLimit": 330}, "title": {"anchor": "start"}}


def _axis(field: str, title: str | None, kind: str = "quantitative", **more: Any) -> Row:
    return {"field": field, "title": title, "type": kind, **more}


def _chart(title: str, rows: Sequence[Row], **rest: Any) -> Chart:
    return {"title": title, "data": {"values": rows}, "config": STYLE, **rest}


def _zoom(name: str) -> list[Row]:
    on_shift = {"type": "interval", "zoom": "wheel![event.shiftKey]"}  # so that the page still scrolls
    return [{"name": name, "select": on_shift, "bind": "scales"}]


def fitness_chart(runs: Mapping[str, Sequence[Candidate]]) -> Chart:
    rows = []
    for name, candidates in runs.items():
        by_generation: dict[int, float] = {}
        record = None
        for candidate in sorted(candidates, key=lambda c: c.decided_at_s or 0):
            if (fitness := candidate.fitness) is not None:
                by_generation[candidate.generation] = max(fitness, by_generation.get(candidate.generation, fitness))
                if record is None or fitness > record:
                    record = fitness
                    rows.append({"run": name, "minutes": (candidate.decided_at_s or 0) / 60, "fitness": fitness})
        shown = sorted(by_generation.items())[:: 1 + len(by_generation) // MAX_POINTS]
        rows += [{"run": name, "generation": generation, "fitness": fitness} for generation, fitness in shown]

    def panel(field: str, title: str, interpolation: str) -> Chart:
        encoding = {
            "x": _axis(field, field.capitalize(), axis={"tickMinStep": 1}),
            "y": _axis("fitness", title, scale={"zero": False}),
            "color": _axis("run", None, "nominal", legend={"orient": "bottom", "labelLimit": 400}),
        }
        mark = {"type": "line", "point": True, "tooltip": True, "interpolate": interpolation}
        return {"mark": mark, "encoding": encoding, "params": _zoom(field + "_zoom"), "width": 390, "height": 240}

    panels = [panel("generation", "Best of the generation", "linear"), panel("minutes", "Best so far", "step-after")]
    return _chart("Fitness", rows, hconcat=panels)


def candidates_chart(rows: Sequence[Row], origin: str) -> Chart:
    """Beyond MAX_POINTS, evenly spaced ones stand for those that are off the front."""
    others = [row for row in rows if row["role"] == "other"]
    shown = others[:: 1 + len(others) // MAX_POINTS] + [row for row in rows if row["role"] != "other"]
    shown.sort(key=lambda row: list(ROLE_COLOURS).index(row["role"]))
    colours = {"domain": list(ROLE_COLOURS), "range": list(ROLE_COLOURS.values())}
    panels = [
        {
            "mark": {"type": "circle", "size": 50, "opacity": 0.9, "tooltip": {"content": "data"}},
            "encoding": {
                "x": _axis(cost, title, scale={"type": "log", "nice": False, "padding": 8}, axis={"format": "~g"}),
                "y": _axis("validation_accuracy", "Validation accuracy", scale={"zero": False}),
                "color": _axis("role", None, "nominal", scale=colours, legend={"orient": "bottom"}),
            },
            "params": _zoom(cost + "_zoom"),
            "width": 245,
            "height": 260,
        }
        for cost, title in COSTS.items()
        if shown[0][cost] is not None
    ]
    count = f"{len(rows):,}" if len(shown) == len(rows) else f"{len(shown):,} of {len(rows):,}"
    return _chart(f"{count} trained candidates ({origin})", shown, hconcat=panels)


def trace_chart(trace: Trace, origin: str) -> Chart:
    rows = [{"ms": round(i * trace.step_ms, 3), "mA": current} for i, current in enumerate(trace.currents_ma)]
    window = {
        "data": {"values": [{"ms": trace.window_start_ms, "end": trace.window_start_ms + trace.window_ms}]},
        "mark": {"type": "rect", "color": "#1f6fb2", "opacity": 0.15},
        "encoding": {"x": _axis("ms", "Time, ms"), "x2": {"field": "end"}},
    }
    line = {
        "mark": {"type": "line", "tooltip": True},
        "encoding": {"x": _axis("ms", "Time, ms"), "y": _axis("mA", "Current, mA")},
        "params": _zoom("zoom"),
    }
    title = f"Current ({origin}); inferences in the shaded window: {trace.inferences}"
    return _chart(title, rows, layer=[window, line], width=820, height=180)


def _bars(title: str, rows: Sequence[Row], label: str, value: str) -> Chart:
    encoding = {"y": _axis(label, None, "nominal", sort=None), "x": _axis(value, value, axis={"tickCount": 8})}
    return _chart(title, rows, mark={"type": "bar", "tooltip": {"content": "data"}}, encoding=encoding, width=560)


def layers_chart(model: Row, origin: str) -> Chart:
    ms_per_cycle = model["latency_ms"] / model["cycles"]
    rows = [
        {
            "layer": f"{layer['index']} {layer['operator']} {'x'.join(map(str, layer['output_shape'][1:]))}",
            "ms": layer["cycles"] * ms_per_cycle,
            "multiply-adds": layer["multiply_adds"],
        }
        for layer in model["layers"]
    ]
    return _bars(f"Time per layer ({origin})", rows, "layer", "ms")


def rejections_chart(candidates: Sequence[Candidate]) -> Chart | None:
    reasons = Counter(
        re.sub(r"^[\d.e+]+ (.*) is (over the limit of .*)", r"\2 \1", re.sub(r"needs [\d,]+", "needs more", reason))
        for candidate in candidates
        if candidate.reason and candidate.state is not State.CONFIRMED
        for reason in candidate.reason.split("; ")
    )
    rows = [{"reason": reason, "candidates": count} for reason, count in reasons.most_common(12)]
    return _bars("Why candidates were dropped", rows, "reason", "candidates") if rows else None


def confusion_chart(labels: Sequence[str], matrix: Sequence[Sequence[int]]) -> Chart:
    rows = [
        {"true": true, "answer": answer, "examples": count, "share": count / max(1, sum(counts))}
        for true, counts in zip(labels, matrix, strict=True)
        for answer, count in zip(labels, counts, strict=True)
        if count or len(labels) <= MAX_MATRIX_CLASSES
    ]
    order, side = {"domain": labels}, min(820, max(160, 36 * len(labels)))
    ink = {"condition": {"test": "datum.share > 0.5", "value": "white"}, "value": "#222"}
    shade = _axis("share", None, scale={"scheme": "blues", "domain": [0, 1]}, legend=None)
    layers = [
        {"mark": {"type": "rect", "tooltip": {"content": "data"}}, "encoding": {"color": shade}},
        {"mark": "text", "encoding": {"text": _axis("examples", None), "color": ink}},
    ][: 1 + (len(labels) <= MAX_MATRIX_CLASSES)]
    encoding = {
        "x": _axis("answer", "Answer", "nominal", scale=order),
        "y": _axis("true", "True class", "nominal", scale=order),
    }
    return _chart("Confusion on the test part", rows, layer=layers, encoding=encoding, width=side, height=side)


def architectures_chart(models: Mapping[str, Row]) -> Chart:
    panels = [_architecture(title, model) for title, model in models.items()]
    return {"title": "The best architecture in each objective", "config": STYLE, "concat": panels, "columns": 4}


def _architecture(title: str, model: Row) -> Chart:
    """A column of boxes from input to output, placed in pixels."""
    rows, top = [], 0
    for gene in [*model["genome"], {"gene": "classes"}]:
        settings = [f"{key} {value}" for key, value in gene.items() if key != "gene"]
        lines = [gene["gene"], *(", ".join(settings[start : start + 2]) for start in range(0, len(settings), 2))]
        bottom = top + LINE_PIXELS * len(lines) + GAP_PIXELS
        rows.append(
            {"gene": gene["gene"], "lines": lines, "top": top, "bottom": bottom, "from": max(0, top - GAP_PIXELS)}
        )
        top = bottom + GAP_PIXELS

    def spanning(start: str, end: str) -> Row:
        return {"y": _axis(start, None, scale=None, axis=None), "y2": {"field": end}}

    fill = _axis("gene", None, "nominal", scale={"scheme": "set3"}, legend=None)
    text = {"type": "text", "fontSize": 10, "lineHeight": LINE_PIXELS, "baseline": "top", "dy": GAP_PIXELS / 2}
    layers = [
        {"mark": {"type": "rule", "x": BOX_PIXELS / 2}, "encoding": spanning("from", "top")},
        {"mark": {"type": "rect", "cornerRadius": 6}, "encoding": spanning("top", "bottom") | {"color": fill}},
        {"mark": text, "encoding": {"y": spanning("top", "top")["y"], "text": {"field": "lines"}}},
    ]
    costs = f"validation {model['validation_accuracy']:.3f}, {model['latency_ms']:.3g} ms"
    heading = {"text": title, "subtitle": [model["file"], costs]}
    return {"title": heading, "data": {"values": rows}, "layer": layers, "width": BOX_PIXELS, "height": top}
