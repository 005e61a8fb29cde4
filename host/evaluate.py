"""Give the accuracy and confusion matrix of a searched model, with the arithmetic of the device."""

import tempfile
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from host import cli
from host.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.tflite")
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA", help="default: the built-in synthetic words")
    parser.add_argument(
        "--part",
        choices=("train", "validation", "test", "all"),
        help="default: test if DATA names a test part or the model was searched on it, otherwise all",
    )


def run(arguments: Namespace) -> cli.Outcome:
    from codegen.graph import require
    from codegen.tflite_reader import parse_graph, read_model_file
    from host.data.catalogue import PARTS, catalogue
    from host.data.clips import BASE_RATE_HZ
    from host.data.dataset import decode_dataset
    from host.data.sources import BUILT_IN, data_folder
    from host.data.splitting import split_catalogue
    from host.measuring.accuracy import evaluate_model
    from host.report.terminal import table

    source = arguments.data or BUILT_IN
    with cli.about_model(arguments.model), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        graph = parse_graph(read_model_file(arguments.model))
        require(
            graph.labels and graph.sample_rate, "it does not take raw audio; `evaluate` needs a model from `evolve`"
        )
        assert graph.labels and graph.sample_rate
        require(
            len(graph.inputs) == 1 and graph.outputs[0].size == len(graph.labels), "its labels do not fit its output"
        )
        found = catalogue(data_folder(source, Path(scratch)), graph.labels, allow_absent_classes=True)
        holds_training_clips = found.fingerprint == graph.data_fingerprint or "test" in found.given_parts
        part = arguments.part or ("test" if holds_training_clips else "all")
        parts, split = list(PARTS) if part == "all" else [part], split_catalogue(found)
        if not any(split.entries[name] for name in parts):
            raise InputError(f"{source} has no clips of {', '.join(graph.labels)} in the part {part!r}")
        clip_samples = round(graph.inputs[0].size * BASE_RATE_HZ / graph.sample_rate)
        result = evaluate_model(graph, decode_dataset(found, split, Path(scratch), parts, clip_samples), parts)
    rows = ([label, *counts] for label, counts in zip(result.labels, result.confusion_matrix, strict=True))
    low, high = result.confidence_interval
    absent = [label for label, counts in zip(result.labels, result.confusion_matrix, strict=True) if not any(counts)]
    notes = [f"No clips of: {', '.join(absent)}"] * bool(absent)
    notes += [f"Not among the model's classes: {', '.join(found.unused_words)}"] * bool(found.unused_words)
    return cli.Outcome(
        asdict(result) | {"part": part, "notes": notes},
        [
            *notes,
            table("Rows: true class", ["", *result.labels], rows),
            f"Accuracy on {result.clips} clips ({part}): {result.accuracy:.4f}, 95% interval {low:.3f} to {high:.3f}",
        ],
    )


if __name__ == "__main__":
    cli.main("evaluate")
