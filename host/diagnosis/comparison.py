"""Runs the same probes on a board and on the virtual one, and fits the simulation to the board."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from typing import get_args

import numpy as np

from codegen.tflite_reader import read_model_file
from host.board.client import Runner
from host.board.connection import Board
from host.board.fit_file import CacheBytes, CacheLineBytes, Fit, FitFile, ProbeResult
from host.board.specs import BoardSpec, board_spec
from host.board.virtual.machine import VirtualMachine
from host.diagnosis.probes import Probe, small_probes
from host.measuring.deployment import Deployment, deploy
from host.measuring.energy import measure_energy
from host.measuring.inputs import random_inputs
from host.measuring.model_errors import about_model
from host.measuring.session import REPORTED_WINDOWS
from host.measuring.untrained import reference_model
from host.records.errors import InputError

# Cycles are linear in each of these, so one simulation for each tells how much any value would add.
WAITS = ("cache_miss_wait_cycles", "flash_read_wait_cycles", "branch_refill_cycles")


def compare(board: Board, model_paths: Sequence[Path]) -> FitFile:
    if board.kind == "renode":
        raise InputError("Renode counts instructions and not cycles, so there is nothing to fit")
    models = {"the test model": deploy(reference_model(), "compiled", board.runner.identity)}
    for path in model_paths:
        with about_model(path):
            models[str(path)] = deploy(read_model_file(path), "compiled", board.runner.identity)
    model_probes = [_as_probe(name, model) for name, model in models.items()]
    probes = small_probes() + model_probes
    assumed = board_spec(board.spec.name)  # `board` may be a virtual one with numbers of its own
    simulated_cycles = _simulate(assumed, probes)
    board_cycles = _cycles(board.runner, probes)
    currents = _fit_currents(board, model_probes)
    fit = Fit.model_validate(_fit_timings(assumed, probes, board_cycles) | currents)
    fitted_cycles = _simulate(fit.applied_to(assumed), probes)
    return FitFile(
        board=board.spec.name,
        origin="simulated" if board.simulated else "measured",
        millivolts=board.kit.millivolts if board.kit else None,
        fit=fit,
        probes=[
            ProbeResult(
                name=probe.name,
                board_cycles=int(board_cycles[index]),
                simulated_cycles=int(simulated_cycles[index]),
                fitted_cycles=int(fitted_cycles[index]),
            )
            for index, probe in enumerate(probes)
        ],
    )


def _as_probe(name: str, model: Deployment) -> Probe:
    return Probe(name, model.image, tuple(values.tobytes() for values in random_inputs(model.graph)))


def _run(runner: Runner, probe: Probe) -> int:
    runner.upload(probe.image)
    runner.load("compiled")
    for index, content in enumerate(probe.inputs):
        runner.write_input(index, content)
    return runner.run().window_cycles[0]


def _cycles(runner: Runner, probes: list[Probe]) -> np.ndarray:
    return np.array([_run(runner, probe) for probe in probes], float)


def _simulate(board: BoardSpec, probes: list[Probe], **changes: int) -> np.ndarray:
    chip = replace(board.simulated_chip(), **changes)
    return _cycles(Runner(VirtualMachine(replace(board, simulation=chip))), probes)


def _fit_timings(board: BoardSpec, probes: list[Probe], board_cycles: np.ndarray) -> dict[str, float]:
    """Least squares of the relative errors, for each shape that the cache may have."""
    no_waits = dict.fromkeys(WAITS, 0)
    base_cycles = _simulate(board, probes, **no_waits)

    def events(wait: str, **cache: int) -> np.ndarray:
        return _simulate(board, probes, **(no_waits | {wait: 1} | cache)) - base_cycles

    reads, branches = events("flash_read_wait_cycles"), events("branch_refill_cycles")
    unexplained = 1 - base_cycles / board_cycles
    best_error, best = np.inf, {}
    for size_bytes, line_bytes in product(get_args(CacheBytes), get_args(CacheLineBytes)):
        cache = {"cache_bytes": size_bytes, "cache_line_bytes": line_bytes}
        misses = events("cache_miss_wait_cycles", **cache)
        shares = np.column_stack([misses, reads, branches]) / board_cycles[:, None]
        waits = np.linalg.lstsq(shares, unexplained)[0].clip(0).round(2)
        error = float(np.linalg.norm(shares @ waits - unexplained))
        if error < best_error:
            best_error, best = error, cache | dict(zip(WAITS, waits.tolist(), strict=True))
    return best


def _fit_currents(board: Board, models: list[Probe]) -> dict[str, float]:
    """At the board's default voltage. Without a PPK2, they stay as they are."""
    if board.kit is None:
        chip = board_spec(board.spec.name).simulated_chip()
        return {"active_ma": chip.active_ma, "asleep_ma": chip.asleep_ma}
    energies = []
    for model in models:
        latency_ms = 1000 * _run(board.runner, model) / board.spec.clock_hz
        energies.append(measure_energy(board.runner, board.kit, board.spec, latency_ms, REPORTED_WINDOWS))
    factor = board.spec.current_factor(board.kit.millivolts)
    return {
        "active_ma": round(median(energy.running_current_ma for energy in energies) / factor, 3),
        "asleep_ma": round(median(energy.idle_current_ma for energy in energies) / factor, 5),
    }
