"""A Network in TensorFlow's own operations. Keras's layers and `fit` cost more to set up than a small one trains."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from host.space.network import EPSILON, SLIDING_KINDS, Layer, Network
from host.training.inheritance import Weights
from host.training.optimiser import Optimiser

NORMALISATION_MOMENTUM = 0.9
EXAMPLES_AT_ONCE = 256
Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
Step = Callable[[np.ndarray, np.ndarray, float, float], float]
_mean = partial(tf.reduce_mean, axis=(1, 2), keepdims=True)
SIMPLE_LAYERS: dict[str, Callable[..., tf.Tensor]] = {
    "add": tf.add,
    "standardise": lambda x: (x - _mean(x)) * tf.math.rsqrt(_mean(tf.square(x - _mean(x))) + EPSILON),
    "mean": _mean,
    "maximum": lambda x: tf.reduce_max(x, (1, 2), keepdims=True),
}


def initial_weights(network: Network, random: np.random.Generator) -> Weights:
    weights = {}
    for index, layer in enumerate(network.layers):
        if shape := network.weight_shape(layer):
            inputs, outputs = np.prod(shape[:3]), np.prod(shape[:2]) * (1 if layer.kind == "depthwise" else shape[3])
            kernel = random.uniform(-1, 1, shape) * np.sqrt(6 / (inputs + outputs))
            if layer.kind == "depthwise" and layer.kernel == (1, 1):  # a gain for each channel
                kernel = np.ones(shape)
            vectors = [np.full(shape[3], value) for value in ((1, 0, 0, 1) if layer.normalised else (0,))]
            weights[index] = [array.astype(np.float32) for array in (kernel, *vectors)]
    return weights


def folded_weights(weights: Weights) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    folded = {}
    for index, (kernel, bias, *rest) in weights.items():
        if rest:
            gamma, beta, mean, variance = bias, *rest
            gain = gamma / np.sqrt(variance + EPSILON)
            kernel, bias = kernel * gain, beta - mean * gain
        folded[index] = kernel, bias
    return folded


class Trainable:
    def __init__(self, network: Network, weights: Weights, input_scale: float, input_zero_point: int) -> None:
        self._network, self._input_units = network, (input_scale, input_zero_point)
        self._variables = {index: [tf.Variable(array) for array in arrays] for index, arrays in weights.items()}

    @property
    def weights(self) -> Weights:
        return {index: [variable.numpy() for variable in variables] for index, variables in self._variables.items()}

    @weights.setter
    def weights(self, weights: Weights) -> None:
        for index, variables in self._variables.items():
            for variable, value in zip(variables, weights[index], strict=True):
                variable.assign(value)

    def ranges(self, codes: np.ndarray) -> dict[int, tuple[float, float]]:
        """The least and greatest value of each layer."""
        lows, highs = [], []
        for piece in self._pieces(codes):
            results = [values.numpy() for values in self._forward(piece)]
            lows.append([values.min() for values in results])
            highs.append([values.max() for values in results])
        return dict(enumerate(zip(np.min(lows, axis=0).tolist(), np.max(highs, axis=0).tolist(), strict=True)))

    def unfold(self, codes: np.ndarray) -> None:
        """Gives each normalisation the statistics of the codes, and keeps what the network computes.

        Weights from a model file have it folded in, and training would otherwise rescale every channel at once.
        """
        results = self._forward(codes[:EXAMPLES_AT_ONCE])
        for index, (kernel, *vectors) in self._variables.items():
            layer = self._network.layers[index]
            if layer.normalised:
                gamma, beta, mean, variance = vectors
                sums = self._weighed(results[layer.sources[0]], kernel, layer)
                new_mean, new_variance = tf.nn.moments(sums, (0, 1, 2))
                gain = gamma * tf.math.rsqrt(variance + EPSILON)
                beta.assign_add(gain * (new_mean - mean))
                gamma.assign(gain * tf.sqrt(new_variance + EPSILON))
                mean.assign(new_mean)
                variance.assign(new_variance)

    def predict(self, codes: np.ndarray) -> np.ndarray:
        """The last layer."""
        return np.concatenate([self._forward(piece)[-1].numpy() for piece in self._pieces(codes)])

    def training_step(self, loss_of: Loss, *, muon: bool = False) -> Step:
        """A function of codes, what is wanted for them, the learning rate and the weight decay. It returns the loss."""
        variables = [variable for variables in self._variables.values() for variable in variables[:3]]
        layers = [self._network.layers[index] for index, each in self._variables.items() for _ in each[:3]]
        kernels = [place for place, variable in enumerate(variables) if variable.shape.rank > 1]
        optimiser = Optimiser(variables, {place for place in kernels if muon and layers[place].kind == "convolution"})
        steps = tf.Variable(0.0)

        def step(codes: tf.Tensor, wanted: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor) -> tf.Tensor:
            count = steps.assign_add(1)
            with tf.GradientTape() as tape:
                loss = loss_of(self._forward(codes, tf.cast(count, tf.int32))[-1], wanted)
            optimiser.apply(tape.gradient(loss, variables), count, rate, decay)
            return loss

        traced = None

        def run(codes: np.ndarray, wanted: np.ndarray, rate: float, decay: float) -> float:
            nonlocal traced
            arguments = tf.constant(codes), tf.constant(wanted), tf.constant(rate), tf.constant(decay)
            if traced is None:  # calling the traced function itself spares a search through its signatures
                traced = tf.function(step, autograph=False).get_concrete_function(*arguments)
            return float(traced(*arguments))

        return run

    def _pieces(self, codes: np.ndarray) -> list[np.ndarray]:
        return np.split(codes, range(EXAMPLES_AT_ONCE, len(codes), EXAMPLES_AT_ONCE))

    def _forward(self, codes: Any, step: tf.Tensor | None = None) -> list[tf.Tensor]:
        """The result of every layer. With a `step`, it is training."""
        scale, zero_point = self._input_units
        results = [(tf.cast(codes, tf.float32) - zero_point) * scale]
        for index, layer in enumerate(self._network.layers[1:], start=1):
            x, *others = (results[source] for source in layer.sources)
            if index in self._variables:
                kernel, *vectors = self._variables[index]
                x = self._weighed(x, kernel, layer)
                if layer.normalised:
                    x = _normalised(x, vectors, is_training=step is not None)
                else:
                    x = tf.nn.bias_add(x, vectors[0])
            elif layer.kind in ("max_pool", "average_pool"):
                pool = tf.nn.max_pool2d if layer.kind == "max_pool" else tf.nn.avg_pool2d
                x, padding = self._padded(x, layer)
                x = pool(x, layer.kernel, layer.stride, padding)
            elif layer.kind == "dropout":
                x = x if step is None else tf.nn.experimental.stateless_dropout(x, layer.dropped_share, (step, index))
            elif layer.kind == "reshape":
                x = tf.reshape(x, (x.shape[0], -1, *layer.shape[1:]))
            else:
                x = SIMPLE_LAYERS[layer.kind](x, *others)
            results.append(tf.nn.relu(x) if layer.relu else x)
        return results

    def _weighed(self, x: tf.Tensor, kernel: tf.Variable, layer: Layer) -> tf.Tensor:
        x, padding = self._padded(x, layer)
        return (_depthwise if layer.kind == "depthwise" else _convolution)(x, kernel, layer, padding)

    def _padded(self, x: tf.Tensor, layer: Layer) -> tuple[tf.Tensor, str]:
        """With the padding that TensorFlow is still to add."""
        if self._network.is_causal and layer.kind in SLIDING_KINDS:
            return _with_past(x, layer), "VALID"
        return x, "SAME"


def _with_past(x: tf.Tensor, layer: Layer) -> tf.Tensor:
    past, sides = layer.causal_padding(x.shape[2])
    return tf.pad(x, ((0, 0), (past, 0), sides, (0, 0))) if past or any(sides) else x


def _convolution(x: tf.Tensor, kernel: tf.Variable, layer: Layer, padding: str) -> tf.Tensor:
    if layer.kernel != (1, 1) or layer.stride != (1, 1):
        return tf.nn.conv2d(x, kernel, layer.stride, padding)
    # A plain product spares oneDNN its changes of layout.
    product = tf.matmul(tf.reshape(x, (-1, kernel.shape[2])), tf.reshape(kernel, kernel.shape[2:]))
    return tf.reshape(product, (x.shape[0], -1, *layer.shape[1:]))


def _depthwise(x: tf.Tensor, kernel: tf.Variable, layer: Layer, padding: str) -> tf.Tensor:
    # TensorFlow wants one stride for both axes, and a temporal layer has only one frequency.
    strides, taps = (1, layer.stride[0], layer.stride[0], 1), tf.reshape(kernel, (*layer.kernel, -1, 1))
    return tf.nn.depthwise_conv2d(x, taps, strides, padding, dilations=layer.dilation)


def _normalised(x: tf.Tensor, vectors: list[tf.Variable], *, is_training: bool) -> tf.Tensor:
    gamma, beta, mean, variance = vectors
    x, new_mean, new_variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=mean, variance=variance, epsilon=EPSILON, is_training=is_training,
        exponential_avg_factor=1 - NORMALISATION_MOMENTUM,
    )  # fmt: skip
    if is_training:
        mean.assign(new_mean)
        variance.assign(new_variance)
    return x
