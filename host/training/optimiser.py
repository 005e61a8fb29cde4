"""AdamW, and for convolutions Muon (Jordan and others, 2024), which evens out the directions of each update."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import tensorflow as tf

ADAM_BETAS = (0.9, 0.99)
MUON_MOMENTUM = 0.9
MUON_GAIN = 0.2  # an update is then as large as a usual one of Adam, so both take the same rate
NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5


class Optimiser:
    def __init__(self, variables: Sequence[tf.Variable], by_muon: Collection[int]) -> None:
        """`by_muon` are places among the variables."""
        self._variables = variables
        self._by_muon = by_muon
        self._moments = [
            [tf.Variable(np.zeros(variable.shape, np.float32)) for _ in range(1 if place in by_muon else 2)]
            for place, variable in enumerate(variables)
        ]

    def apply(self, gradients: Sequence[tf.Tensor], step: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor) -> None:
        adam = {"beta1": tf.constant(ADAM_BETAS[0]), "beta2": tf.constant(ADAM_BETAS[1])}
        adam |= {f"{name}_power": beta**step for name, beta in adam.items()} | {"epsilon": tf.constant(1e-7)}
        kept = 1 - rate * decay
        for place, (variable, gradient) in enumerate(zip(self._variables, gradients, strict=True)):
            if place in self._by_muon:
                (momentum,) = self._moments[place]
                direction = gradient + MUON_MOMENTUM * momentum.assign(MUON_MOMENTUM * momentum + gradient)
                variable.assign(variable * kept - rate * _orthogonalised(direction))
                continue
            if variable.shape.rank > 1:
                variable.assign(variable * kept)
            first, second = self._moments[place]
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle, m=first.handle, v=second.handle, lr=rate, grad=gradient, **adam
            )


def _orthogonalised(kernel: tf.Tensor) -> tf.Tensor:
    """As a matrix from inputs to outputs, with all its singular values about equal."""
    matrix = tf.reshape(kernel, (-1, kernel.shape[-1]))
    matrix *= tf.math.rsqrt(tf.reduce_sum(matrix * matrix) + 1e-20)
    is_tall = matrix.shape[0] > matrix.shape[1]
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = tf.matmul(matrix, matrix, transpose_a=is_tall, transpose_b=not is_tall)
        factor = cubic * gram + quintic * tf.matmul(gram, gram)
        matrix = linear * matrix + (tf.matmul(matrix, factor) if is_tall else tf.matmul(factor, matrix))
    return MUON_GAIN * math.sqrt(max(matrix.shape)) * tf.reshape(matrix, kernel.shape)
