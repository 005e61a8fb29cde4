"""A virtual PPK2: a serial port that obeys the kit's commands and sends its sample format."""

import math
import queue

import numpy as np
from ppk2_api.ppk2_api import PPK2_Command as Command

from host.board.virtual.machine import VirtualMachine
from host.power.calibration import NOMINAL_OHMS, Calibration
from host.power.samples import SAMPLE_RATE_HZ, encode_samples

RANGE_LIMITS_A = (50e-6, 500e-6, 5e-3, 50e-3)
LEAD_IN_S = 0.01
# A linear kit. Its quadratic terms are tiny, because zero would stand for the default.
METADATA = (
    "".join(f"R{index}: {ohms}\nGS{index}: 1e-19\n" for index, ohms in enumerate(NOMINAL_OHMS)) + "Calibrated: 0\nEND\n"
)


class VirtualProfilerPort:
    def __init__(self, machine: VirtualMachine) -> None:
        self._machine = machine
        self._calibration = Calibration.parse(METADATA)
        self._pending: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._millivolts = machine.board.default_millivolts
        self._sampled_s = 0.0
        self._samples = 0

    def write(self, command: bytes) -> None:
        if command[0] == Command.GET_META_DATA:
            self._pending.put(METADATA.encode())
        elif command[0] == Command.REGULATOR_SET:
            self._millivolts = int.from_bytes(command[1:], "big")
        elif command[0] == Command.AVERAGE_START:
            self._sampled_s, self._samples = 0.0, 0
            self._machine.observer = self._sample
            self._sample(LEAD_IN_S, self._machine.chip.listening_ma, False)
        elif command[0] == Command.AVERAGE_STOP:
            self._machine.observer = None

    def read(self, size: int) -> bytes:
        try:
            return self._pending.get(block=self._machine.observer is not None, timeout=0.005)
        except queue.Empty:
            return b""

    def _sample(self, duration_s: float, current_ma: float, marker: bool) -> None:
        self._sampled_s += duration_s
        count = math.floor(self._sampled_s * SAMPLE_RATE_HZ) - self._samples
        if count:
            # The DC/DC converter keeps the power the same at any supply voltage.
            amperes = current_ma / 1000 * self._machine.board.default_millivolts / self._millivolts
            shunt = int(np.searchsorted(RANGE_LIMITS_A, amperes))
            code = round(amperes / self._calibration.amperes(np.array(1), np.array(shunt), self._millivolts).item())
            self._pending.put(encode_samples(np.full(count, code), shunt, marker, first_counter=self._samples))
            self._samples += count
