import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.model_builder import ModelBuilder
from codegen.graph import Tensor
from codegen.kernels.unary import FLOAT_EXPRESSIONS, FLOAT_ONLY, INT8_ONLY
from codegen.native import NativeModel
from tests.support import assert_equals_tflm

seeds = st.integers(0, 2**16)
few = settings(max_examples=max(4, settings().max_examples // 5))
SIGMOID_UNITS = {("LOGISTIC", "int8"): (1 / 256, -128), ("TANH", "int8"): (1 / 128, 0)}
SIGMOID_UNITS |= {(kind, "int16"): (2.0**-15, 0) for kind in ("LOGISTIC", "TANH")}
CASES = [(kind, "float32") for kind in FLOAT_EXPRESSIONS if kind != "RELU_N1_TO_1"]  # the reference lacks it
CASES += [(kind, "int8") for kind in FLOAT_EXPRESSIONS if kind not in FLOAT_ONLY]
CASES += [(kind, "int16") for kind in FLOAT_EXPRESSIONS if kind not in FLOAT_ONLY + INT8_ONLY]


def all_values(dtype):
    if dtype == "float32":
        return np.linspace(-12, 12, 2001, dtype=dtype)
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, 5 if dtype == "int16" else 1).astype(dtype)


@pytest.mark.parametrize(("kind", "dtype"), CASES)
@few
@given(seeds, st.sampled_from([0.3, 1.0, 4.0]))
def test_functions_over_their_whole_range(virtual_board, kind, dtype, seed, gain):
    builder, values = ModelBuilder(seed, dtype), all_values(dtype)
    source = builder.input(len(values))
    source.scales = source.scales * np.float32(gain)
    if kind in ("SQRT", "RSQRT", "LOG"):
        values = values.clip(min=1e-3 if dtype == "float32" else source.zero_point)
    output = builder.tensor(source.shape, like=source if kind == "RELU6" else None)
    if units := SIGMOID_UNITS.get((kind, dtype)):
        output = Tensor.quantised(source.shape, dtype, *units)
    options = {"table": "LeakyRelu", "Alpha": 0.2} if kind == "LEAKY_RELU" else {}
    builder.add(kind, [source], output, **options)
    assert_equals_tflm(builder.graph(), virtual_board, [values])


@pytest.mark.parametrize(
    ("kind", "function", "low", "high"),
    [("EXP", np.exp, -86, 88), ("LOG", np.log, 1e-40, 1e38), ("TANH", np.tanh, 1e-8, 100)],
)
def test_float_functions_are_accurate_relative_to_their_value(kind, function, low, high):
    builder, values = (
        ModelBuilder(0, "float32"),
        (np.linspace if low < 0 else np.geomspace)(low, high, 5000).astype(np.float32),
    )
    builder.add(kind, [builder.input(5000)], builder.tensor((5000,)))
    assert NativeModel(builder.graph()).run([values[None]])[0][0] == pytest.approx(
        function(values.astype(float)), rel=5e-6, abs=0
    )


@pytest.mark.parametrize("kind", ["SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM", "PRELU", "DIV"])
@few
@given(seeds, st.sampled_from(["int8", "int16", "float32"]), st.booleans())
def test_other_binary_operators(virtual_board, kind, seed, dtype, broadcasts):
    builder = ModelBuilder(seed, "float32" if kind == "DIV" else dtype)
    source, shape = builder.input(1, 5, 9, 7), (1, 1, 7) if broadcasts else (1, 5, 9, 7)
    other = (ModelBuilder(seed) if kind == "PRELU" and dtype == "int16" else builder).constant(*shape)
    builder.add(kind, [source, other], builder.tensor(source.shape), "Div" * (kind == "DIV"))
    assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize(
    ("source_type", "output_type"),
    [
        ("float32", "int8"),
        ("float32", "int16"),
        ("int8", "float32"),
        ("int16", "float32"),
        ("int8", "int8"),
        ("int8", "int16"),
        ("int16", "int8"),
        ("uint8", "int8"),
        ("int8", "uint8"),
    ],
)
def test_quantise_and_dequantise(virtual_board, source_type, output_type):
    builder, values = ModelBuilder(0), all_values(source_type)
    if source_type == "float32":
        values = np.append(values, np.arange(-200, 200, dtype=np.float32) / 32)  # exactly between two codes

    def tensor(dtype, scale):
        zero_point = {"int8": -7, "uint8": 120}.get(dtype, 0)
        return (
            Tensor(values.shape, np.dtype(dtype))
            if dtype == "float32"
            else Tensor.quantised(values.shape, dtype, scale, zero_point)
        )

    builder.inputs.append(tensor(source_type, 0.043 / (200 if source_type == "int16" else 1)))
    builder.add("DEQUANTIZE" if output_type == "float32" else "QUANTIZE", builder.inputs, tensor(output_type, 1 / 16))
    assert_equals_tflm(builder.graph(), virtual_board, [values])


@pytest.mark.parametrize("kind", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("axis", [0, -1])
def test_arg_extremes(virtual_board, kind, axis):
    builder = ModelBuilder(0)
    builder.add(kind, [builder.input(40, 3, 40), [axis]], Tensor((3, 40) if axis == 0 else (40, 3), np.dtype(np.int32)))
    assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize("scale", [1 / 255, 0.0371, 19.3])
def test_quantising_floats_beside_every_tie(virtual_board, scale):
    ties = ((np.arange(-300, 300) + 0.5) * np.float32(scale)).astype(np.float32)
    values = np.concatenate([(ties.view(np.int32) + step).view(np.float32) for step in (*range(-4, 5), -30, 30, 999)])
    builder, values = ModelBuilder(0, "float32"), np.append(values, np.float32([1e6, -1e6]))
    builder.add("QUANTIZE", [builder.input(len(values))], Tensor.quantised(values.shape, np.int8, scale, -100))
    assert_equals_tflm(builder.graph(), virtual_board, [values])


@pytest.mark.parametrize("shape", [(1,), (1, 1, 18), (5, 1, 18), (7, 1)])
@pytest.mark.parametrize("kind", ["ADD", "MUL"])
def test_runs_of_broadcast_arithmetic(virtual_board, kind, shape):
    builder = ModelBuilder(len(shape))
    builder.binary(kind, builder.input(1, 5, 7, 18), builder.constant(*shape))
    assert_equals_tflm(builder.graph(), virtual_board)
