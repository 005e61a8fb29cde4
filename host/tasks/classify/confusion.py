"""What a confusion matrix says about each class, and its plot."""

from collections.abc import Sequence
from statistics import fmean

from host.records.display import Chart, axis, chart
from host.records.score import Figures

MAX_MATRIX_CLASSES = 40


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
    rows = [
        {"true": true, "answer": answer, "examples": count, "share": count / max(1, sum(counts))}
        for true, counts in zip(labels, matrix, strict=True)
        for answer, count in zip(labels, counts, strict=True)
        if count or len(labels) <= MAX_MATRIX_CLASSES
    ]
    order, side = {"domain": labels}, min(820, max(160, 36 * len(labels)))
    ink = {"condition": {"test": "datum.share > 0.5", "value": "white"}, "value": "#222"}
    shade = axis("share", None, scale={"scheme": "blues", "domain": [0, 1]}, legend=None)
    layers: list[Chart] = [{"mark": {"type": "rect", "tooltip": {"content": "data"}}, "encoding": {"color": shade}}]
    if len(labels) <= MAX_MATRIX_CLASSES:
        layers.append({"mark": "text", "encoding": {"text": axis("examples", None), "color": ink}})
    encoding = {
        "x": axis("answer", "Answer", "nominal", scale=order),
        "y": axis("true", "True class", "nominal", scale=order),
    }
    return chart("Confusion on the test part", rows, layer=layers, encoding=encoding, width=side, height=side)
