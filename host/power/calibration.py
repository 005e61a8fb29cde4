"""A PPK2's calibration, from its metadata reply."""

import math
import re
from dataclasses import dataclass

import numpy as np

from host.records.errors import InputError

NOMINAL_OHMS = (1031.64, 101.65, 10.15, 0.94, 0.043)
RANGES = len(NOMINAL_OHMS)
DEFAULTS = {
    "R": NOMINAL_OHMS,
    "GS": (1.0,) * RANGES,
    "GI": (1.0,) * RANGES,
    "UG": (1.0,) * RANGES,
    "O": (0.0,) * RANGES,
    "S": (0.0,) * RANGES,
    "I": (0.0,) * RANGES,
}
MIN_USER_GAIN, MAX_USER_GAIN = 0.9, 1.1
VOLTS_PER_STEP = 1.8 / 163840


@dataclass(frozen=True)
class Calibration:
    coefficients: dict[str, np.ndarray]  # one value for each range

    @classmethod
    def parse(cls, metadata: str) -> Calibration:
        """As in Nordic's application, a coefficient that is missing, zero or NaN takes its default."""
        entries = dict(re.findall(r"^\W*(\w+): *(\S+)", metadata.upper(), re.MULTILINE))
        if "R0" not in entries or not re.search(r"^\s*END\b", metadata.upper(), re.MULTILINE):
            raise InputError("the PPK2 metadata is incomplete: it needs lines such as `R0: 1003.35`, then `END`")

        def coefficient(key: str, default: float) -> float:
            try:
                value = float(entries.get(key, "nan"))
            except ValueError:
                raise InputError(f"{key} in the PPK2 metadata is not a number: {entries[key]}") from None
            return value if math.isfinite(value) and value else default

        coefficients = {
            name: np.array([coefficient(f"{name}{index}", default) for index, default in enumerate(defaults)])
            for name, defaults in DEFAULTS.items()
        }
        # Nordic's application takes one odd user gain as a sign that none was ever set.
        if not all(MIN_USER_GAIN <= gain <= MAX_USER_GAIN for gain in coefficients["UG"]):
            coefficients["UG"] = np.ones(RANGES)
        return cls(coefficients)

    def amperes(self, codes: np.ndarray, ranges: np.ndarray, millivolts: int) -> np.ndarray:
        c = self.coefficients
        raw = (4.0 * codes - c["O"][ranges]) * (VOLTS_PER_STEP / c["R"])[ranges]
        offsets = c["S"] * millivolts / 1000 + c["I"]
        return c["UG"][ranges] * (raw * (c["GS"][ranges] * raw + c["GI"][ranges]) + offsets[ranges])
