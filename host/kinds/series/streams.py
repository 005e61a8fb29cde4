"""Sensor rows as a stream: finding an event in a recording, and varying it."""

import numpy as np

from host.kinds.kind import PRESETS
from host.kinds.medium import Draw, Medium
from host.kinds.series.front_ends import stream_rows

SMOOTHING_S = 0.2
ACTIVE_SHARE = 0.3  # of the way from the usual activity to the greatest
MAX_PAUSE_S = 0.5
MAX_EVENT_S = 4.0  # of a longer one, the detector learns the stretch around the peak
MAX_GAIN_DB = 2.0
MAX_JITTER = 0.05  # of a column's spread


class Rows(Medium):
    name = "sensor rows"
    front_ends = (stream_rows,)
    default_space = PRESETS / "series_stream.toml"
    usual_event_s = 2.0
    max_take_s = 120.0
    max_speed_change = 0.15
    what_to_add = "hours of ordinary use, above all of movements that resemble the event"

    def locate(self, take: np.ndarray) -> tuple[int, int]:
        """Where the columns stray furthest from their medians."""
        strays = take - np.median(take, axis=0)
        activity = np.sqrt(np.mean((strays / (strays.std(axis=0) + 1e-12)) ** 2, axis=1))
        size = min(len(take), max(1, self.samples(SMOOTHING_S)))
        activity = np.convolve(activity, np.ones(size) / size, "same")
        usual, peak = np.quantile(activity, 0.2), int(activity.argmax())
        active = np.flatnonzero(activity >= usual + ACTIVE_SHARE * (activity[peak] - usual) - 1e-9)
        runs = np.split(active, 1 + np.flatnonzero(np.diff(active) > max(1, self.samples(MAX_PAUSE_S))))
        run = next(run for run in runs if run[0] <= peak <= run[-1])
        reach = self.samples(MAX_EVENT_S / 2)
        return max(int(run[0]), peak - reach), min(int(run[-1]), peak + reach) + 1

    def played(self, piece: np.ndarray, speed: float) -> np.ndarray:
        times = np.arange(max(1, round(len(piece) / speed))) * speed
        columns = [np.interp(times, np.arange(len(piece)), column) for column in piece.T]
        return np.stack(columns, axis=1).astype(np.float32)

    def in_surroundings(
        self, piece: np.ndarray, subject: slice, noise: Draw, others: Draw, random: np.random.Generator
    ) -> np.ndarray:
        centres = piece.mean(axis=0)
        gains = 10 ** (random.uniform(-MAX_GAIN_DB, MAX_GAIN_DB, piece.shape[1]) / 20)
        jitter = random.standard_normal(piece.shape) * piece.std(axis=0) * random.uniform(0, MAX_JITTER)
        return (centres + (piece - centres) * gains + jitter).astype(np.float32)

    def in_noise(self, take: np.ndarray, noise: Draw, random: np.random.Generator) -> None:
        return None

    def vary_features(self, codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return codes
