"""What a task hands to the report: cards, tables, and plots as Vega-Lite specifications."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Chart = dict[str, Any]
Row = dict[str, Any]
BLUE, RED, GREY = "#2b83cf", "#e0532a", "#8d99a6"  # each shows on white and on a dark page
STYLE = {
    "view": {"stroke": None},
    "axis": {"gridColor": "#eee", "labelLimit": 330, "labelFontSize": 11},
    "axisQuantitative": {"labelOverlap": "greedy", "labelSeparation": 8, "labelFlush": False},
    "legend": {"orient": "bottom", "labelLimit": 300, "labelFontSize": 11},
    "title": {"anchor": "start"},
}
ROOMY = {"zero": False, "nice": False, "padding": 12}  # a scale that leaves its outermost dots whole


@dataclass(frozen=True, kw_only=True)
class Card:
    title: str
    value: str
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Listing:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


def axis(field: str, title: str | None, kind: str = "quantitative", **more: Any) -> Row:
    return {"field": field, "title": title, "type": kind, **more}


def tip(field: str, title: str, style: str | None = None) -> Row:
    """A line of a tooltip. A number has a `style`, in D3's notation."""
    return axis(field, title, format=style) if style else axis(field, title, "nominal")


def chart(title: str, rows: Sequence[Row], **rest: Any) -> Chart:
    return {"title": title, "data": {"values": rows}, "config": STYLE, **rest}


def zoom(name: str) -> list[Row]:
    on_shift = {"type": "interval", "zoom": "wheel![event.shiftKey]"}  # so that the page still scrolls
    return [{"name": name, "select": on_shift, "bind": "scales"}]
