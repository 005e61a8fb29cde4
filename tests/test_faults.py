"""Flaky links, lost boards and full disks."""

import errno
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace
from random import Random

import pytest

from benchmarks.stand_ins import PLAN, FormulaWorkers, open_run
from host.board.choice import BoardChoice
from host.board.client import Runner
from host.board.connection import Board
from host.board.protocol import RestartCause
from host.board.specs import board_spec
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.profiler import VirtualProfilerPort
from host.measuring import energy
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.places import meter, station
from host.places.meter import BoardMeter
from host.power import kit
from host.power.kit import PowerKit
from host.records.candidate import State
from host.records.errors import HardwareError, InputError
from host.search.loop import Search
from host.strategies.plan import Evolution
from tests.spaces import SPACES
from tests.support import ROOT, as_json, assert_refused, command, small_model

FAULTS = int(os.environ.get("EVOBOARD_TEST_FAULTS", 1000))


def damaged(content, how, random):
    at, count = random.randrange(len(content)), random.choice([1, 1, 2, 4, 64, 256])
    middle = {
        "corrupt": bytes([content[at] ^ 1 << random.randrange(8)]),
        "drop": b"",
        "repeat": content[at : at + count] * 2,
    }
    return content[:at] + middle[how] + content[at + (1 if how == "corrupt" else count) :]


class FlakyDesk:
    """A virtual board and PPK2, with one fault waiting at a chosen event on one of their wires."""

    def __init__(self):
        self.machine = VirtualMachine(board_spec("nrf52840dk"))
        self.profiler, self.events, self.fault, self.is_unplugged = (
            VirtualProfilerPort(self.machine),
            Counter(),
            None,
            False,
        )
        reset = self.machine.reset
        self.machine.reset = lambda cause: reset(RestartCause.POWER_ON)
        watched = self.machine._set_marker
        self.machine._services = tuple(self.set_marker if s == watched else s for s in self.machine._services)

    def passing(self, wire, content):
        self.events[wire] += bool(content)
        if content and self.fault and self.fault[:2] == (wire, self.events[wire]):
            (*_, how, random), self.fault = self.fault, None
            self.is_unplugged = how == "unplug"
            if how == "reset" and wire == "samples":
                self.profiler.write(b"\x07")
            elif how == "reset" and wire != "marker":
                self.machine.reset(RestartCause.POWER_ON)
            elif how in ("corrupt", "drop", "repeat"):
                content = damaged(content, how, random)
            if wire == "marker":
                return b""
        if self.is_unplugged and wire != "marker":
            raise OSError(errno.EIO, "unplugged") if wire == "samples" else HardwareError("the board is gone")
        return content

    def set_marker(self, *arguments):
        self.machine._set_marker(*arguments)
        if not self.passing("marker", b"edge"):  # the power fails in the middle of an inference
            self.machine._cpu.emu_stop()

    def board(self):
        desk, self.is_unplugged = self, False

        class Link:
            slow_down = object
            clock_s = desk.machine.clock_s

            def write(self, content):
                desk.machine.write(desk.passing("to chip", content))

            def read(self, timeout_s):
                return desk.passing("from chip", desk.machine.read(timeout_s))

        class Port:
            write = desk.profiler.write

            def read(self):
                return desk.passing("samples", desk.profiler.read())

        power = PowerKit(Port())
        power.power_on("source", 3000)
        return Board("virtual", self.machine.board, Runner(Link()), power)


@pytest.fixture
def desk(monkeypatch):
    monkeypatch.setattr(energy, "RETRY_SETTLING_S", 0)
    monkeypatch.setattr(kit, "ANSWER_TIMEOUT_S", 0.2)
    monkeypatch.setattr(meter, "RECONNECT_INTERVAL_S", 0.05)
    return FlakyDesk()


