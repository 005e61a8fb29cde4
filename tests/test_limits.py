"""Models that are too large for a board, or never finish."""

import numpy as np
import pytest

from benchmarks.model_builder import ModelBuilder
from codegen.graph import Operator
from codegen.tflite_writer import serialise_graph
from tests.operator_examples import plain, subgraph
from tests.support import as_json, assert_refused, command


def test_a_model_that_is_too_large_runs_on_the_board_without_limits(tmp_path):
    builder, path = ModelBuilder(0), tmp_path / "large.tflite"
    wide = builder.convolution(builder.input(1, 140, 140, 1), 16, (1, 1))
    builder.dense(builder.dense(builder.reduce("MEAN", wide, [1, 2]), 750), 750)
    path.write_bytes(serialise_graph(builder.graph()))
    assert_refused(command("bench", path, "--board", "virtual"), "the board has", "--board unlimited")
    result = as_json(command("bench", path, "--board", "unlimited", "--json"))
    assert result["matches_reference"] and result["simulated"]
    assert result["ram_bytes"] > 2**18 and result["flash_bytes"] > 2**19


@pytest.mark.parametrize("name", ["bench", "export"])
def test_a_loop_that_never_ends_is_refused(tmp_path, name):
    builder, path = ModelBuilder(0), tmp_path / "endless.tflite"
    source = builder.input(1, 256)

    def condition(inner, x):
        return [inner.add("EQUAL", [x, x], plain(x.shape, bool), "Equal")]

    def always(inner, x):
        return [inner.add("REDUCE_ALL", [*condition(inner, x), [0, 1]], plain((), np.bool_), "Reducer")]

    def body(inner, x):
        return [inner.dense(x, 256)]

    graphs = {"CondSubgraphIndex": always, "BodySubgraphIndex": body}
    subgraphs = {role: subgraph(builder, [source], build) for role, build in graphs.items()}
    output = builder.tensor(source.shape, like=source)
    builder.operators.append(Operator("WHILE", [source], [output], {}, "WhileOptions", subgraphs=subgraphs))
    path.write_bytes(serialise_graph(builder.graph()))
    options = ["--board", "virtual"] if name == "bench" else ["--out", tmp_path / "out"]
    assert_refused(command(name, path, *options, timeout=60), "WHILE loop does not end")
