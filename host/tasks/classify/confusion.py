"""What a confusion matrix says about each class, and its plot."""

from collections.abc import Sequence
from statistics import fmean

from host.records.display import BLUE, RED, Chart, axis, chart, tip
from host.records.score import Figures

MAX_COUNTED_CLASSES = 60
LEAST_FONT_PIXELS = 7


def class_figures(figures: Figures) -> Figures:
    """A class without examples has no recall, and does not count in the balanced accuracy."""
    matrix = figures["confusion_matrix"]
    totals = [sum(counts) for counts in matrix]
    recalls = [matrix[index][index] / total if total else None for index, total in enumerate(totals)]
    return {
        "balanced_accuracy": fmean(recall for recall in recalls if recall is not None),
        "recall": dict(zip(figures["labels"], recalls, strict=True)),
        "largest_class_share": max(totals) / sum(totals),
    }


def confusion_chart(labels: Sequence[str], matrix: Sequence[Sequence[int]]) -> Chart:
    """Its text follows the size of a cell, which depends on the page's width."""
    rows = [
        {"true": true, "answer": answer, "examples": count, "share": count / total}
        for true, counts, total in zip(labels, matrix, map(sum, matrix), strict=True)
        for answer, count in zip(labels, counts, strict=True)
        if count
    ]
    side, cell_pixels = min(820, max(160, 36 * len(labels))), f"width / {len(labels)}"
    cells = {
        "color": {"condition": {"test": "datum['true'] === datum.answer", "value": BLUE}, "value": RED},
        "opacity": axis("share", None, scale={"type": "sqrt", "domain": [0, 1], "range": [0.15, 0.7]}, legend=None),
    }
    layers: list[Chart] = [{"mark": "rect", "encoding": cells}]
    if len(labels) <= MAX_COUNTED_CLASSES:
        digits = len(str(max(map(max, matrix))))
        font_pixels = f"min(12, 1.6 * {cell_pixels} / {max(2, digits)})"
        size = {"expr": f"{font_pixels} < {LEAST_FONT_PIXELS} ? 0 : {font_pixels}"}
        layers.append({"mark": {"type": "text", "fontSize": size}, "encoding": {"text": axis("examples", None)}})
    names = {
        "labelFontSize": {"expr": f"clamp({cell_pixels}, {LEAST_FONT_PIXELS}, 11)"},
        "labelLimit": 90,
        "grid": len(labels) <= MAX_COUNTED_CLASSES,
        "tickBand": "extent",
        "labelOverlap": len(labels) > MAX_COUNTED_CLASSES,
    }
    encoding = {
        "x": axis("answer", "Answer", "nominal", scale={"domain": labels}, axis=names),
        "y": axis("true", "True class", "nominal", scale={"domain": labels}, axis=names),
        "tooltip": [
            tip("true", "True class"),
            tip("answer", "Answer"),
            tip("examples", "Examples", ","),
            tip("share", "Share of the class", ".1%"),
        ],
    }
    title = "Answers on the test part; the wrong ones are red"
    return chart(title, rows, layer=layers, encoding=encoding, width=side, height=side)
