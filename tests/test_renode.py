"""The unchanged Zephyr image. These skip without it, or without Renode."""

import json
from contextlib import ExitStack

import pytest

from benchmarks.model_builder import ModelBuilder
from codegen.graph import ModelError
from codegen.tflite_writer import serialise_graph
from host.board.client import Runner
from host.board.renode.emulator import start_renode
from host.measuring.deployment import ENGINES, deploy
from host.measuring.session import measure
from tests.support import command, small_model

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
