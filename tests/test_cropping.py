"""Rows and columns that no layer reads."""

from hypothesis import given
from hypothesis import strategies as st
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.program import compile_graph
from codegen.step import Target
from tests.support import assert_equals_tflm
from tests.test_kernels import dtypes, pairs, seeds

layers = st.tuples(
    st.sampled_from(["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D"]),
    pairs(1, 3),
    pairs(1, 3),
    st.sampled_from([Padding.VALID, Padding.VALID, Padding.SAME]),
)


@given(seeds, dtypes, pairs(9, 30), st.lists(layers, min_size=2, max_size=4))
def test_chains_of_windows(virtual_board, seed, dtype, size, chain):
    builder = ModelBuilder(seed, dtype)
    x = builder.input(1, *size, 6)
    for kind, kernel, stride, padding in chain:
        padding = padding if min(x.shape[1:3]) >= 3 else Padding.SAME
        if "POOL" in kind:
            x = builder.pool(x, kind, kernel, stride, padding)
        else:
            x = builder.convolution(x, 6, kernel, stride, padding=padding, depthwise=kind != "CONV_2D")
    assert_equals_tflm(builder.graph(), virtual_board)


def test_it_spreads_backwards_and_the_files_shapes_stay(virtual_board):
    builder = ModelBuilder(0)
    x = builder.input(1, 28, 28, 1)
    for _ in range(2):
        x = builder.convolution(x, 16, (3, 3), padding=Padding.VALID)
        x = builder.pool(x, "MAX_POOL_2D", (2, 2), (2, 2), Padding.VALID)
    program = compile_graph(builder.graph(), Target.DSP)
    assert [layer.output.size_bytes for layer in program.layers] == [16 * side**2 for side in (24, 12, 10, 5)]
    assert [operator.output.shape[1] for operator in builder.operators] == [26, 13, 11, 5]
    assert_equals_tflm(builder.graph(), virtual_board)
