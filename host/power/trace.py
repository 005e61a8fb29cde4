"""A current trace around one marker pulse, small enough to store and draw."""

import math

import numpy as np

from host.power.decoder import Decoder
from host.power.kit import Capture, PowerKit
from host.power.samples import SAMPLE_RATE_HZ
from host.records.measurement import Trace

POINTS = 300
MARGIN_MS = 15


def trace_of(capture: Capture, kit: PowerKit, latency_ms: float) -> Trace:
    """The second pulse, which has a gap on both sides."""
    amperes = Decoder(kit.calibration, kit.millivolts).feed(capture.raw, is_last=True).amperes
    window, per_ms = capture.integrator.windows[1], SAMPLE_RATE_HZ / 1000
    start = round((window.start_ms - MARGIN_MS) * per_ms)
    shown = amperes[start : start + round((window.duration_ms + 2 * MARGIN_MS) * per_ms)]
    step = math.ceil(len(shown) / POINTS)
    currents_ma = 1000 * shown[: len(shown) // step * step].reshape(-1, step).mean(axis=1, dtype=float)
    inferences = max(1, round(window.duration_ms / latency_ms))
    return Trace(np.round(currents_ma, 3).tolist(), step / per_ms, MARGIN_MS, window.duration_ms, inferences)
