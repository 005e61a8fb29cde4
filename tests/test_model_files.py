import csv
import ctypes
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tflite
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.model_builder import ModelBuilder
from codegen import tflite_writer, toolchain
from codegen.export import export_files
from codegen.graph import ModelError, Tensor
from codegen.kernels.unary import FLOAT_EXPRESSIONS
from codegen.metadata import Metadata
from codegen.native import NativeModel
from codegen.program import compile_graph
from codegen.rendering import render
from codegen.step import Target
from codegen.tflite_reader import parse_graph, read_model_file
from codegen.tflite_writer import serialise_graph
from host.measuring.deployment import deploy
from host.measuring.inputs import random_inputs
from host.measuring.reference import reference_outputs
from host.measuring.session import measure
from host.measuring.untrained import reference_model
from tests.operator_examples import example_graph
from tests.support import assert_equals_tflm, assert_refused, command, small_model
from tests.test_pruning import decayed_network
from tests.test_streaming import causal_network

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
    for kind in ("TOPK_V2", "MyOperator"):
        x = builder.add(kind, [x], builder.tensor((1, 4)))
    with pytest.raises(ModelError, match="MyOperator, TOPK_V2"):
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
    builder.add("CAST", [builder.input(4)], Tensor((4,), np.dtype(np.float64)))
    with pytest.raises(ModelError, match=r"CAST.*\. The tflm engine"):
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
        {"name": "", "shape": [1, 5], "dtype": "int8", "scale": 1 / 256, "zero_point": -128}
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
    write_export(tmp_path, content)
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


@pytest.mark.parametrize("field", ["BuiltinCode", "DeprecatedBuiltinCode"])
def test_an_operator_code_may_be_in_either_field(monkeypatch, field):
    def only_one_field(builder, kind):
        return builder.table("OperatorCode", **{field: getattr(tflite.BuiltinOperator, kind)})

    monkeypatch.setattr(tflite_writer, "_operator_code", only_one_field)
    builder = ModelBuilder(0)
    builder.binary("MUL", builder.input(4), builder.input(4))
    assert parse_graph(serialise_graph(builder.graph())).operators[0].kind == "MUL"


def test_relu6_rescales_and_the_reference_says_why_it_is_not_tflm():
    builder = ModelBuilder(0)
    builder.inputs.append(Tensor.quantised((4,), np.int8, 0.1, 0))
    builder.add("RELU6", builder.inputs, Tensor.quantised((4,), np.int8, 6 / 255, -128))
    graph, codes = builder.graph(), np.array([-9, 20, 60, 100], np.int8)
    name, (outputs,) = reference_outputs(serialise_graph(graph), graph, [codes])
    assert outputs.tolist() == [-128, -43, 127, 127]
    assert "TFLM is wrong" in name and "RELU6" in name


@pytest.mark.parametrize(
    ("name", "advice"), [("m.keras", "from_keras_model"), ("m.H5", "keras"), ("m.onnx", "onnx2tf")]
)
def test_other_formats_are_told_how_to_convert(tmp_path, name, advice):
    (tmp_path / name).write_bytes(bytes(64))
    with pytest.raises(ModelError, match=advice):
        read_model_file(tmp_path / name)


@pytest.mark.parametrize(("rows", "units", "per_channel"), [(1, 64, False), (1, 12, True), (13, 64, True)])
def test_weights_that_many_layers_share_are_stored_once(virtual_board, rows, units, per_channel):
    builder = ModelBuilder(0)
    source = builder.input(rows, 200)
    outputs = [builder.dense(source, units, per_channel=per_channel) for _ in range(8)]
    for operator in builder.operators:
        operator.inputs[1:] = builder.operators[0].inputs[1:]
    graph = builder.graph(*outputs)
    assert len(compile_graph(graph, Target.DSP).constants) < 1.4 * units * 200
    assert_equals_tflm(graph, virtual_board)


def write_export(folder, content, name="model"):
    for path, text in export_files(parse_graph(content), name).items():
        if "/" not in path:
            (folder / path).write_text(text)


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="arm-none-eabi-gcc is not installed")
@pytest.mark.parametrize("flags", ["-fstack-protector-all", "-finstrument-functions", "-pg", "--coverage"])
def test_instrumentation_stays_out_of_the_assembly_routines(tmp_path, flags):
    write_export(tmp_path, MODEL)
    line = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", flags, "-S", "-o", "-", "model_dsp.c"]
    listing = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    openings = re.findall(r"^[a-z_]+_[0-9a-f]{8}:\n(.*?)^@ \d+ ", listing, re.DOTALL | re.MULTILINE)
    assert len(openings) >= 3
    assert not re.findall(r"^\t[a-z].*", "".join(openings), re.MULTILINE)


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="arm-none-eabi-gcc is not installed")
def test_an_export_needs_no_maths_library(tmp_path):
    builder = ModelBuilder(0, "float32")
    for kind in FLOAT_EXPRESSIONS:
        builder.add(kind, [builder.input(4)], builder.tensor((4,)))
    write_export(tmp_path, serialise_graph(builder.graph(*(operator.output for operator in builder.operators))))
    flags = ["-mcpu=cortex-m0", "-mthumb", "-nostartfiles", "-Wl,-e,model_run", "-specs=nosys.specs"]
    subprocess.run(["arm-none-eabi-gcc", *flags, *tmp_path.glob("*.c")], cwd=tmp_path, check=True)


def test_the_square_root_without_hardware_is_correctly_rounded(tmp_path):
    loop = "void roots(float *x, int n) { for (int i = 0; i < n; i++) x[i] = sqrt_by_digits(x[i]); }"
    path = tmp_path / f"roots{toolchain.LIBRARY_SUFFIX}"
    toolchain.build_host_library(render("arithmetic.h") + render("functions.h") + loop, path)
    values = np.random.default_rng(0).integers(0, 0x7F800000, 100_000, np.int32).view(np.float32)
    expected = np.sqrt(values)
    ctypes.CDLL(str(path)).roots(ctypes.c_void_p(values.ctypes.data), len(values))
    assert np.array_equal(values, expected)


def test_an_export_may_be_named_audio(tmp_path):
    write_export(tmp_path, reference_model(), "audio")
    source = f'#include "{(tmp_path / "audio_portable.c").as_posix()}"\n'
    toolchain.build_host_library(source, tmp_path / f"audio{toolchain.LIBRARY_SUFFIX}")
    assert ctypes.CDLL(str(tmp_path / f"audio{toolchain.LIBRARY_SUFFIX}")).audio_run() == 0


@pytest.mark.parametrize("kind", ["history", "WHILE", "pruned"])
def test_damage_to_subgraphs_state_and_pruned_layers_is_compiled_or_refused(kind):
    builders = {
        "history": lambda: causal_network(0, "int8"),
        "WHILE": lambda: example_graph("WHILE", "int8"),
        "pruned": lambda: decayed_network(0, tflite.Padding.VALID),
    }
    sound, random, refusals = serialise_graph(builders[kind]()), np.random.default_rng(0), 0
    small_words = np.flatnonzero(np.frombuffer(sound, "<u4") < 64)  # indices, sizes and counts
    for _ in range(60):
        words = np.frombuffer(sound, "<u4").copy()
        words[random.choice(small_words)] = random.integers(0, 24)
        try:
            compile_graph(parse_graph(words.tobytes()), Target.DSP)
        except ModelError:
            refusals += 1
    assert refusals > 0
