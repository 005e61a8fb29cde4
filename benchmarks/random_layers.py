"""Cycles per multiply-add on seeded layers of shapes that nothing was tuned to, the worst first.

python -m benchmarks.random_layers [--seed N] [--count N] [--dtype int8|int16|float32] [--kind KIND]
"""

from argparse import ArgumentParser
from statistics import geometric_mean

from tflite import ActivationFunctionType as Activation
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.tflite_writer import serialise_graph
from host.board.choice import BoardChoice
from host.board.connection import open_board
from host.commands import cli
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.report.terminal import table

KINDS = ("convolution", "pointwise", "temporal", "grouped", "depthwise", "temporal depthwise", "dense")
SHOWN = 15
TARGET_CYCLES = {
    "int8": {"3x3 convolution": 0.9, "depthwise": 2.0, "temporal depthwise": 2.5},
    "float32": {"depthwise": 3.5},
}


def random_layer(seed: int, dtype: str) -> tuple[str, str, ModelBuilder]:
    """The kind of layer, its shape in words, and the model."""
    builder = ModelBuilder(seed, dtype)
    random, kind = builder.random, KINDS[seed % len(KINDS)]

    def between(low: int, high: int) -> int:
        return int(random.integers(low, high + 1))

    activation = Activation.RELU if random.random() < 0.7 else Activation.NONE
    if kind == "dense":
        source = builder.input(1, between(16, 900))
        return kind, f"{source.size} to {builder.dense(source, between(2, 130), activation).size}", builder
    is_temporal, is_depthwise = kind.startswith("temporal"), kind.endswith("depthwise")
    size = (between(20, 120), 1) if is_temporal else (between(9, 22), between(9, 22))
    taps = between(2, 9) if is_temporal else 1 if kind == "pointwise" else int(random.choice([2, 3, 3, 3, 5]))
    stride, dilation = [(1, 1), (1, 1), (2, 1), (1, 2)][between(0, 3)]
    kernel, strides, dilations = ((n, 1 if is_temporal else n) for n in (taps, stride, dilation))
    groups = between(2, 4) if kind == "grouped" else 1
    inputs = groups * between(1 if kind == "convolution" else 3, 50 // groups)
    outputs = inputs if is_depthwise else groups * between(4, 50 // groups)
    padding = Padding.SAME if random.random() < 0.7 else Padding.VALID
    source = builder.input(1, *size, inputs)
    builder.convolution(source, outputs, kernel, strides, dilations, padding, activation, groups, is_depthwise)
    shape = f"{size[0]}x{size[1]}x{inputs} to {outputs}, kernel {taps}, stride {stride}, dilation {dilation}"
    return kind, shape, builder


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=140)
    parser.add_argument("--dtype", default="int8")
    parser.add_argument("--kind", choices=KINDS)
    arguments, rows = parser.parse_args(), []
    with open_board(BoardChoice("virtual", ppk2="none")) as board:
        for seed in range(arguments.seed, arguments.seed + arguments.count):
            kind, shape, builder = random_layer(seed, arguments.dtype)
            if arguments.kind not in (None, kind):
                continue
            model = deploy(serialise_graph(builder.graph()), "compiled", board.runner.identity)
            rows.append(
                (kind, shape, measure(board, model, thorough=False).cycles / builder.operators[0].multiply_adds)
            )
    rows.sort(key=lambda row: -row[2])
    by_kind = {kind: [row for row in rows if row[0] == kind] for kind in KINDS}
    by_kind["3x3 convolution"] = [row for row in by_kind["convolution"] if "kernel 3," in row[1]]
    by_kind["the same, stride and dilation 1"] = [r for r in by_kind["3x3 convolution"] if "1, dilation 1" in r[1]]
    targets = TARGET_CYCLES.get(arguments.dtype, {})
    summary = [
        (kind, geometric_mean(row[2] for row in of), targets.get(kind, ""), of[0][2], of[0][1])
        for kind, of in by_kind.items()
        if of
    ]
    console, headings = cli.console(stderr=False), ("Kind", "Geometric mean", "Target", "Worst", "Its shape")
    console.print(table("Cycles per multiply-add (simulated)", headings, summary))
    console.print(table("The worst layers", ("Kind", "Shape", "Cycles"), rows[:SHOWN]))


if __name__ == "__main__":
    main()
