"""Measures a search's candidates on whichever of its boards is free, and waits for boards that are lost."""

import queue
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from codegen.graph import ModelError
from host.data.dataset import Dataset
from host.measuring.untrained import reference_model, untrained_model
from host.places.station import BoardFacts
from host.records.errors import HardwareError, InputError
from host.records.genome import Genome
from host.records.measurement import Measurement

RECONNECT_INTERVAL_S = 2.0
POLL_S = 0.1
MAX_LOSSES = 10  # under one model, with the reference model running well in between
CYCLE_TOLERANCE, ENERGY_DRIFT_TOLERANCE = 0.02, 0.1


class Station(Protocol):
    def facts(self) -> BoardFacts: ...

    def reconnect(self) -> None: ...

    def measure(self, content: bytes, thorough: bool) -> Measurement: ...

    def close(self) -> None: ...


class BoardMeter:
    """Energies are scaled to the first board, by what the reference model takes on each."""

    def __init__(self, stations: Mapping[str, Station], dataset: Dataset, say: Callable[[str], object]) -> None:
        self.count = len(stations)
        self._stations = stations
        self._dataset = dataset
        self._say = say
        self._reference_model = reference_model()
        self.references = {name: s.measure(self._reference_model, False) for name, s in stations.items()}
        self._first = next(iter(self.references.values()))
        for name, reference in self.references.items():
            if abs(reference.cycles / self._first.cycles - 1) > CYCLE_TOLERANCE:
                counts = f"{reference.cycles:,} cycles on {name}, and {self._first.cycles:,} on the first board"
                raise InputError(f"the reference model takes {counts}; flash the same firmware on all")
        self._idle: queue.SimpleQueue[str] = queue.SimpleQueue()
        for name in stations:
            self._idle.put(name)
        self._lost: set[str] = set()
        self._closing = threading.Event()
        self._measuring, self._reconnecting = ThreadPoolExecutor(self.count), ThreadPoolExecutor(self.count)

    @property
    def is_lost(self) -> bool:
        return len(self._lost) == self.count

    def screen(self, genome: Genome) -> Future[Measurement]:
        return self._measuring.submit(lambda: self._measure(self._converted(genome), thorough=False))

    def confirm(self, model: bytes) -> Future[Measurement]:
        return self._measuring.submit(self._measure, model, thorough=True)

    def close(self) -> None:
        self._closing.set()
        for threads in (self._measuring, self._reconnecting):
            threads.shutdown(cancel_futures=True)

    def _converted(self, genome: Genome) -> bytes:
        try:
            return untrained_model(genome, self._dataset)
        except OSError, ModelError:
            raise
        except Exception as error:
            raise ModelError(f"it could not be converted: {type(error).__name__}: {error}"[:500]) from error

    def _measure(self, model: bytes, *, thorough: bool) -> Measurement:
        for _ in range(MAX_LOSSES):
            name = self._free_board()
            try:
                result = self._stations[name].measure(model, thorough)
            except HardwareError as error:
                self._lost.add(name)
                self._say(f"Board {name}: {error}. Waiting for it to come back; Ctrl-C stops, and loses nothing.")
                self._reconnecting.submit(self._reconnect, name)
                continue
            except BaseException:
                self._idle.put(name)
                raise
            self._idle.put(name)
            own_mj, first_mj = self.references[name].energy_mj, self._first.energy_mj
            if result.energy_mj and own_mj and first_mj:
                result = replace(result, energy_mj=result.energy_mj * (first_mj / own_mj))
            return result
        raise ModelError(f"the board was lost {MAX_LOSSES} times under this model, and never under the reference model")

    def _free_board(self) -> str:
        while not self._closing.is_set():
            with suppress(queue.Empty):
                return self._idle.get(timeout=POLL_S)
        raise CancelledError

    def _reconnect(self, name: str) -> None:
        before, problem = self.references[name], ""
        while not self._closing.wait(RECONNECT_INTERVAL_S):
            try:
                self._stations[name].reconnect()
                now = self._stations[name].measure(self._reference_model, False)
                drift = (now.energy_mj or 1) / (before.energy_mj or 1) - 1
                if abs(now.cycles / before.cycles - 1) > CYCLE_TOLERANCE or abs(drift) > ENERGY_DRIFT_TOLERANCE:
                    raise HardwareError("the reference model no longer takes the same cycles and energy")
            except Exception as error:  # whatever a half-attached device provokes, waiting is the answer
                if str(error) != problem:
                    problem = str(error)
                    self._say(f"Board {name}: {problem}")
            else:
                self._lost.remove(name)
                self._say(f"Board {name} is back.")
                self._idle.put(name)
                return
