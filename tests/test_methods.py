"""Whole networks, in which the compiler chooses among all its kernels."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen import toolchain
from codegen.arena import MARGIN_BYTES, MAX_EXTRA_SCRATCH_BYTES
from codegen.program import compile_graph
from codegen.step import Target
from codegen.tflite_writer import serialise_graph
from tests.support import assert_equals_tflm
from tests.test_kernels import seeds
from tests.test_model_files import write_export


def random_network(seed, is_image):
    builder = ModelBuilder(seed)

    def pick(options):
        return options[builder.random.integers(len(options))]

    size = (pick(range(12, 28)), pick(range(12, 28))) if is_image else (pick(range(20, 70)), 1)
    x = builder.input(1, *size, pick([1, 3, 16, 21]))
    for _ in range(5):
        taps, stride, channels = pick([3, 3, 5]), pick([1, 1, 2]), pick([12, 16, 19, 32, 40])
        kernel, strides = ((n, n if is_image else 1) for n in (taps, stride))
        padding = pick([Padding.SAME, Padding.VALID]) if min(x.shape[1 : 2 + is_image]) > 8 else Padding.SAME
        details = {"padding": padding, "activation": pick([Activation.RELU, Activation.NONE])}
        source, kind = x, pick(["full", "depthwise", "pointwise"])
        if kind == "pointwise":
            x = builder.convolution(x, channels, (1, 1), **details)
        else:
            channels = channels if kind == "full" else x.shape[3]
            x = builder.convolution(x, channels, kernel, strides, depthwise=kind == "depthwise", **details)
        if x.shape == source.shape and pick([False, True]):
            x = builder.binary("ADD", x, source)
    return builder.graph()


@settings(max_examples=settings.default.max_examples // 2)
@given(seeds, st.booleans())
def test_networks_are_exact_and_keep_within_their_ram(virtual_board, seed, is_image):
    graph = random_network(seed, is_image)
    assert_equals_tflm(graph, virtual_board)
    with pytest.MonkeyPatch.context() as plain:
        plain.setattr("codegen.kernels.convolution.faster_step", lambda *_: None)
        plain_bytes = compile_graph(graph, Target.DSP).arena_bytes
    assert compile_graph(graph, Target.DSP).arena_bytes <= plain_bytes + MAX_EXTRA_SCRATCH_BYTES + MARGIN_BYTES


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="arm-none-eabi-gcc is not installed")
def test_gcc_builds_every_kernel_without_warnings(tmp_path):
    builder = ModelBuilder(0)
    x = builder.convolution(builder.input(1, 34, 34, 3), 16, (3, 3))
    x = builder.convolution(builder.convolution(x, 16, (3, 3)), 16, (3, 3), (2, 2), depthwise=True)
    builder.convolution(builder.convolution(x, 48, (1, 1)), 48, (1, 1))
    write_export(tmp_path, serialise_graph(builder.graph()))
    source = (tmp_path / "model_dsp.c").read_text()
    assert all(name in source for name in ("multiply_packed", "multiply_triples", "transform_filter", "pkhbt"))
    line = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", *toolchain.c_flags(), "-c", "model_dsp.c"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
