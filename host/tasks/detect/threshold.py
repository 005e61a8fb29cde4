"""The threshold for a rate of false alarms, from less sound than that rate would need to show itself."""

import math

import numpy as np
import scipy  # its parts take long to load, and do so at their first use

# Of the wanted rate. The estimate is uncertain, and new sound may all be of the hardest sort in the recordings.
AIMED_SHARE = 0.3
TAIL_PEAKS = 20  # in each copy of the sound
LEAST_ALARMS_TO_EXTRAPOLATE = 0.15
CHEAP_MISSES = 0.005
MAX_CHEAP_RISE = 1.5  # in lengths of the tail; each divides the false alarms by e


def peaks_of(scores: np.ndarray, lock_out_steps: int) -> np.ndarray:
    """The steps that could each raise one alarm. `scores` has one value for each step."""
    is_top = scores == scipy.ndimage.maximum_filter1d(scores, 2 * lock_out_steps + 1)
    tops = np.flatnonzero(is_top)
    return tops[np.diff(tops, prepend=-lock_out_steps - 1) > lock_out_steps]


def choose_threshold(
    *, peaks: np.ndarray, hours: float, copies: int, events: np.ndarray, false_alarms_per_hour: float
) -> float:
    """`peaks` are logits in `hours` of sound without events, which are that many `copies` of the same recordings.

    The highest peaks fall off exponentially, so their slope says where the rate will be reached. `events` are the
    highest logits of events. Where a higher threshold misses hardly more of them, it is taken.
    """
    allowed = AIMED_SHARE * false_alarms_per_hour * hours
    count = min(len(peaks) - 1, max(TAIL_PEAKS * copies, round(3 * allowed)))
    if count < 1:
        return 0.0
    highest = np.sort(peaks)[::-1][: count + 1]
    tail_length = float(np.mean(highest[:count] - highest[count]))
    threshold = float(highest[count]) + tail_length * max(0.0, math.log(count / allowed))
    if allowed < LEAST_ALARMS_TO_EXTRAPOLATE:  # so little sound says nothing of the rate; stay clear of what it has
        threshold = min(threshold, float(highest[0] + max(highest[0], np.median(events))) / 2 + tail_length)
    missed = float(np.mean(events < threshold))
    cheap = float(np.quantile(events, min(1.0, missed + CHEAP_MISSES), method="lower"))
    return float(np.clip(cheap, threshold, threshold + MAX_CHEAP_RISE * tail_length))
