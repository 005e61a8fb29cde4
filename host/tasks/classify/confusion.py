"""The plot of a confusion matrix."""

from collections.abc import Sequence

from host.records.display import Chart, axis, chart

MAX_MATRIX_CLASSES = 40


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
