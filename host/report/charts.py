"""Vega-Lite specifications, from which both the page's plots and the figure files are drawn."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from host.records.candidate import Candidate, State
from host.records.display import BLUE, RED, STYLE, Chart, Row, axis, chart, zoom
from host.records.genome import Gene
from host.records.measurement import Measurement, Trace
from host.report.summary import ResultModel

MAX_POINTS = 3000
BOX_PIXELS, LINE_PIXELS, GAP_PIXELS = 200, 12, 10
COSTS = {"latency_ms": "Time, ms", "energy_mj": "Energy, mJ", "memory_bytes": "Memory, bytes"}
ROLE_COLOURS = {"other": "#b8c2cc", "Pareto front": BLUE, "recommended": RED}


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
        if record is not None:  # so that a search that has stalled does not seem to rise
            end_s = max(candidate.decided_at_s or 0 for candidate in candidates)
            rows.append({"run": name, "minutes": end_s / 60, "fitness": record})
        shown = sorted(by_generation.items())[:: 1 + len(by_generation) // MAX_POINTS]
        rows += [{"run": name, "generation": generation, "fitness": fitness} for generation, fitness in shown]

    def panel(field: str, title: str, interpolation: str) -> Chart:
        encoding = {
            "x": axis(field, field.capitalize(), axis={"tickMinStep": 1}),
            "y": axis("fitness", title, scale={"zero": False}),
            "color": axis("run", None, "nominal", legend={"orient": "bottom", "labelLimit": 400}),
        }
        mark = {"type": "line", "point": True, "tooltip": True, "interpolate": interpolation}
        return {"mark": mark, "encoding": encoding, "params": zoom(field + "_zoom"), "width": 390, "height": 240}

    panels = [panel("generation", "Best of the generation", "linear"), panel("minutes", "Best so far", "step-after")]
    return chart("Fitness", rows, hconcat=panels)


def candidates_chart(rows: Sequence[Row], score_title: str, origin: str) -> Chart:
    """Beyond MAX_POINTS, evenly spaced ones stand for those that are off the front."""
    others = [row for row in rows if row["role"] == "other"]
    shown = others[:: 1 + len(others) // MAX_POINTS] + [row for row in rows if row["role"] != "other"]
    shown.sort(key=lambda row: list(ROLE_COLOURS).index(row["role"]))
    colours = {"domain": list(ROLE_COLOURS), "range": list(ROLE_COLOURS.values())}
    panels = [
        {
            "mark": {"type": "circle", "size": 50, "opacity": 0.9, "tooltip": {"content": "data"}},
            "encoding": {
                "x": axis(cost, title, scale={"type": "log", "nice": False, "padding": 8}, axis={"format": "~g"}),
                "y": axis("validation", score_title, scale={"zero": False}),
                "color": axis("role", None, "nominal", scale=colours, legend={"orient": "bottom"}),
            },
            "params": zoom(cost + "_zoom"),
            "width": 245,
            "height": 260,
        }
        for cost, title in COSTS.items()
        if shown[0][cost] is not None
    ]
    count = f"{len(rows):,}" if len(shown) == len(rows) else f"{len(shown):,} of {len(rows):,}"
    return chart(f"{count} trained candidates ({origin})", shown, hconcat=panels)


def trace_chart(trace: Trace, origin: str) -> Chart:
    rows = [{"ms": round(i * trace.step_ms, 3), "mA": current} for i, current in enumerate(trace.currents_ma)]
    window = {
        "data": {"values": [{"ms": trace.window_start_ms, "end": trace.window_start_ms + trace.window_ms}]},
        "mark": {"type": "rect", "color": BLUE, "opacity": 0.15},
        "encoding": {"x": axis("ms", "Time, ms"), "x2": {"field": "end"}},
    }
    line = {
        "mark": {"type": "line", "tooltip": True},
        "encoding": {"x": axis("ms", "Time, ms"), "y": axis("mA", "Current, mA")},
        "params": zoom("zoom"),
    }
    title = f"Current ({origin}); inferences in the shaded window: {trace.inferences}"
    return chart(title, rows, layer=[window, line], width=820, height=180)


def _bars(title: str, rows: Sequence[Row], label: str, value: str) -> Chart:
    encoding = {"y": axis(label, None, "nominal", sort=None), "x": axis(value, value, axis={"tickCount": 8})}
    return chart(title, rows, mark={"type": "bar", "tooltip": {"content": "data"}}, encoding=encoding, width=560)


def layers_chart(cost: Measurement) -> Chart:
    ms_per_cycle = cost.latency_ms / cost.cycles
    rows = [
        {
            "layer": f"{layer.index} {layer.operator} {'x'.join(map(str, layer.output_shape[1:]))}",
            "ms": layer.cycles * ms_per_cycle,
            "multiply-adds": layer.multiply_adds,
        }
        for layer in cost.layers
    ]
    return _bars(f"Time per layer ({cost.origin})", rows, "layer", "ms")


def rejections_chart(candidates: Sequence[Candidate]) -> Chart | None:
    reasons = Counter(
        re.sub(r"^[\d.e+]+ (.*) is (over the limit of .*)", r"\2 \1", re.sub(r"needs [\d,]+", "needs more", reason))
        for candidate in candidates
        if candidate.reason and candidate.state is not State.CONFIRMED
        for reason in candidate.reason.split("; ")
    )
    rows = [{"reason": reason, "candidates": count} for reason, count in reasons.most_common(12)]
    return _bars("Why candidates were dropped", rows, "reason", "candidates") if rows else None


def architectures_chart(models: Mapping[str, ResultModel]) -> Chart:
    panels = [_architecture(title, model) for title, model in models.items()]
    return {"title": "The best architecture in each objective", "config": STYLE, "concat": panels, "columns": 4}


def _architecture(title: str, model: ResultModel) -> Chart:
    """A column of boxes from input to output, placed in pixels."""
    rows = []
    top = 0
    for gene in (*model.candidate.genome, Gene("output")):
        settings = [f"{key} {value}" for key, value in gene.settings]
        lines = [gene.name, *(", ".join(settings[start : start + 2]) for start in range(0, len(settings), 2))]
        bottom = top + LINE_PIXELS * len(lines) + GAP_PIXELS
        rows.append({"gene": gene.name, "lines": lines, "top": top, "bottom": bottom, "from": max(0, top - GAP_PIXELS)})
        top = bottom + GAP_PIXELS

    def spanning(start: str, end: str) -> Row:
        return {"y": axis(start, None, scale=None, axis=None), "y2": {"field": end}}

    fill = axis("gene", None, "nominal", scale={"scheme": "set3"}, legend=None)
    text = {"type": "text", "fontSize": 10, "lineHeight": LINE_PIXELS, "baseline": "top", "dy": GAP_PIXELS / 2}
    layers = [
        {"mark": {"type": "rule", "x": BOX_PIXELS / 2}, "encoding": spanning("from", "top")},
        {"mark": {"type": "rect", "cornerRadius": 6}, "encoding": spanning("top", "bottom") | {"color": fill}},
        {"mark": text, "encoding": {"y": spanning("top", "top")["y"], "text": {"field": "lines"}}},
    ]
    heading = {"text": title, "subtitle": [model.file, f"validation {model.headline:.3g}, {model.cost.in_words}"]}
    return {"title": heading, "data": {"values": rows}, "layer": layers, "width": BOX_PIXELS, "height": top}
