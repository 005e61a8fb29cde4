"""A small model for each operator, in each type that it takes."""

import numpy as np
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.graph import Graph, Operator, Tensor
from codegen.kernels.binary import CHOICES
from codegen.kernels.logic import COMPARISONS
from codegen.kernels.unary import FLOAT_EXPRESSIONS, FLOAT_ONLY

BOTH, FLOAT = ("int8", "float32"), ("float32",)
IMAGE = (1, 4, 6, 4)
FIXED_UNITS = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0), "L2_NORMALIZATION": (1 / 128, 0)}
FIXED_UNITS |= {"LOG_SOFTMAX": (1 / 16, 127)}
EXAMPLES = {}  # by operator: a function of the builder, the operator and an input image; and its types


def example(kinds, dtypes=BOTH):
    def register(build):
        EXAMPLES.update(dict.fromkeys(kinds.split() if isinstance(kinds, str) else kinds, (build, dtypes)))

    return register


def example_graph(kind, dtype, seed=0):
    builder = ModelBuilder(seed, dtype)
    EXAMPLES[kind][0](builder, kind, builder.input(*IMAGE))
    return builder.graph()


def plain(shape, dtype):
    return Tensor(shape, np.dtype(dtype))


def is_greater(b, x):
    return b.add("GREATER", [x, b.constant(*x.shape)], plain(x.shape, bool))


