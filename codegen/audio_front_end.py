"""The audio front end: its settings, its tables, and its place in a graph. The C is `csrc/audio.h`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from codegen.graph import Operator, Tensor

OPERATOR_NAME = "EvoboardAudio"
OPERATOR_VERSION = 1
LOWEST_HZ = 20.0
WINDOW_GAIN = 23160  # just under 2**14 * sqrt(2), so that no butterfly overflows
LEVEL_STEP_DB, LEVEL_ZERO_POINT = 0.4, 22  # the int8 codes span -60 dB to 42 dB
MFCC_STEP_DB = 1.0
Q15 = 32767

Kind = Literal["magnitude", "log_mel", "mfcc"]


@dataclass(frozen=True)
class AudioFrontEnd:
    kind: Kind
    sample_rate: int
    window: int  # samples; a power of two, and the size of the FFT
    hop: int  # samples; even
    bands: int = 0  # log_mel and mfcc
    coefficients: int = 0  # mfcc

    @property
    def features(self) -> int:
        return {"magnitude": self.window // 2 + 1, "log_mel": self.bands, "mfcc": self.coefficients}[self.kind]

    def frames(self, samples: int) -> int:
        return (samples - self.window) // self.hop + 1

    def natural_output(self, samples: int) -> Tensor:
        """The features, with the scale that makes them decibels."""
        units = (MFCC_STEP_DB, 0) if self.kind == "mfcc" else (LEVEL_STEP_DB, LEVEL_ZERO_POINT)
        return Tensor.quantised((1, self.frames(samples), self.features), np.int8, *units)

    def operator(self, samples: int, output: Tensor) -> Operator:
        """The codes it writes are fixed. The scale of `output` only says how the network reads them."""
        angles = 2 * np.pi * np.arange(self.window) / self.window
        taper = (0.5 - 0.5 * np.cos(angles)) * WINDOW_GAIN
        twiddles = np.stack([np.cos(angles), -np.sin(angles)], axis=1)[: 3 * self.window // 4] * Q15
        tables = [taper, twiddles]
        if self.kind != "magnitude":
            tables += self._mel_tables()
        if self.kind == "mfcc":
            tables.append(self._cosine_table())
        source = Tensor.quantised((1, samples), np.int16, 2.0**-15)
        settings = Tensor.constant(np.array([OPERATOR_VERSION, self.hop], np.int32))
        constants = [Tensor.constant(np.round(table).astype(np.int16)) for table in tables]
        return Operator(OPERATOR_NAME, [source, settings, *constants], [output])

    def _mel_tables(self) -> list[np.ndarray]:
        """Triangles on the HTK mel scale: the first bin past each corner, and from there a weight and its step."""
        mels = np.linspace(np.log1p(LOWEST_HZ / 700), np.log1p(self.sample_rate / 2 / 700), self.bands + 2)
        corners = 700 * np.expm1(mels) * self.window / self.sample_rate
        edges = np.searchsorted(np.arange(self.window // 2), corners)
        slopes = np.stack([edges[:-1] - corners[:-1], np.ones(self.bands + 1)], axis=1) / np.diff(corners)[:, None]
        return [edges, np.floor(slopes.clip(0, 1) * Q15)]

    def _cosine_table(self) -> np.ndarray:
        """The orthonormal DCT-II, but with the mean level first, which would not fit int8 otherwise."""
        phases = np.outer(np.arange(self.coefficients), np.arange(self.bands) + 0.5) * np.pi / self.bands
        matrix = np.cos(phases) * np.sqrt(2 / self.bands)
        matrix[0] = 1 / self.bands
        return matrix * LEVEL_STEP_DB / MFCC_STEP_DB * Q15
