"""What TensorFlow's own converter makes of Keras models, with the batch size left free."""

import numpy as np
import pytest

from codegen.graph import ModelError
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from codegen.tflm_faults import tflm_fault
from host.measuring.deployment import deploy
from host.measuring.inputs import random_inputs
from host.measuring.session import measure


def mobile(layers, inputs):
    x = layers.Conv2D(8, 3, 2, activation="hard_swish")(layers.ZeroPadding2D(((0, 1), (0, 1)))(inputs[0]))
    x = layers.ReLU()(layers.DepthwiseConv2D(3, padding="same", dilation_rate=2)(x))
    gate = layers.Conv2D(8, 1, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(x))
    x = layers.LeakyReLU()(layers.Conv2D(6, 3)(x * gate))
    return [layers.Dense(4, "softmax")(layers.Flatten()(x))]


def decoder(layers, inputs):
    small = layers.Conv2D(4, 3, padding="same", activation="tanh")(layers.MaxPool2D()(inputs[0]))
    x = layers.Concatenate()([layers.Conv2DTranspose(5, 3, 2, "same")(small), layers.UpSampling2D()(small), inputs[1]])
    return [layers.Cropping2D(1)(x), layers.GlobalMaxPooling2D()(small)]


def temporal(layers, inputs):
    x = layers.Conv1D(6, 3, padding="causal", dilation_rate=2, activation="relu")(layers.Reshape((36, 12))(inputs[0]))
    x = layers.AveragePooling1D(2)(layers.SeparableConv1D(5, 3)(layers.GroupNormalization(-1)(x)))
    return [layers.Dense(3)(layers.Permute((2, 1))(x))]


def convert(build, dtype):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    inputs = [keras.Input((12, 12, 3)) for _ in range(2 if build is decoder else 1)]
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(inputs, build(keras.layers, inputs)))
    if dtype != "float32":
        random, operators = np.random.default_rng(0), tf.lite.OpsSet
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: (
            [random.normal(size=(1, 12, 12, 3)).astype("f") for _ in inputs] for _ in range(8)
        )
        wide = operators.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = (
            [operators.TFLITE_BUILTINS_INT8] if dtype == "int8" else [wide, operators.TFLITE_BUILTINS]
        )
    return converter.convert()


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize("build", [mobile, decoder, temporal])
def test_converted_models_match_the_reference(virtual_board, build, dtype):
    import tensorflow as tf

    model = deploy(convert(build, dtype), "compiled", virtual_board.runner.identity)
    assert measure(virtual_board, model).matches_reference

    # TensorFlow Lite itself infers shapes, which its Micro edition cannot. It lacks some int16 kernels.
    content = convert(build, "float32") if dtype == "int16" else model.content
    interpreter, inputs = tf.lite.Interpreter(model_content=content), random_inputs(model.graph)
    interpreter.allocate_tensors()
    inputs = [inputs[0].clip(-2, 2)] * len(inputs)  # within what was calibrated, and in any order
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    outputs = NativeModel(model.graph).run([values[None] for values in inputs])
    for details, actual in zip(interpreter.get_output_details(), outputs, strict=True):
        expected = interpreter.get_tensor(details["index"])
        tolerance = {"int8": 0.03, "int16": 0.05, "float32": 1e-5}[dtype] * float(np.abs(expected).max())
        assert actual[0] == pytest.approx(expected, abs=tolerance)


def converted(inputs, outputs):
    import keras
    import tensorflow as tf

    return tf.lite.TFLiteConverter.from_keras_model(keras.Model(inputs, outputs)).convert()


@pytest.mark.parametrize("layer", ["LSTM", "GRU"])
def test_recurrent_layers_that_become_loops_equal_tflm(virtual_board, layer):
    import keras

    keras.utils.set_random_seed(0)
    source = keras.Input((20, 3), batch_size=1)
    model = deploy(
        converted(source, getattr(keras.layers, layer)(8)(source)), "compiled", virtual_board.runner.identity
    )
    assert "WHILE" in {operator.kind for operator in model.graph.operators}
    result = measure(virtual_board, model)
    assert result.matches_reference and result.reference.startswith("TensorFlow Lite Micro")


def test_attention_with_a_log_softmax_equals_tflm(virtual_board):
    import keras

    keras.utils.set_random_seed(0)
    source = keras.Input((6, 8), batch_size=1)
    attended = keras.layers.MultiHeadAttention(num_heads=2, key_dim=4)(source, source)
    content = converted(source, keras.layers.Dense(3, "log_softmax")(attended))
    model = deploy(content, "compiled", virtual_board.runner.identity)
    assert {"BATCH_MATMUL", "LOG_SOFTMAX"} <= {operator.kind for operator in model.graph.operators}
    result = measure(virtual_board, model)
    assert result.matches_reference and result.reference.startswith("TensorFlow Lite Micro")


def test_a_free_time_axis_is_asked_for():
    import keras

    source = keras.Input((None, 4))
    with pytest.raises(ModelError, match=r"\[-1, -1, 4\], which leaves axis 1 free"):
        parse_graph(converted(source, keras.layers.ReLU()(source)))


def test_tensors_have_the_names_of_the_signature():
    import keras

    inputs = {name: keras.Input((size,), name=name) for name, size in (("left", 2), ("right", 3))}
    graph = parse_graph(converted(inputs, {"both": keras.layers.Concatenate()(list(inputs.values()))}))
    assert {t.name: t.size for t in (*graph.inputs, *graph.outputs)} == {"left": 2, "right": 3, "both": 5}


def test_sizes_that_tflm_would_not_work_out_are_noticed():
    import keras

    source = keras.Input((30, 4))
    content = converted(source, keras.layers.Conv1D(4, 3, dilation_rate=2)(source))
    assert "leaves free" in tflm_fault(parse_graph(content))
