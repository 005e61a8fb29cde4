import csv
import ctypes
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.model_builder import ModelBuilder
from codegen import toolchain
from codegen.export import export_files
from codegen.graph import ModelError
from codegen.metadata import Metadata
from codegen.native import NativeModel
from codegen.program import compile_graph
from codegen.step import Target
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.measuring.deployment import deploy
from host.measuring.inputs import random_inputs
from host.measuring.session import measure
from host.measuring.untrained import reference_model
from tests.support import assert_refused, command, small_model

MODEL = small_model()


@settings(max_examples=1500)
@given(
    st.lists(st.tuples(st.integers(0, len(MODEL) - 1), st.integers(0, 255)), min_size=1, max_size=4),
    st.none() | st.integers(0, len(MODEL)),
)
def test_a_damaged_file_is_compiled_or_refused(changes, length):
    content = bytearray(MODEL)
    for position, value in changes:
        content[position] = value
    try:
        program = compile_graph(parse_graph(bytes(content[:length])), Target.PORTABLE)
    except ModelError as error:
        assert str(error)
    else:
        assert all(span.offset + span.size_bytes <= program.arena_bytes for span in program.inputs + program.outputs)


def test_every_unsupported_operator_is_named():
    builder = ModelBuilder(0)
    x = builder.input(1, 4)
    for kind in ("SVDF", "MyOperator"):
        x = builder.add(kind, [x], builder.tensor((1, 4)))
    with pytest.raises(ModelError, match="MyOperator, SVDF"):
        compile_graph(parse_graph(serialise_graph(builder.graph())), Target.DSP)


def test_a_model_that_cannot_fit_is_refused_with_both_sizes(virtual_board):
    builder = ModelBuilder(0)
    builder.convolution(builder.input(1, 300, 300, 1), 4, (1, 1))
    with pytest.raises(ModelError, match=r"needs 3\d\d,\d+ bytes of RAM, and the board has 2\d\d,\d+"):
        deploy(serialise_graph(builder.graph()), "compiled", virtual_board.runner.identity)


def test_a_hybrid_model_is_refused_as_such():
    builder = ModelBuilder(0, "float32")
    builder.dense(builder.input(1, 8), 4)
    builder.operators[0].inputs[1] = ModelBuilder(0).constant(4, 8)
    with pytest.raises(ModelError, match="hybrid"):
        compile_graph(builder.graph(), Target.DSP)


def test_a_refusal_says_when_tflm_has_the_operators(virtual_board):
    builder = ModelBuilder(0, "float32")
    builder.add("COS", [builder.input(4)], builder.tensor((4,)))
    with pytest.raises(ModelError, match=r"COS\. The tflm engine"):
        deploy(serialise_graph(builder.graph()), "compiled", virtual_board.runner.identity)


def test_bench_takes_the_users_inputs_and_writes_a_table(tmp_path):
    (tmp_path / "=m.tflite").write_bytes(MODEL)
    np.save(tmp_path / "real.npy", np.ones((9, 7, 3)))
    np.save(tmp_path / "short.npy", np.ones(5))
    bench = ("bench", tmp_path / "=m.tflite", "--board", "virtual")
    assert command(*bench, "--input", tmp_path / "real.npy", "--csv", tmp_path / "t.csv").returncode == 0
    total, *layers = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert total["matches_reference"] == "True"
    assert [int(layer["multiply_adds"]) for layer in layers] == [63 * 8 * 27, 63 * 8 * 9, 0, 40, 0]
    assert_refused(command(*bench, "--input", tmp_path / "short.npy"), "(5,)", "(1, 9, 7, 3)")
    assert_refused(command(*bench, "--input", tmp_path / "t.csv"), "not a .npy file")


