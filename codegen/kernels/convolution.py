"""Convolution, depthwise convolution and dense layers: reads the operator and picks its kernel."""

from contextlib import suppress
from functools import partial

from codegen.graph import Operator, require
from codegen.kernels.checks import settle_shape
from codegen.kernels.convolution_dsp import fir_step, matrix_step, planar_step, stepwise_step
from codegen.kernels.filter import Filter
from codegen.kernels.matrices import dense_of_any_weights
from codegen.kernels.methods import faster_step
from codegen.kernels.window import Window
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Step, Target
from codegen.thumb.assembly import OutOfReachError


def convolution(operator: Operator, target: Target) -> Step:
    weights = operator.input(1).values
    require(weights.ndim == 4, "its weights must be 4D")
    window = Window.of(operator, *weights.shape[1:3])
    if operator.kind == "DEPTHWISE_CONV_2D":
        weights = weights.transpose(3, 1, 2, 0)
        require(weights.shape[3] == 1, "its weights must have the shape 1 by height by width by channels")
    kernel = weights.reshape(len(weights), window.taps, -1)
    return _step(Filter(operator, window, operator.input(), operator.input().shape[3], kernel), target)


def dense(operator: Operator, target: Target) -> Step:
    source, weights = operator.input(), operator.input(1)
    require(len(weights.shape) == 2 and source.size % weights.shape[1] == 0, "its weights do not fit its input")
    require(not operator.options.get("WeightsFormat"), "shuffled weights are not supported")
    window = Window.pointwise(source.size // weights.shape[1])
    rows = source.shape[:-1] if operator.options.get("KeepNumDims") else [window.output_pixels]
    settle_shape(operator.output, (*rows, weights.shape[0]))
    if weights.data is None or weights.zero_points.any():
        return dense_of_any_weights(operator)
    return _step(Filter(operator, window, source, weights.shape[1], weights.data[:, None, :]), target)


def _step(layer: Filter, target: Target) -> Step:
    if target is Target.DSP:
        for kernel in (stepwise_step, planar_step) if layer.is_depthwise else (fir_step, matrix_step):
            with suppress(OutOfReachError):
                step = kernel(layer)
                step.faster = partial(faster_step, layer, step.cycles) if step.cycles else None
                return step
    return _portable_step(layer)


def _portable_step(layer: Filter) -> Step:
    return Step(
        body=render("convolution_portable.c.j2", layer=layer),
        reads={"input": layer.source, "weights": layer.kernel, **layer.output_tables},
        writes={"output": layer.operator.output},
        overlaps={layer.source: Overlap(layer.lead_bytes())},
    )


KERNELS = {"CONV_2D": convolution, "DEPTHWISE_CONV_2D": convolution, "FULLY_CONNECTED": dense}
