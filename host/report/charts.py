"""Vega-Lite specifications, from which both the page's plots and the figure files are drawn."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from host.records.candidate import Candidate, State
from host.records.display import BLUE, GREY, RED, ROOMY, STYLE, Chart, Row, axis, chart, tip, zoom
from host.records.genome import Gene
from host.records.measurement import Measurement, Trace
from host.records.objective import Fitness
from host.report.choices import FRONT, OTHER, RECOMMENDED, evenly
from host.report.summary import ResultModel

MAX_POINTS, MAX_GENERATIONS, MAX_REASONS = 3000, 300, 12
LOGARITHMIC_RATIO = 10
BOX_PIXELS, LINE_PIXELS, GAP_PIXELS = 200, 12, 10
ROLE_COLOURS = {OTHER: GREY, FRONT: BLUE, RECOMMENDED: RED}


def fitness_chart(runs: Mapping[str, Sequence[Candidate]]) -> Chart:
    records, generations = [], []
    for name, candidates in runs.items():
        by_generation: dict[int, float] = {}
        record = None
        for candidate in sorted(candidates, key=lambda c: c.decided_at_s or 0):
            if (fitness := candidate.fitness) is not None:
                by_generation[candidate.generation] = max(fitness, by_generation.get(candidate.generation, fitness))
                if record is None or fitness > record:
                    record = fitness
                    records.append({"run": name, "minutes": (candidate.decided_at_s or 0) / 60, "fitness": fitness})
        if record is not None:  # so that a search that has stalled does not seem to rise
            end_s = max(candidate.decided_at_s or 0 for candidate in candidates)
            records.append({"run": name, "minutes": end_s / 60, "fitness": record})
        shown = evenly(sorted(by_generation.items()), MAX_GENERATIONS)
        generations += [{"run": name, "generation": number, "fitness": fitness} for number, fitness in shown]

    def panel(rows: Sequence[Row], field: str, ticks: Row, title: str, interpolation: str) -> Chart:
        legend = {"direction": "vertical"} if len(runs) > 1 else None
        encoding = {
            "x": axis(field, field.capitalize(), scale=ROOMY | {"zero": True}, axis=ticks),
            "y": axis("fitness", title, scale=ROOMY),
            "color": axis("run", None, "nominal", scale={"domain": list(runs)}, legend=legend),
            "tooltip": [tip("run", "Run"), tip(field, field.capitalize(), ",.2~f"), tip("fitness", "Fitness", ".4f")],
        }
        mark = {"type": "line", "point": True, "interpolate": interpolation}
        size = {"width": 390, "height": 220}
        return {"data": {"values": rows}, "mark": mark, "encoding": encoding, "params": zoom(f"{field}_zoom"), **size}

    panels = [
        panel(records, "minutes", {}, "Best so far", "step-after"),
        panel(generations, "generation", {"tickMinStep": 1, "format": ",d"}, "Best of the generation", "linear"),
    ]
    return chart("Fitness", [], hconcat=panels)


def _plotted_costs(cost: Measurement, fitness: Fitness) -> dict[str, tuple[str, float | None]]:
    """By field, with their titles."""
    costs = {"time": ("Time, ms", cost.latency_ms), "energy": ("Energy, mJ", cost.energy_mj)}
    if cost.counts_instructions:
        costs = {"time": ("Instructions", cost.cycles)}
    elif cost.calls_per_s:
        costs = {"time": ("Processor load, %", cost.load_percent), "energy": ("Mean current, mA", cost.mean_current_ma)}
    return costs | {"memory": ("Memory, kB", fitness.memory_bytes(cost) / 1000)}


def candidates_chart(models: Sequence[ResultModel], roles: Mapping[int, str], fitness: Fitness) -> Chart:
    """Beyond MAX_POINTS, evenly spaced ones stand for those that are off the front."""
    by_role = {role: [model for model in models if roles[model.candidate.id] == role] for role in ROLE_COLOURS}
    by_role[OTHER] = evenly(by_role[OTHER], MAX_POINTS)
    rows = [
        {"candidate": model.candidate.id, "role": role, "score": model.headline, "fitness": model.candidate.fitness}
        | {field: value for field, (_, value) in _plotted_costs(model.cost, fitness).items()}
        for role, members in by_role.items()
        for model in members
    ]
    first = by_role[RECOMMENDED][0]
    score_title = f"Validation {first.task.headline_title}"
    costs = {field: title for field, (title, value) in _plotted_costs(first.cost, fitness).items() if value}
    tips = [tip("candidate", "Candidate"), tip("role", "Role"), tip("fitness", "Fitness", ".4f")]
    tips += [tip(field, title, ",.4~r") for field, title in {"score": score_title, **costs}.items()]
    colours = {"domain": list(ROLE_COLOURS), "range": list(ROLE_COLOURS.values())}
    is_other = f"datum.role === '{OTHER}'"
    panels = [
        {
            "mark": "circle",
            "encoding": {
                "x": _cost_axis(field, title, [row[field] for row in rows if row[field]]),
                "y": axis("score", score_title, scale=ROOMY),
                "color": axis("role", None, "nominal", scale=colours),
                "size": {"condition": {"test": is_other, "value": 45}, "value": 90},
                "opacity": {"condition": {"test": is_other, "value": 0.5}, "value": 1},
                "tooltip": tips,
            },
            "params": zoom(f"{field}_zoom"),
            "width": 245,
            "height": 230,
        }
        for field, title in costs.items()
    ]
    count = f"{len(rows):,}" if len(rows) == len(models) else f"{len(rows):,} of {len(models):,}"
    return chart(f"{count} trained candidates ({first.cost.origin})", rows, hconcat=panels)


def _cost_axis(field: str, title: str, costs: Sequence[Any]) -> Row:
    if max(costs) <= LOGARITHMIC_RATIO * min(costs):
        return axis(field, title, scale=ROOMY, axis={"format": ",~r"})
    powers = range(math.floor(math.log10(min(costs))), math.ceil(math.log10(max(costs))) + 1)
    ticks = [digit * 10.0**power for power in powers for digit in (1, 2, 5)]
    scale = {"type": "log", "nice": False, "padding": ROOMY["padding"]}
    return axis(field, title, scale=scale, axis={"format": ",~r", "values": ticks, "tickCount": len(ticks) * 4})


def trace_chart(trace: Trace, origin: str) -> Chart:
    rows = [{"ms": round(i * trace.step_ms, 3), "mA": current} for i, current in enumerate(trace.currents_ma)]
    window = {
        "data": {"values": [{"ms": trace.window_start_ms, "end": trace.window_start_ms + trace.window_ms}]},
        "mark": {"type": "rect", "color": BLUE, "opacity": 0.15},
        "encoding": {"x": axis("ms", "Time, ms"), "x2": {"field": "end"}},
    }
    tips = [tip("ms", "Time, ms", ",.3~f"), tip("mA", "Current, mA", ".3~r")]
    line = {
        "mark": {"type": "line", "color": BLUE},
        "encoding": {"x": axis("ms", "Time, ms"), "y": axis("mA", "Current, mA"), "tooltip": tips},
        "params": zoom("zoom"),
    }
    title = f"Current ({origin}); inferences in the shaded window: {trace.inferences}"
    return chart(title, rows, layer=[window, line], width=820, height=180)


def _bars(title: str, rows: Sequence[Row], label: str, value: str) -> Chart:
    encoding = {"y": axis(label, None, "nominal", sort=None), "x": axis(value, value, axis={"tickCount": 8})}
    return chart(title, rows, mark="bar", encoding=encoding, width=560)


def layers_chart(cost: Measurement) -> Chart:
    unit, per_cycle = ("instructions", 1) if cost.counts_instructions else ("ms", cost.latency_ms / cost.cycles)
    rows = [
        {
            "layer": f"{layer.index} {layer.operator} {'x'.join(map(str, layer.output_shape[1:]))}",
            unit: layer.cycles * per_cycle,
        }
        for layer in cost.layers
    ]
    return _bars(f"Each layer ({cost.origin})", rows, "layer", unit)


def reasons_for_dropping(candidates: Sequence[Candidate]) -> list[tuple[str, int]]:
    reasons = Counter(
        re.sub(r"^[\d.e+]+ (.*) is (over the limit of .*)", r"\2 \1", re.sub(r"needs [\d,]+", "needs more", reason))
        for candidate in candidates
        if candidate.reason and candidate.state is not State.CONFIRMED
        for reason in candidate.reason.split("; ")
    )
    return reasons.most_common(MAX_REASONS)


def rejections_chart(candidates: Sequence[Candidate]) -> Chart | None:
    rows = [{"reason": reason, "candidates": count} for reason, count in reasons_for_dropping(candidates)]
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
