"""The PPK2's sample words, and how to find them in a stream that has no framing and may lose bytes."""

from typing import Any, NamedTuple

import numpy as np

from host.power.calibration import RANGES

SAMPLE_RATE_HZ = 100_000
WORD_BYTES = 4
RANGE_BIT, COUNTER_BIT, MARKER_BIT = 14, 18, 24
RANGE_MASK = 0b111
COUNTER_MODULUS = 64
TRUSTED_RUN = 8  # words that must count up before their alignment is believed


def encode_samples(codes: np.ndarray, ranges: Any, markers: Any, first_counter: int = 0) -> bytes:
    counters = (first_counter + np.arange(len(codes))) % COUNTER_MODULUS
    words = codes | ranges << RANGE_BIT | counters << COUNTER_BIT | np.asarray(markers, int) << MARKER_BIT
    return words.astype("<u4").tobytes()


class Samples(NamedTuple):
    codes: np.ndarray
    ranges: np.ndarray
    markers: np.ndarray
    lost_before: np.ndarray  # known only modulo 64


class SampleFinder:
    def __init__(self) -> None:
        self._undecided = b""
        self._in_step = False  # whether `_undecided` starts with a trusted word
        self._last_counter: int | None = None

    def feed(self, received: bytes, *, is_last: bool = False) -> Samples:
        content = self._undecided + received
        # The word that starts at every byte.
        words = np.ndarray(max(0, len(content) - WORD_BYTES + 1), "<u4", content, strides=(1,)).copy()
        counters = (words >> COUNTER_BIT).astype(np.uint8)
        plausible = ((words >> RANGE_BIT) & RANGE_MASK) < RANGES
        continues = (counters[WORD_BYTES:] - counters[:-WORD_BYTES]) % COUNTER_MODULUS == 1
        continues &= plausible[WORD_BYTES:] & plausible[:-WORD_BYTES]
        runs, position = self._runs(continues, is_last)
        self._undecided = content[position:]

        kept = np.concatenate([words[run] for run in runs], dtype=np.int64) if runs else np.zeros(0, np.int64)
        counts = kept >> COUNTER_BIT
        before = counts[:1] - 1 if self._last_counter is None else self._last_counter
        if len(kept):
            self._last_counter = int(counts[-1])
        lost = (np.diff(counts, prepend=before) - 1) % COUNTER_MODULUS
        return Samples(
            codes=kept % (1 << RANGE_BIT),
            ranges=(kept >> RANGE_BIT) & RANGE_MASK,
            markers=((kept >> MARKER_BIT) & 1).astype(bool),
            lost_before=lost,
        )

    def _runs(self, continues: np.ndarray, is_last: bool) -> tuple[list[slice], int]:
        """A word counts only if its successor is in step: one next to a loss may be two spliced halves."""
        horizon = max(0, len(continues) - (TRUSTED_RUN - 1) * WORD_BYTES)
        shifted = [continues[i * WORD_BYTES :][:horizon] for i in range(TRUSTED_RUN)]
        starts = np.flatnonzero(np.logical_and.reduce(shifted))
        breaks = [np.flatnonzero(~np.append(continues[phase::WORD_BYTES], False)) for phase in range(WORD_BYTES)]
        runs: list[slice] = []
        position = 0
        while True:
            if not self._in_step:
                found = np.searchsorted(starts, position)
                if found == len(starts):
                    return runs, max(position, horizon)
                # The first word after a loss may owe its low bytes to an earlier sample.
                position = int(starts[found])
                if self._last_counter is not None or runs:
                    position += WORD_BYTES
            index, phase = divmod(position, WORD_BYTES)
            end = int(breaks[phase][np.searchsorted(breaks[phase], index)]) * WORD_BYTES + phase
            self._in_step = end >= len(continues)
            keeps_last_word = self._in_step and is_last  # no successor will come to vouch for it
            runs.append(slice(position, end + 1 if keeps_last_word else end, WORD_BYTES))
            if self._in_step:
                return runs, end
            position = end + 1
