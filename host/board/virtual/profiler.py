"""A virtual PPK2: a serial port that obeys the kit's commands and sends its sample format."""

import math

import numpy as np
from ppk2_api.ppk2_api import PPK2_Command as Command

from host.board.virtual.machine import VirtualMachine
from host.power.calibration import NOMINAL_OHMS, Calibration
from host.power.samples import SAMPLE_RATE_HZ, encode_samples

RANGE_LIMITS_MA = (0.05, 0.5, 5, 50)
LEAD_IN_S = 0.01
# At two wake-ups in five, a real kit overshoots into its top range. Nordic's filter lets 3.5 µC of that through.
SPIKE_MA, SPIKE_SAMPLES = 540, 3
SPIKE_PATTERN = (True, False, True, False, False)
# A linear kit. Its quadratic terms are tiny, because zero would stand for the default.
METADATA = (
    "".join(f"R{index}: {ohms}\nGS{index}: 1e-19\n" for index, ohms in enumerate(NOMINAL_OHMS)) + "Calibrated: 0\nEND\n"
)


class VirtualProfilerPort:
    def __init__(self, machine: VirtualMachine) -> None:
        self._machine = machine
        self._calibration = Calibration.parse(METADATA)
        self._pending = bytearray()
        self._millivolts = machine.board.default_millivolts
        self._was_asleep = False
        self._start_counting()

    def write(self, command: bytes) -> None:
        if command[0] == Command.GET_META_DATA:
            self._pending += METADATA.encode()
        elif command[0] == Command.REGULATOR_SET:
            self._millivolts = int.from_bytes(command[1:], "big")
        elif command[0] == Command.AVERAGE_START:
            self._start_counting()
            self._machine.observer = self.observe
            self.observe(LEAD_IN_S, self._machine.chip.listening_ma, False)
        elif command[0] == Command.AVERAGE_STOP:
            self._machine.observer = None

    def read(self) -> bytes:
        received = bytes(self._pending)
        del self._pending[: len(received)]
        return received

    def observe(self, duration_s: float, current_ma: float, marker: bool) -> None:
        """`current_ma` is that at the board's default voltage."""
        self._sampled_s += duration_s
        count = math.floor(self._sampled_s * SAMPLE_RATE_HZ) - self._samples
        if not count:
            return
        current_ma *= self._machine.board.current_factor(self._millivolts)
        if self._was_asleep and current_ma > RANGE_LIMITS_MA[1]:
            if SPIKE_PATTERN[self._wake_ups % len(SPIKE_PATTERN)] and count > SPIKE_SAMPLES:
                self._send(SPIKE_SAMPLES, SPIKE_MA, marker)
                count -= SPIKE_SAMPLES
            self._wake_ups += 1
        self._was_asleep = current_ma < RANGE_LIMITS_MA[0]
        self._send(count, current_ma, marker)

    def _start_counting(self) -> None:
        self._sampled_s = 0.0
        self._samples = 0
        self._wake_ups = 0

    def _send(self, count: int, current_ma: float, marker: bool) -> None:
        shunt = int(np.searchsorted(RANGE_LIMITS_MA, current_ma))
        step_ma = 1000 * self._calibration.amperes(np.array(1), np.array(shunt), self._millivolts).item()
        codes = np.full(count, round(current_ma / step_ma))
        self._pending += encode_samples(codes, shunt, marker, first_counter=self._samples)
        self._samples += count
