"""What an export holds besides the model itself."""

import ctypes
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import evoboard
from benchmarks.model_builder import ModelBuilder
from codegen import toolchain
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.measuring.untrained import untrained_model
from host.records.genome import Gene
from tests.models import raw_inputs, saved
from tests.operator_examples import example_graph
from tests.spaces import SPACES
from tests.support import command, small_model

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler with a C library")


def keyword_model(window=256, hop_ms=20, device_hz=None):
    front_end = Gene.of("mfcc", sample_rate=8000, window=window, hop_ms=hop_ms, bands=20, coefficients=9)
    genome = (front_end, Gene.of("convolution", channels=8, kernel=3, stride=1), Gene.of("flatten"))
    return untrained_model(genome, replace(SPACES["audio"][1], device_rate_hz=device_hz))


def exported(folder, content, name="model"):
    folder.mkdir()
    (folder / "m.tflite").write_bytes(content)
    evoboard.export(folder / "m.tflite", folder, name=name)
    return folder


def built(folder):
    source = "".join(f'#include "{path.as_posix()}"\n' for path in folder.glob("*.c"))
    library = folder / f"{len(list(folder.iterdir()))}{toolchain.LIBRARY_SUFFIX}"
    toolchain.build_host_library(source, library)
    return ctypes.CDLL(str(library))