def indices(b, x, shape):
    """Known only at run time, and from 0 to 3."""
    rows = b.reshape(x, int(np.prod(shape)), x.size // int(np.prod(shape)) // 4, 4)
    first = b.add("SLICE", [rows, [0, 0, 0], [rows.shape[0], 1, 4]], b.tensor((rows.shape[0], 1, 4), like=x))
    return b.add("ARG_MAX", [b.reshape(first, *shape, 4), len(shape)], plain(shape, np.int32), "ArgMax", OutputType=2)


def function(b, kind, x):
    if kind in ("SQRT", "RSQRT", "LOG"):
        floor = b.tensor((1,), like=x)
        floor.data = np.array([x.zero_point + 9 if len(x.scales) else 0.1], x.dtype)
        x = b.add("MAXIMUM", [x, floor], b.tensor(IMAGE, like=x))
    output = b.tensor(IMAGE)
    if kind in FIXED_UNITS and x.dtype == np.int8:
        output = Tensor.quantised(IMAGE, np.int8, *FIXED_UNITS[kind])
    options = {"LEAKY_RELU": {"table": "LeakyRelu", "Alpha": 0.2}, "L2_NORMALIZATION": {"table": "L2Norm"}}
    b.add(kind, [x], output, **options.get(kind, {}))


example([*FLOAT_EXPRESSIONS, "LOG_SOFTMAX", "L2_NORMALIZATION"])(function)
example(FLOAT_ONLY, FLOAT)(function)


@example("ADD SUB MUL DIV SQUARED_DIFFERENCE PRELU")
def arithmetic(b, kind, x):
    other = b.constant(1, 1, 4)
    other.data[other.data == other.zero_point] += 1
    b.add(kind, [x, other], b.tensor(IMAGE), kind.title() if len(kind) == 3 else "")


example("FLOOR_DIV FLOOR_MOD", FLOAT)(lambda b, kind, x: b.add(kind, [x, b.constant(6, 1)], b.tensor(IMAGE)))
example(CHOICES)(lambda b, kind, x: b.add(kind, [x, b.reshape(x, 4, 1, 6, 4)], b.tensor((4, 4, 6, 4), like=x)))
example(COMPARISONS)(lambda b, kind, x: b.add(kind, [x, b.reshape(x, 4, 1, 6, 4)], plain((4, 4, 6, 4), bool)))
example("LOGICAL_NOT")(lambda b, kind, x: b.add(kind, [is_greater(b, x)], plain(IMAGE, bool)))
example("LOGICAL_AND LOGICAL_OR")(
    lambda b, kind, x: b.add(kind, [is_greater(b, x), is_greater(b, x)], plain(IMAGE, bool))
)
example("CAST")(lambda b, kind, x: b.add(kind, [is_greater(b, x)], plain(IMAGE, np.float32)))
example("CONV_2D DEPTHWISE_CONV_2D")(lambda b, kind, x: b.convolution(x, 4, (3, 3), depthwise=kind != "CONV_2D"))
example("FULLY_CONNECTED")(lambda b, kind, x: b.dense(x, 5))
example("SOFTMAX")(lambda b, kind, x: b.softmax(x))
example("AVERAGE_POOL_2D MAX_POOL_2D")(lambda b, kind, x: b.pool(x, kind, (3, 3), (2, 1)))
example("L2_POOL_2D", FLOAT)(lambda b, kind, x: b.pool(x, kind, (3, 3), (2, 1)))
example("MEAN SUM REDUCE_MAX REDUCE_MIN")(lambda b, kind, x: b.reduce(kind, x, [1, 3]))
example("ARG_MAX ARG_MIN")(
    lambda b, kind, x: b.add(kind, [x, 3], plain(IMAGE[:3], np.int32), kind.title().replace("_", ""), OutputType=2)
)
example("QUANTIZE")(lambda b, kind, x: b.add(kind, [x], ModelBuilder(5).tensor(IMAGE)))
example("DEQUANTIZE", ("int8",))(lambda b, kind, x: b.add(kind, [x], plain(IMAGE, np.float32)))


@example("REDUCE_ALL REDUCE_ANY")
def logical_reduction(b, kind, x):
    b.add(kind, [is_greater(b, x), [3]], plain(IMAGE[:3], bool), "Reducer")


@example("SELECT SELECT_V2")
def select(b, kind, x):
    mirrored = b.add("REVERSE_V2", [x, [2]], b.tensor(IMAGE, like=x))
    b.add(kind, [is_greater(b, x), x, mirrored], b.tensor(IMAGE, like=x))


@example("ADD_N CUMSUM")
def sums(b, kind, x):
    x.zero_points = 0 * x.zero_points
    if kind == "CUMSUM":
        b.add(
            kind, [x, 2], b.tensor(IMAGE), "Cumsum", Exclusive=b.random.random() < 0.5, Reverse=b.random.random() < 0.5
        )
    else:
        others = [b.add("REVERSE_V2", [x, [axis]], b.tensor(IMAGE, like=x)) for axis in (1, 2, 3)]
        b.add(kind, [x, *others], b.tensor(IMAGE))


@example("BATCH_MATMUL", ("int8", "int16", "float32"))
def batch_matmul(b, kind, x):
    flips_left, flips_right = (b.random.random(2) < 0.5).tolist()
    depth, rows = (6, 4) if flips_left else (4, 6)
    right = b.constant(2, 4, *((5, depth) if flips_right else (depth, 5)))
    b.add(kind, [x, right], b.tensor((2, 4, rows, 5)), "BatchMatMul", AdjX=flips_left, AdjY=flips_right)


@example("TRANSPOSE_CONV")
def transposed(b, kind, x):
    weights, bias = b.weights(x, (30, 3, 3, 4))
    options = {"StrideH": 2, "StrideW": 2, "Padding": Padding.SAME}
    b.add(kind, [[1, 8, 12, 30], weights, x, bias], b.tensor((1, 8, 12, 30)), "TransposeConv", **options)


@example("SVDF")
def svdf(b, kind, x):
    x, wide = b.reshape(x, 2, 48), ModelBuilder(1, "int16" if b.dtype == np.int8 else "float32")
    features, times, state = b.weights(x, (6, 48), per_channel=False)[0], wide.constant(6, 5), wide.tensor((2, 30))
    state.is_variable, bias = True, b.constant(3)
    if b.dtype == np.int8:
        times.data //= 8
        bias = Tensor.quantised((3,), np.int32, state.scale * times.scale, data=np.array([9, -5, 0], np.int32) * 10**6)
    b.add(kind, [x, features, times, bias, state], b.tensor((2, 3)), "SVDF", Rank=2, FusedActivationFunction=1)
    b.operators[-1].output.zero_points = np.full(len(x.zero_points), -128)


@example("EMBEDDING_LOOKUP GATHER GATHER_ND")
def look_up(b, kind, x):
    table, places = b.constant(4, 4, 3), indices(b, x, (6, 2) if kind == "GATHER_ND" else (6,))
    output = b.tensor((6, 3) if kind == "GATHER_ND" else (6, 4, 3), like=table)
    b.add(
        kind,
        [places, table] if kind == "EMBEDDING_LOOKUP" else [table, places],
        output,
        "Gather" if kind == "GATHER" else "",
    )


@example("DYNAMIC_UPDATE_SLICE")
def update(b, kind, x):
    patch = b.tensor((1, 2, 3, 2), like=x)
    patch.data = b.constant(*patch.shape).data
    b.add(kind, [x, patch, indices(b, x, (4,))], b.tensor(IMAGE, like=x))


# The constant operands, the output's shape, the options table and the options.
MOVEMENTS = {
    "RESHAPE": ([[8, 12]], (8, 12), "", {}),
    "SQUEEZE": ([], IMAGE[1:], "Squeeze", {"SqueezeDims": [0]}),
    "EXPAND_DIMS": ([2], (1, 4, 1, 6, 4), "", {}),
    "PAD": ([[[0, 0], [1, 2], [0, 1], [0, 0]]], (1, 7, 7, 4), "", {}),
    "PADV2": ([[[0, 0], [1, 2], [0, 1], [0, 0]]], (1, 7, 7, 4), "", {}),
    "MIRROR_PAD": ([[[0, 0], [1, 2], [0, 1], [0, 0]]], (1, 7, 7, 4), "MirrorPad", {"Mode": 0}),
    "SLICE": ([[0, 1, 2, 0], [1, 2, 3, -1]], (1, 2, 3, 4), "", {}),
    "STRIDED_SLICE": ([[0, 3, 0, 0], [1, 0, 6, 4], [1, -1, 2, 1]], (1, 3, 3, 4), "StridedSlice", {}),
    "TRANSPOSE": ([[0, 2, 3, 1]], (1, 6, 4, 4), "", {}),
    "REVERSE_V2": ([[2]], IMAGE, "", {}),
    "TILE": ([[1, 2, 1, 2]], (1, 8, 6, 8), "", {}),
    "BROADCAST_TO": ([[3, 4, 6, 4]], (3, 4, 6, 4), "", {}),
    "DEPTH_TO_SPACE": ([], (1, 8, 12, 1), "DepthToSpace", {"BlockSize": 2}),
    "SPACE_TO_DEPTH": ([], (1, 2, 3, 16), "SpaceToDepth", {"BlockSize": 2}),
    "SPACE_TO_BATCH_ND": ([[2, 2], [[1, 1], [0, 0]]], (4, 3, 3, 4), "", {}),
    "BATCH_TO_SPACE_ND": ([[1, 1], [[1, 0], [0, 2]]], (1, 3, 4, 4), "", {}),
    "RESIZE_BILINEAR": ([[7, 9]], (1, 7, 9, 4), "ResizeBilinear", {"HalfPixelCenters": True}),
    "RESIZE_NEAREST_NEIGHBOR": ([[7, 9]], (1, 7, 9, 4), "ResizeNearestNeighbor", {"AlignCorners": True}),
}


@example(MOVEMENTS)
def movement(b, kind, x):
    operands, shape, table, options = MOVEMENTS[kind]
    b.add(kind, [x, *operands], b.tensor(shape, like=x), table, **options)


example("CONCATENATION")(
    lambda b, kind, x: b.add(kind, [x, x], b.tensor((1, 4, 12, 4), like=x), "Concatenation", Axis=2)
)
example("PACK")(
    lambda b, kind, x: b.add(kind, [x, x], b.tensor((1, 4, 2, 6, 4), like=x), "Pack", Axis=2, ValuesCount=2)
)


@example("SPLIT SPLIT_V UNPACK")
def split(b, kind, x):
    inputs, shape, table, options = {
        "SPLIT": ([1, x], (1, 1, 6, 4), "Split", {"NumSplits": 4}),
        "SPLIT_V": ([x, [1, 1, 1, 1], 1], (1, 1, 6, 4), "SplitV", {"NumSplits": 4}),
        "UNPACK": ([x], (1, 6, 4), "Unpack", {"Num": 4, "Axis": 1}),
    }[kind]
    b.add(kind, inputs, b.tensor(shape, like=x), table, **options)
    b.operators[-1].outputs += [b.tensor(shape, like=x) for _ in range(3)]


@example("SHAPE BROADCAST_ARGS ZEROS_LIKE FILL", FLOAT)
def constants(b, kind, x):
    if kind in ("SHAPE", "BROADCAST_ARGS"):
        inputs, table = ([x], "Shape") if kind == "SHAPE" else ([[3, 1, 5, 1], [2, 1, 4]], "")
        sizes = b.add(kind, inputs, plain((4,), np.int32), table, **({"OutType": 2} if table else {}))
        other = b.add("CAST", [sizes], b.tensor((4,)))
    else:
        other = b.add(kind, [x] if kind == "ZEROS_LIKE" else [IMAGE, b.constant()], b.tensor(IMAGE))
    b.binary("ADD", x, other)


def subgraph(outer, arguments, build):
    inner = ModelBuilder(int(outer.random.integers(99)), outer.dtype.name)
    inner.inputs = [inner.tensor(tensor.shape, like=tensor) for tensor in arguments]
    outputs = build(inner, *inner.inputs)
    return Graph(inner.inputs, outputs, inner.operators)


@example("IF")
def choice(b, kind, x):
    peak = b.add("SLICE", [x, [0, 0, 0, 0], [1, 1, 1, 1]], b.tensor((1, 1, 1, 1), like=x))
    output = b.tensor(IMAGE)

    def branch(operation):
        return subgraph(
            b, [x], lambda c, y: [c.add(operation, [y, c.constant(4)], c.tensor(IMAGE, like=output), operation.title())]
        )

    branches = {"ThenSubgraphIndex": branch("ADD"), "ElseSubgraphIndex": branch("MUL")}
    b.operators.append(Operator(kind, [is_greater(b, peak), x], [output], {}, "IfOptions", subgraphs=branches))


@example("WHILE")
def loop(b, kind, x):
    """As many rounds as the input says. Two values swap places, and one never changes."""
    first = b.add("REVERSE_V2", [x, [2]], b.tensor(IMAGE, like=x))
    arguments = [indices(b, x, (1,)), x, first, b.constant(4)]

    def body(c, count, u, v, step):
        later = c.add("ADD", [count, [1]], plain((1,), np.int32), "Add")
        return [later, c.add("ADD", [v, step], c.tensor(IMAGE, like=x), "Add"), c.reshape(u, *IMAGE), step]

    condition = subgraph(b, arguments, lambda c, count, *_: [c.add("LESS", [count, [5]], plain((1,), bool))])
    subgraphs = {"CondSubgraphIndex": condition, "BodySubgraphIndex": subgraph(b, arguments, body)}
    outputs = [b.tensor(tensor.shape, like=tensor) for tensor in arguments]
    b.operators.append(Operator(kind, arguments, outputs, {}, "WhileOptions", subgraphs=subgraphs))
    b.binary("SUB", outputs[1], outputs[2])
