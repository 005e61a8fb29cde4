"""Cycles for each input value of the layers that have no weights, on the virtual board.

python -m benchmarks.elementwise
"""

from collections.abc import Callable

from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.graph import Tensor
from codegen.tflite_writer import serialise_graph
from host.board.choice import BoardChoice
from host.board.connection import open_board
from host.commands import cli
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.report.terminal import table

SHAPE = (1, 12, 12, 32)
LAYERS: dict[str, Callable[[ModelBuilder, Tensor], Tensor]] = {
    "QUANTIZE from float32": lambda b, x: b.add("QUANTIZE", [x], ModelBuilder(0).tensor(SHAPE)),
    "ADD": lambda b, x: b.binary("ADD", x, b.input(*SHAPE)),
    "MUL": lambda b, x: b.binary("MUL", x, b.input(*SHAPE)),
    "MUL by a value for each channel": lambda b, x: b.binary("MUL", x, b.input(1, 1, 1, SHAPE[-1])),
    "LEAKY_RELU": lambda b, x: b.add("LEAKY_RELU", [x], b.tensor(SHAPE), "LeakyRelu", Alpha=0.2),
    "AVERAGE_POOL_2D, whole image": lambda b, x: b.pool(x, "AVERAGE_POOL_2D", (12, 12), (1, 1), Padding.VALID),
    "AVERAGE_POOL_2D, 2 by 2": lambda b, x: b.pool(x, "AVERAGE_POOL_2D", (2, 2), (2, 2)),
    "MEAN, whole image": lambda b, x: b.reduce("MEAN", x, [1, 2]),
}
TARGET_CYCLES = {"QUANTIZE from float32": 14.0, "MUL": 9.3, "LEAKY_RELU": 9.3, "AVERAGE_POOL_2D, 2 by 2": 2.0}


def main() -> None:
    rows = []
    with open_board(BoardChoice("virtual", ppk2="none")) as board:
        for name, add_layer in LAYERS.items():
            builder = ModelBuilder(0, "float32" if "float32" in name else "int8")
            add_layer(builder, builder.input(*SHAPE))
            model = deploy(serialise_graph(builder.graph()), "compiled", board.runner.identity)
            cycles = measure(board, model, thorough=False).cycles / builder.inputs[0].size
            rows.append((name, cycles, TARGET_CYCLES.get(name, "")))
    cli.console(stderr=False).print(table("Cycles for each value (simulated)", ("Layer", "Cycles", "Target"), rows))


if __name__ == "__main__":
    main()
