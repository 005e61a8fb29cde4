"""The fields of the .tflite schema that files seldom use, written with TensorFlow's own classes."""

import flatbuffers
import numpy as np
import pytest
import tflite

from benchmarks.model_builder import ModelBuilder
from codegen.graph import ModelError
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from codegen.tflm_faults import tflm_fault
from host.measuring.inputs import random_inputs
from tests.support import small_model

schema = pytest.importorskip("tensorflow.lite.python.schema_py_generated")
MODEL = small_model()


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def outputs(content):
    graph = parse_graph(content)
    return NativeModel(graph).run([values[None] for values in random_inputs(graph)])[0]


def test_every_option_has_the_default_of_tensorflows_schema():
    builder = flatbuffers.Builder()
    builder.StartObject(0)
    builder.Finish(builder.EndObject())
    for name in vars(schema.BuiltinOptions):
        if name.endswith("Options"):
            theirs, ours = (getattr(module, name).GetRootAs(builder.Output()) for module in (schema, tflite))
            for field, default in vars(getattr(schema, f"{name}T")()).items():
                if default is not None:
                    accessor = field[0].upper() + field[1:]
                    assert getattr(ours, accessor)() == getattr(theirs, accessor)() == default


def test_weights_after_the_tables_are_read_and_tflm_is_said_to_miss_them():
    model, tables_bytes, tail = schema.ModelT.InitFromPackedBuf(MODEL), 2 * len(MODEL), b""
    for buffer in model.buffers:
        if buffer.data is not None and len(buffer.data):
            buffer.offset, buffer.size = tables_bytes + len(tail), len(buffer.data)
            tail, buffer.data = tail + bytes(buffer.data), None
    content = packed(model).ljust(tables_bytes, b"\0") + tail
    assert np.array_equal(outputs(content), outputs(MODEL))
    assert "after the file's tables" in tflm_fault(parse_graph(content))
    with pytest.raises(ModelError, match="cut short"):
        parse_graph(content[:-1])


def test_the_first_buffer_and_another_operators_options_are_ignored():
    builder = ModelBuilder(0)
    builder.binary("ADD", builder.input(40), builder.constant(40))
    content = serialise_graph(builder.graph())
    model = schema.ModelT.InitFromPackedBuf(content)
    model.buffers[0].data = np.ones(40, np.uint8)
    (operator,) = model.subgraphs[0].operators
    operator.builtinOptionsType, operator.builtinOptions = schema.BuiltinOptions.MulOptions, schema.MulOptionsT()
    operator.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.RELU
    assert np.array_equal(outputs(packed(model)), outputs(content))


def newer_version(model):
    model.version = 4


def blockwise_scales(model):
    units = model.subgraphs[0].tensors[1].quantization
    units.detailsType, units.details = schema.QuantizationDetails.BlockwiseQuantization, schema.BlockwiseQuantizationT()


def two_zero_points(model):
    model.subgraphs[0].tensors[model.subgraphs[0].inputs[0]].quantization.zeroPoint = [1, 2]


def custom_namesake(model):
    code = model.operatorCodes[model.subgraphs[0].operators[0].opcodeIndex]
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
    code.customCode = "CONV_2D"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (newer_version, "version 4"),
        (blockwise_scales, "blockwise"),
        (two_zero_points, "zero point"),
        (custom_namesake, "custom CONV_2D"),
    ],
)
def test_what_would_be_misread_is_refused(change, cause):
    model = schema.ModelT.InitFromPackedBuf(MODEL)
    change(model)
    with pytest.raises(ModelError, match=cause):
        outputs(packed(model))
