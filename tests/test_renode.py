"""The unchanged Zephyr image. These skip without it, or without Renode."""

import json
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from benchmarks.model_builder import ModelBuilder
from codegen.graph import ModelError
from codegen.tflite_writer import serialise_graph
from host.board.client import Runner
from host.board.protocol import Command
from host.board.renode.emulator import NRF52840, start_renode
from host.measuring.deployment import ENGINES, deploy
from host.measuring.session import measure
from tests.support import command, small_model

CRYSTAL_WATCH = Path(__file__).with_name("renode") / "crystal.repl"
REAL_MODELS = (
    *("hello_world_int8", "micro_speech_quantized", "small_separable", "tc_resnet8", "kws_ref_model", "ad01_int8"),
    *("str_ww_ref_model", "vww_96_int8", "pretrainedResnet_quant", "hello_world_float", "kapre_stft_float"),
    "trained_lstm_int8",
)


@pytest.mark.parametrize("name", REAL_MODELS)
@pytest.mark.parametrize("engine", ENGINES)
def test_one_image_takes_model_after_model(renode_board, reference_folder, name, engine):
    content = (reference_folder / "models" / f"{name}.tflite").read_bytes()
    result = measure(renode_board, deploy(content, engine, renode_board.runner.identity))
    assert result.matches_reference and result.simulated and result.energy_mj is None


def test_tflm_says_why_it_refuses_a_model(renode_board):
    builder = ModelBuilder(0)
    builder.convolution(builder.input(1, 200, 200, 4), 4, (1, 1))
    with pytest.raises(ModelError, match=r"Requested: 32\d+, available"):
        measure(renode_board, deploy(serialise_graph(builder.graph()), "tflm", renode_board.runner.identity))


def test_the_markers_edges_enclose_the_inference_and_little_else(firmware, tmp_path):
    with ExitStack() as stack:
        runner = Runner(start_renode(stack, firmware, tmp_path))
        for engine in ENGINES:
            runner.upload(deploy(small_model(), engine, runner.identity).image)
            runner.load(engine)
            counted = runner.run(windows=3, repeats=2, gap_ms=5).window_cycles
            edges = [tuple(map(int, line.split())) for line in (tmp_path / "marker.log").read_text().splitlines()][-6:]
            assert [pins for pins, _ in edges] == [1 << 3, 0] * 3
            for (_, rise), (_, fall), instructions in zip(edges[::2], edges[1::2], counted, strict=True):
                assert instructions > 10_000
                assert 0 < fall - rise - instructions < 100


def test_the_crystal_runs_except_between_windows(firmware, tmp_path):
    with ExitStack() as stack:
        runner = Runner(start_renode(stack, firmware, tmp_path, (*NRF52840, CRYSTAL_WATCH)))
        assert (tmp_path / "crystal.log").read_text().split()[::2] == ["1"]
        runner.upload(deploy(small_model(), "compiled", runner.identity).image)
        runner.load("compiled")
        runner.run(windows=2, gap_ms=5)
    crystal = [(int(at), f"crystal {on}") for on, at in map(str.split, (tmp_path / "crystal.log").open())]
    marker = [(int(at), f"marker {pins}") for pins, at in map(str.split, (tmp_path / "marker.log").open())]
    gap, window = ["crystal 0", "crystal 1"], ["marker 8", "marker 0"]
    assert [event for _, event in sorted(crystal + marker)] == ["crystal 1", *gap, *window, *gap, *window, *gap]


def test_an_emulator_that_gets_no_processor_time_is_waited_for(firmware):
    others = set(psutil.Process().children())
    with ExitStack() as stack:
        runner = Runner(start_renode(stack, firmware))
        (renode,) = set(psutil.Process().children()) - others
        renode.suspend()
        threading.Timer(4, renode.resume).start()
        assert runner.request(Command.HELLO, timeout_s=0.1)[0] == "nrf52840dk"


def test_bench_calls_instructions_instructions(firmware, tmp_path):
    (tmp_path / "m.tflite").write_bytes(small_model())
    shown = command("bench", tmp_path / "m.tflite", "--board", "renode", "--firmware", firmware).stdout
    assert "Instructions" in shown and "Cycles" not in shown and " ms " not in shown


@pytest.mark.parametrize("engine", ENGINES)
def test_a_search_completes_and_its_model_runs_on_both_engines(firmware, renode_board, tones, tmp_path, engine):
    renode = ("--board", "renode", "--firmware", firmware, "--json")
    result = command("evolve", tones, *renode, "--engine", engine, "--candidates", 3, "--out", tmp_path / "run")
    assert result.returncode == 0, result.stderr
    best, model = json.loads(result.stdout)["best"], tmp_path / "run" / "best.tflite"
    assert (best["engine"], best["simulated"], best["energy_mj"]) == (engine, True, None)
    assert (best["flash_bytes"] == model.stat().st_size) == (engine == "tflm")
    for other in ENGINES:
        assert measure(renode_board, deploy(model.read_bytes(), other, renode_board.runner.identity)).matches_reference
