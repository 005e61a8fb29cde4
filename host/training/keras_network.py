"""A Network in Keras."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from host.space.network import Layer, Network
from host.training.inheritance import Weights

NORMALISATION_MOMENTUM = 0.9  # Keras's default needs thousands of steps to settle
NORMALISATION_EPSILON = 1e-3
WEIGHT_DECAY = 0.05
LABEL_SMOOTHING = 0.05


class KerasNetwork:
    def __init__(self, network: Network, input_scale: float, input_zero_point: int, seed: int) -> None:
        keras.backend.clear_session(free_memory=False)
        keras.utils.set_random_seed(seed)
        self._network, self._input_units = network, (input_scale, input_zero_point)
        self._weighted: dict[int, list[Any]] = {}
        tensors = [keras.Input(network.layers[0].shape)]
        for index, layer in enumerate(network.layers[1:], start=1):
            stack = _keras_layers(layer)
            sources = [tensors[source] for source in layer.sources]
            tensor = sources if layer.kind == "add" else sources[0]
            for keras_layer in (*stack, *([keras.layers.ReLU()] if layer.relu else [])):
                tensor = keras_layer(tensor)
            tensors.append(tensor)
            if network.weight_shape(layer):
                self._weighted[index] = [weight for keras_layer in stack for weight in keras_layer.weights]
        self._model = keras.Model(tensors[0], tensors[1:])

    @property
    def weights(self) -> Weights:
        return {index: [variable.numpy() for variable in variables] for index, variables in self._weighted.items()}

    @weights.setter
    def weights(self, weights: Weights) -> None:
        for index, variables in self._weighted.items():
            for variable, value in zip(variables, weights[index], strict=True):
                variable.assign(value)

    def folded_weights(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        folded = {}
        for index, (kernel, *vectors) in self.weights.items():
            kernel, bias = kernel.reshape(self._network.weight_shape(self._network.layers[index])), vectors[0]
            if len(vectors) > 1:
                gamma, beta, mean, variance = vectors
                gain = gamma / np.sqrt(variance + NORMALISATION_EPSILON)
                kernel, bias = kernel * gain, beta - mean * gain
            folded[index] = kernel, bias
        return folded

    def activations(self, codes: np.ndarray) -> list[np.ndarray]:
        """Of every layer after the input."""
        return [np.asarray(values) for values in keras.tree.flatten(self._model(self._real(codes), training=False))]

    def activation_ranges(self, codes: np.ndarray) -> dict[int, tuple[float, float]]:
        return {i: (float(values.min()), float(values.max())) for i, values in enumerate(self.activations(codes), 1)}

    def training_step(self) -> Callable[[np.ndarray, np.ndarray, float], float]:
        """One traced function in place of `fit`, whose set-up outlasts a small network's whole training."""
        variables = [variable.value for variable in self._model.trainable_variables]
        moments = [[tf.Variable(tf.zeros_like(variable)) for _ in range(2)] for variable in variables]
        decays = tf.Variable([1.0, 1.0])
        betas, classes = (0.9, 0.99), self._network.shape[2]
        signature = [
            tf.TensorSpec((None, *self._network.layers[0].shape[:2]), tf.int8),
            tf.TensorSpec((None,), tf.int32),
            tf.TensorSpec((), tf.float32),
        ]

        @tf.function(input_signature=signature, autograph=False)
        def step(codes: tf.Tensor, targets: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape() as tape:
                logits = keras.tree.flatten(self._model(self._real(codes), training=True))[-1][:, 0, 0]
                wanted = tf.one_hot(targets, classes) * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / classes
                loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(wanted, logits))
            powers, kept = tf.unstack(decays.assign(decays * betas)), 1 - rate * WEIGHT_DECAY
            # One fused operation for each variable, where Keras's AdamW traces and runs a dozen.
            for variable, (first, second), gradient in zip(
                variables, moments, tape.gradient(loss, variables), strict=True
            ):
                if variable.shape.rank > 1:
                    variable.assign(variable * kept)
                tf.raw_ops.ResourceApplyAdam(
                    var=variable.handle, m=first.handle, v=second.handle, beta1_power=powers[0], beta2_power=powers[1],
                    lr=rate, beta1=betas[0], beta2=betas[1], epsilon=1e-7, grad=gradient,
                )  # fmt: skip
            return loss

        traced = step.get_concrete_function()
        return lambda codes, targets, rate: float(traced(tf.constant(codes), tf.constant(targets), tf.constant(rate)))

    def _real(self, codes: Any) -> tf.Tensor:
        scale, zero_point = self._input_units
        return (tf.cast(codes, tf.float32)[..., None] - zero_point) * scale


def _keras_layers(layer: Layer) -> list[keras.Layer]:
    layers = keras.layers
    if layer.kind in ("convolution", "depthwise"):
        shared = {"padding": "same", "dilation_rate": layer.dilation, "use_bias": False}
        if layer.kind == "convolution":
            convolution = layers.Conv2D(layer.shape[2], layer.kernel, layer.stride, **shared)
        else:  # TensorFlow wants one stride for both axes, and a temporal layer has only one frequency
            convolution = layers.DepthwiseConv2D(layer.kernel, layer.stride[0], **shared)
        return [convolution, layers.BatchNormalization(momentum=NORMALISATION_MOMENTUM, epsilon=NORMALISATION_EPSILON)]
    makers: dict[str, Callable[[], keras.Layer]] = {
        "reshape": lambda: layers.Reshape(layer.shape),
        "add": layers.Add,
        "mean": lambda: layers.GlobalAveragePooling2D(keepdims=True),
        "maximum": lambda: layers.GlobalMaxPooling2D(keepdims=True),
        "dense": lambda: layers.Dense(layer.shape[2]),
    }
    return [makers[layer.kind]()]