@pytest.mark.parametrize("half", [0, 1])
def test_a_fault_on_a_wire_never_gives_a_wrong_figure(desk, half):
    board = desk.board()
    models = [deploy(small_model(0, channels), "compiled", board.runner.identity) for channels in (8, 12)]
    truths, spans, outcomes = [], [], Counter()
    for model in models:
        desk.events.clear()
        truths.append(measure(board, model, thorough=False))
        spans.append(+desk.events)
    for seed in range(half, FAULTS, 2):
        random, which = Random(seed), seed // 2 % 2
        wire = random.choice(sorted(spans[which]))
        how = random.choice(["reset", "unplug"] + ["corrupt", "drop", "repeat"] * 2 * (wire != "marker"))
        desk.events.clear()
        desk.fault = wire, random.randint(1, spans[which][wire]), how, random
        try:
            result = measure(board, models[which], thorough=False)
        except HardwareError:
            outcomes["refused"] += 1
            desk.fault, board = None, desk.board()
            continue
        outcomes["missed" if desk.fault else "survived"] += 1
        truth, case = truths[which], f"seed {seed}: {how} on {wire}"
        assert (result.ram_bytes, result.flash_bytes) == (truth.ram_bytes, truth.flash_bytes), case
        assert result.cycles == pytest.approx(truth.cycles, rel=0.002), case
        assert result.energy_mj == pytest.approx(truth.energy_mj, rel=0.005), case
    assert outcomes["survived"] > 2 * outcomes["refused"] > 0 and outcomes["missed"] < FAULTS / 100


def test_a_lost_board_pauses_the_search_and_its_clock(desk, tmp_path, monkeypatch):
    back_at_s, said = [], []

    @contextmanager
    def open_flaky_board(choice):
        if desk.is_unplugged:
            back_at_s.append(time.monotonic() + 2)
            if time.monotonic() < back_at_s[0]:
                raise HardwareError("cannot open it")
        yield desk.board()

    monkeypatch.setattr(station, "open_board", open_flaky_board)
    (pool, dataset), started_s = SPACES["table"], time.monotonic()
    plan = replace(PLAN, pool=pool, evolution=Evolution(finalists=0), max_candidates=3)
    with (
        closing(open_run(tmp_path, plan)) as store,
        closing(BoardMeter({"A": station.Station(BoardChoice(), "compiled")}, dataset, said.append)) as boards,
    ):
        desk.fault = "to chip", desk.events["to chip"] + 3, "unplug", None
        monkeypatch.setattr(boards, "confirm", lambda model: boards.screen(store.candidate(0).genome))
        Search(plan=plan, store=store, meter=boards, workers=FormulaWorkers(1, lambda job: 0)).run()
        assert {candidate.state for candidate in store.candidates()} <= {State.TRAINED, State.CONFIRMED}
        assert store.facts.elapsed_s < time.monotonic() - started_s - 1.5
    assert "Waiting" in said[0] and said[-1] == "Board A is back."


class BiasedStation(station.Station):
    factors = (1, 1)

    def measure(self, content, thorough):
        result = super().measure(content, thorough)
        return replace(
            result, cycles=round(result.cycles * self.factors[0]), energy_mj=result.energy_mj * self.factors[1]
        )


def test_differences_between_boards_are_not_taken_for_a_models():
    stations = {name: BiasedStation(BoardChoice("virtual"), "compiled") for name in "AB"}
    stations["B"].factors, (pool, dataset) = (1, 1.2), SPACES["table"]
    with closing(BoardMeter(stations, dataset, print)) as boards:
        first, second = (boards.screen(pool.random_genome(Random(0))).result() for _ in "AB")
        assert boards.references["B"].energy_mj == pytest.approx(1.2 * boards.references["A"].energy_mj)
    assert second.energy_mj == pytest.approx(first.energy_mj, rel=0.002)
    stations["B"].factors = (1.1, 1)
    with pytest.raises(InputError, match="same firmware"):
        BoardMeter(stations, dataset, print)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
def test_a_store_that_cannot_grow_stops_the_search_cleanly(tones, tmp_path):
    (tmp_path / "short.toml").write_text(
        "board = 'virtual'\nworkers = 1\n[training]\nepochs = 2\n[evolution]\nfinalists = 0"
    )
    search = [str(word) for word in (tones, "--config", tmp_path / "short.toml", "--out", tmp_path / "run", "--json")]
    first = as_json(command("evolve", *search, "--candidates", 2))
    limit = "from resource import *; setrlimit(RLIMIT_FSIZE, [600_000] * 2)\n"
    limit += "from host.commands import cli; cli.main('evolve')"
    result = subprocess.run(
        [sys.executable, "-c", limit, *search, "--candidates", "40"], capture_output=True, text=True, cwd=ROOT
    )
    assert_refused(result, "disk")
    after = as_json(command("report", tmp_path / "run", "--json"))
    assert after["best"]["fitness"] >= first["best"]["fitness"] and "failed" not in after["states"]