@pytest.mark.parametrize(
    ("window", "hop_ms", "rate_hz"),
    [(256, 20, 8000), (128, 16, 8000), (64, 25, 8000), (256, 20, 16000), (64, 25, 48000)],
)
def test_a_stream_gives_what_the_whole_clip_gives(tmp_path, window, hop_ms, rate_hz):
    content, random = keyword_model(window, hop_ms, rate_hz), np.random.default_rng(0)
    library, whole = built(exported(tmp_path / "c", content)), NativeModel(parse_graph(content))
    library.model_output.restype = ctypes.c_void_p
    hop, clip_frames = rate_hz * hop_ms // 1000, (8000 - window) // (8 * hop_ms) + 1
    assert f"STREAM_HOP_SAMPLES {hop}\n" in (tmp_path / "c" / "model.h").read_text()
    sound = (random.normal(size=4 * rate_hz) * np.repeat(10 ** random.uniform(0, 3.5, 80), rate_hz // 20)).astype(
        np.int16
    )
    position, frames, answers = 0, 0, set()
    while position < 2.5 * rate_hz:
        piece = sound[position : position + random.integers(1, rate_hz // 9)]
        frames += library.model_stream_push(piece.ctypes.data_as(ctypes.c_void_p), ctypes.c_size_t(len(piece)))
        position += len(piece)
        first_frame = frames - clip_frames
        assert library.model_stream_run() == (first_frame < 0)
        if first_frame >= 0:
            answers.add(scores := ctypes.string_at(library.model_output(0), 3))
            assert scores == whole.run([sound[None, first_frame * hop :][:, :rate_hz]])[0].tobytes()
    assert len(answers) > 1
    library.model_stream_reset()
    assert library.model_stream_run() == 1


@pytest.mark.parametrize("name", ["motions", "vibration"])
def test_a_sliding_window_answers_at_each_hop_however_the_rows_come(tmp_path, name):
    model, graph = saved(name, tmp_path)
    library, whole = built(exported(tmp_path / "c", model.read_bytes())), NativeModel(graph)
    library.model_output.restype = ctypes.c_void_p
    library.model_slide.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    window, rows, random = graph.inputs[0].shape[1], np.concatenate(raw_inputs(graph, 8)), np.random.default_rng(0)
    for hop in (None, 1, 7, window + 3):
        if hop:
            library.model_slide_start(ctypes.c_size_t(hop))
        ends, position, answers = range(window, len(rows) + 1, hop or window // 2), 0, set()
        while len(piece := rows[position : position + random.choice([1, 1, 3, window + 9])]):
            completed = [end for end in ends if position < end <= position + len(piece)]
            position += len(piece)
            assert library.model_slide(piece.ctypes.data, len(piece)) == bool(completed)
            if completed:
                expected = whole.run([rows[None, completed[-1] - window : completed[-1]]])[0].tobytes()
                assert ctypes.string_at(library.model_output(0), len(expected)) == expected
                answers.add(expected)
        assert len(answers) > 1


@needs_cc
def test_the_example_of_a_sensor_model_slides(tmp_path):
    folder = exported(tmp_path / "c", saved("motions", tmp_path)[0].read_bytes())
    sources = [folder / "example" / "main.c", *folder.glob("*.c")]
    subprocess.run(["cc", *toolchain.c_flags(), "-I", folder, *sources, "-o", tmp_path / "program"], check=True)
    assert "The answer is" in subprocess.check_output([tmp_path / "program"], text=True, timeout=60)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_the_self_test_notices_damaged_weights(tmp_path, dtype):
    folder = exported(tmp_path / "c", small_model(dtype=dtype))
    assert built(folder).model_self_test() == 0
    code, marker, weights = (folder / "model_portable.c").read_text().partition("constant_words[] = {")
    (folder / "model_portable.c").write_text(code + marker + re.sub(r"0x\w{8}", "0x3f404040", weights))
    assert built(folder).model_self_test() == 1


@needs_cc
def test_two_exports_link_into_the_example(tmp_path):
    first, second = (
        exported(tmp_path / "a", keyword_model(), "wake"),
        exported(tmp_path / "b", keyword_model(128), "word"),
    )
    sources = [first / "example" / "main.c", *first.glob("*.c"), *second.glob("*.c")]
    subprocess.run(["cc", *toolchain.c_flags(), "-I", first, *sources, "-o", tmp_path / "program"], check=True)
    assert re.fullmatch(
        r"The self-test passed.\nThe answer is [abc].\n", subprocess.check_output([tmp_path / "program"], text=True)
    )


def test_the_files_for_tflm_hold_the_model_and_only_its_operators(tmp_path):
    content = keyword_model()
    folder = exported(tmp_path / "c", content) / "tflm"
    words = [int(word, 16) for word in re.findall(r"0x\w{8}", (folder / "model_tflite.cc").read_text())]
    assert np.array(words, "<u4").tobytes().startswith(content)
    calls = re.findall(r"resolver\.Add(\w+)", (folder / "model_resolver.h").read_text())
    assert sorted(calls) == ["Conv2D", "Custom", "FullyConnected", "Reshape", "Softmax"]
    assert (folder / "audio_operator.cc").exists() and "IS_EXACT 0" in (folder / "model_tflm_arena.h").read_text()


def test_the_estimated_arena_holds_the_sums_of_a_transposed_convolution(tmp_path):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    builder = ModelBuilder(0)
    source, output = builder.input(1, 16, 16, 4), builder.tensor((1, 32, 32, 8))
    weights, bias = builder.weights(source, (8, 3, 3, 4))
    builder.add("TRANSPOSE_CONV", [output.shape, weights, source, bias], output, "TransposeConv", StrideH=2, StrideW=2)
    content = serialise_graph(builder.graph())
    header = (exported(tmp_path / "c", content) / "tflm" / "model_tflm_arena.h").read_text()
    runtime.Interpreter.from_bytes(content, arena_size=int(re.search(r"ARENA_BYTES (\d+)", header)[1])).invoke()
    with pytest.raises(RuntimeError):  # the tensors alone are not enough
        runtime.Interpreter.from_bytes(content, arena_size=2 * (source.size + output.size))


def test_a_board_gives_the_exact_arena(firmware, renode_board, tmp_path):
    (tmp_path / "m.tflite").write_bytes(keyword_model())
    evoboard.export(tmp_path / "m.tflite", tmp_path, board=evoboard.BoardChoice("renode", firmware=firmware))
    renode_board.runner.upload(keyword_model())
    used_bytes = renode_board.runner.load("tflm").arena_bytes
    header = (tmp_path / "tflm" / "model_tflm_arena.h").read_text()
    assert 0 <= int(re.search(r"ARENA_BYTES (\d+)", header)[1]) - used_bytes < 16 and "IS_EXACT 1" in header


def test_forcing_an_export_over_another_leaves_nothing_of_it_to_compile(tmp_path):
    folder = exported(tmp_path / "c", keyword_model())
    (folder / "m.tflite").write_bytes(small_model())
    evoboard.export(folder / "m.tflite", folder, force=True)
    assert built(folder).model_self_test() == 0
    assert not (folder / "tflm" / "audio_operator.cc").exists()


@pytest.mark.parametrize(("kind", "reason"), [("TILE", "lacks TILE"), ("RELU6", "is wrong for this model")])
def test_files_for_tflm_are_right_or_absent(tmp_path, kind, reason):
    folder = exported(tmp_path / "c", keyword_model())
    (folder / "m.tflite").write_bytes(serialise_graph(example_graph(kind, "int8")))
    shown = command("export", folder / "m.tflite", "--out", folder, "--force").stdout
    assert reason in " ".join(shown.split())
    assert reason in json.loads((folder / "model.json").read_text())["tflm_left_out"]
    assert not (folder / "tflm").exists()


def test_the_resolver_has_the_operators_inside_a_branch(tmp_path):
    folder = exported(tmp_path / "c", serialise_graph(example_graph("IF", "int8")))
    assert {"If", "Mul"} <= set(re.findall(r"resolver\.Add(\w+)", (folder / "tflm" / "model_resolver.h").read_text()))


def test_tensors_carry_their_names_and_units(tmp_path):
    graph = parse_graph(small_model())
    graph.inputs[0].name = 'left "eye"'
    folder = exported(tmp_path / "c", serialise_graph(graph))
    (folder / "units.c").write_text(
        '#include "model.h"\nconst char name[] = MODEL_INPUT_0_NAME;\n'
        "const float units[] = {MODEL_INPUT_0_SCALE, 0-MODEL_OUTPUT_0_ZERO_POINT};\n"
    )
    library = built(folder)
    assert (ctypes.c_char * 11).in_dll(library, "name").value == b'left "eye"'
    assert list((ctypes.c_float * 2).in_dll(library, "units")) == [graph.inputs[0].scale, 128]
    assert json.loads((folder / "model.json").read_text())["inputs"][0]["name"] == 'left "eye"'