def test_an_export_builds_for_the_host_and_keeps_labels_as_text(tmp_path):
    graph = parse_graph(MODEL)
    graph.metadata = Metadata(labels=['"}; int oops; /*', "??/", "grüß", "a\nb", "%s\\"])
    (tmp_path / "m.tflite").write_bytes(serialise_graph(graph))
    assert command("export", tmp_path / "m.tflite", "--out", tmp_path, "--name", "kws").returncode == 0
    source = "".join(f'#include "{path.as_posix()}"\n' for path in tmp_path.glob("*.c"))
    toolchain.build_host_library(source, tmp_path / f"kws{toolchain.LIBRARY_SUFFIX}")
    library = ctypes.CDLL(str(tmp_path / f"kws{toolchain.LIBRARY_SUFFIX}"))
    library.kws_input.restype = library.kws_output.restype = ctypes.c_void_p
    (values,) = random_inputs(graph)
    assert library.kws_init() == 0
    ctypes.memmove(library.kws_input(0), values.tobytes(), values.nbytes)
    assert library.kws_run() == 0
    assert ctypes.string_at(library.kws_output(0), 5) == NativeModel(graph).run([values[None]])[0].tobytes()
    assert library.kws_input(1) is None
    assert [label.decode() for label in (ctypes.c_char_p * 5).in_dll(library, "kws_labels")] == graph.metadata.labels
    assert json.loads((tmp_path / "model.json").read_text())["outputs"] == [
        {"shape": [1, 5], "dtype": "int8", "scale": 1 / 256, "zero_point": -128}
    ]


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m33"])
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "audio"])
def test_an_export_compiles_without_warnings(tmp_path, compiler, core, dtype):
    if compiler == "gcc" and not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("arm-none-eabi-gcc is not installed")
    clang = [
        toolchain.ZIG_FOLDER / "zig",
        "clang",
        "-target",
        "arm-none-eabi",
        "-isystem",
        toolchain.ZIG_FOLDER / "lib/include",
    ]
    content = reference_model() if dtype == "audio" else small_model(dtype=dtype)
    for name, text in export_files(parse_graph(content)).items():
        if "/" not in name:
            (tmp_path / name).write_text(text)
    for level in ("-O0", "-Os"):
        flags = [
            f"-mcpu={core}",
            "-mthumb",
            "-mfloat-abi=softfp",
            "-ffreestanding",
            *toolchain.c_flags(),
            level,
            "-c",
            *tmp_path.glob("*.c"),
        ]
        result = subprocess.run(
            [*(clang if compiler == "clang" else ["arm-none-eabi-gcc"]), *flags],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert (result.returncode, result.stderr) == (0, "")


def test_export_overwrites_nothing_unasked(tmp_path):
    (tmp_path / "m.tflite").write_bytes(MODEL)
    (tmp_path / "CMakeLists.txt").write_text("mine")
    assert_refused(command("export", tmp_path / "m.tflite", "--out", tmp_path), "CMakeLists.txt", "--force")
    assert (tmp_path / "CMakeLists.txt").read_text() == "mine"


def test_a_mismatch_names_the_first_layer_that_differs(virtual_board):
    model = deploy(MODEL, "compiled", virtual_board.runner.identity)
    start = len(model.image) - len(model.program.constants) + model.program.layers[0].constant_bytes
    image = model.image[:start] + np.int32(10**6).tobytes() + model.image[start + 4 :]
    result = measure(virtual_board, type(model)(**vars(model) | {"image": image}))
    assert (result.matches_reference, result.first_differing_layer) == (False, 1)


def test_real_models_are_exact_and_agree_with_the_referee(reference_folder, virtual_board, tmp_path):
    if not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("the referee needs arm-none-eabi-gcc")
    with (reference_folder / "models" / "tflm_baseline.csv").open() as file:
        names = [row["model"] for row in csv.DictReader(file) if row["model"] != "ad01_fp32"]  # too large
    for name in names:
        path = reference_folder / "models" / f"{name}.tflite"
        result = measure(virtual_board, deploy(path.read_bytes(), "compiled", virtual_board.runner.identity))
        assert result.matches_reference and "TensorFlow" in result.reference
        assert command("export", path, "--out", tmp_path / name).returncode == 0
        referee = [sys.executable, reference_folder / "referee" / "m4cycles.py", tmp_path / name, path]
        verdict = json.loads(subprocess.run(referee, capture_output=True, check=True).stdout)
        assert verdict["max_abs_error"] < 1e-4
        assert result.cycles == pytest.approx(verdict["nrf52840_cycles"], rel=0.15, abs=500)
