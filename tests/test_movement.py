import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.model_builder import ModelBuilder
from codegen.graph import Operator, Tensor
from codegen.program import compile_graph
from codegen.step import Target
from tests.support import assert_equals_tflm

dtypes = st.sampled_from(["int8", "int16", "float32"])
shapes = st.lists(st.integers(1, 6), min_size=1, max_size=4).map(tuple)
X = "the source"


def check(board, dtype, shape, kind, inputs, result_shape, table="", **options):
    builder = ModelBuilder(0, dtype)
    source = builder.input(*shape)
    builder.add(
        kind, [source if i is X else i for i in inputs], builder.tensor(result_shape, like=source), table, **options
    )
    assert_equals_tflm(builder.graph(), board)
    return builder.graph()


@given(dtypes, shapes, st.data())
def test_transpose(virtual_board, dtype, shape, data):
    order = data.draw(st.permutations(range(len(shape))))
    graph = check(virtual_board, dtype, shape, "TRANSPOSE", [X, order], [shape[axis] for axis in order])
    assert not any(layer.constant_bytes for layer in compile_graph(graph, Target.DSP).layers)  # loops, not a table


@given(dtypes, shapes, st.data())
def test_strided_slice(virtual_board, dtype, shape, data):
    slices = [data.draw(st.slices(size).filter(lambda s, size=size: range(size)[s])) for size in shape]
    starts, ends, steps = (
        [getattr(s, name) or default for s in slices] for name, default in (("start", 0), ("stop", 0), ("step", 1))
    )
    masks = {
        f"{mask}Mask": sum((getattr(s, name) is None) << i for i, s in enumerate(slices))
        for mask, name in (("Begin", "start"), ("End", "stop"))
    }
    check(
        virtual_board,
        dtype,
        shape,
        "STRIDED_SLICE",
        [X, starts, ends, steps],
        np.zeros(shape)[*slices].shape,
        "StridedSlice",
        **masks,
    )


@given(dtypes, shapes, st.data())
def test_pad(virtual_board, dtype, shape, data):
    widths = data.draw(
        st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=len(shape), max_size=len(shape))
    )
    check(virtual_board, dtype, shape, "PAD", [X, widths], np.pad(np.zeros(shape), widths).shape, "Pad")


@given(dtypes, shapes, st.integers(0, 3), st.integers(1, 4), st.booleans())
def test_split_and_join_in_another_order(virtual_board, dtype, shape, axis, count, adds_axis):
    builder, axis = ModelBuilder(0, dtype), axis % len(shape)
    combine = np.stack if adds_axis else np.concatenate
    source = builder.input(*combine([np.zeros(shape)] * count, axis).shape)
    parts = [builder.tensor(shape, like=source) for _ in range(count)]
    if adds_axis and dtype != "int16":  # the reference packs no int16
        builder.operators.append(Operator("UNPACK", [source], parts, {"Num": count, "Axis": axis}, "UnpackOptions"))
        builder.add(
            "PACK", parts[::-1], builder.tensor(source.shape, like=source), "Pack", Axis=axis, ValuesCount=count
        )
    else:
        source.shape = np.concatenate([np.zeros(shape)] * count, axis).shape
        inputs = [Tensor.constant(np.array([axis], np.int32)), source]
        builder.operators.append(Operator("SPLIT", inputs, parts, {"NumSplits": count}, "SplitOptions"))
        builder.add("CONCATENATION", parts[::-1], builder.tensor(source.shape, like=source), "Concatenation", Axis=axis)
    assert_equals_tflm(builder.graph(builder.operators[-1].output, parts[0]), virtual_board)


@given(
    st.sampled_from(["int8", "float32"]),
    st.sampled_from(["BILINEAR", "NEAREST_NEIGHBOR"]),
    st.lists(st.integers(1, 13), min_size=4, max_size=4),
    st.sampled_from(["AlignCorners", "HalfPixelCenters", None]),
)
def test_resize(virtual_board, dtype, method, sizes, mode):
    table, options = "Resize" + method.title().replace("_", ""), {mode: True} if mode else {}
    check(
        virtual_board,
        dtype,
        (1, *sizes[:2], 3),
        f"RESIZE_{method}",
        [X, sizes[2:]],
        (1, *sizes[2:], 3),
        table,
        **options,
    )


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize(
    ("shape", "kind", "inputs", "result_shape", "table", "options"),
    [
        ((2, 5, 6), "SLICE", [X, [1, 1, 2], [1, -1, 3]], (1, 4, 3), "", {}),
        (
            (2, 5, 6),
            "STRIDED_SLICE",
            [X, [0, -1, 0], [2, 0, 6], [1, 1, 1]],
            (2, 6),
            "StridedSlice",
            {"ShrinkAxisMask": 2},
        ),
        ((2, 7, 3), "GATHER", [X, [[6, 0], [2, 2], [1, 5]]], (2, 3, 2, 3), "Gather", {"Axis": 1}),
        ((4, 5), "MIRROR_PAD", [X, [[2, 1], [0, 3]]], (7, 8), "MirrorPad", {"Mode": 0}),
        ((4, 5), "MIRROR_PAD", [X, [[2, 1], [0, 3]]], (7, 8), "MirrorPad", {"Mode": 1}),
        ((1, 2, 3, 8), "DEPTH_TO_SPACE", [X], (1, 4, 6, 2), "DepthToSpace", {"BlockSize": 2}),
        ((1, 4, 6, 2), "SPACE_TO_DEPTH", [X], (1, 2, 3, 8), "SpaceToDepth", {"BlockSize": 2}),
        ((1, 6, 6, 2), "SPACE_TO_BATCH_ND", [X, [2, 3], [[0, 0], [0, 0]]], (6, 3, 2, 2), "", {}),
        ((6, 3, 2, 2), "BATCH_TO_SPACE_ND", [X, [2, 3], [[1, 0], [1, 1]]], (1, 5, 4, 2), "", {}),
        ((3, 1), "BROADCAST_TO", [X, [2, 3, 4]], (2, 3, 4), "", {}),
        ((3, 4), "REVERSE_V2", [X, [1]], (3, 4), "", {}),
    ],
)
def test_other_rearrangements(virtual_board, dtype, shape, kind, inputs, result_shape, table, options):
    check(virtual_board, dtype, shape, kind, inputs, result_shape, table, **options)


def test_a_model_with_nothing_to_compute(virtual_board):
    check(virtual_board, "int8", (2, 3), "RESHAPE", [X, [6]], (6,))


def test_gather_with_indices_that_are_an_input(virtual_board):
    builder = ModelBuilder(0)
    table = builder.constant(9, 5)
    builder.inputs.append(Tensor((4,), np.dtype(np.int32)))
    builder.add("GATHER", [table, *builder.inputs], builder.tensor((4, 5), like=table), "Gather")
    assert_equals_tflm(builder.graph(), virtual_board, [np.array([8, 0, 3, 3], np.int32)])


def test_each_batch_gathers_by_its_own_indices(virtual_board):
    builder = ModelBuilder(0)
    source = builder.input(2, 3, 5, 4)
    output = builder.tensor((2, 3, 2, 4), like=source)
    builder.add("GATHER", [source, [[4, 0], [1, 3]]], output, "Gather", Axis=2, BatchDims=1)
    assert_equals_tflm(builder.graph(), virtual_board)
