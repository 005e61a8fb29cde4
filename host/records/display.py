"""What a task hands to the report: cards, tables, and plots as Vega-Lite specifications."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Chart = dict[str, Any]
Row = dict[str, Any]
BLUE, RED = "#1f6fb2", "#d1451c"
STYLE = {"view": {"stroke": None}, "axis": {"gridColor": "#eee", "labelLimit": 330}, "title": {"anchor": "start"}}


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


def chart(title: str, rows: Sequence[Row], **rest: Any) -> Chart:
    return {"title": title, "data": {"values": rows}, "config": STYLE, **rest}


def zoom(name: str) -> list[Row]:
    on_shift = {"type": "interval", "zoom": "wheel![event.shiftKey]"}  # so that the page still scrolls
    return [{"name": name, "select": on_shift, "bind": "scales"}]
