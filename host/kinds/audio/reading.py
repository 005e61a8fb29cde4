"""Decodes audio to 16-bit mono."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high

import numpy as np
import soxr

from host.data.dataset import Form
from host.data.reading import ArrayReader, Reader
from host.kinds.audio.bursts import burst_starts
from host.kinds.audio.files import FULL_SCALE, SoundFile, full_scale_of, open_sound
from host.records.errors import InputError

BASE_RATE_HZ, MAX_RATE_HZ = 16_000, 48_000  # clips are kept within these, and each front end resamples them
MAX_RECORDING_SECONDS = 3600.0
MIN_CLIP_SECONDS, MAX_CLIP_SECONDS, PIECE_SECONDS = 0.1, 5.0, 1.0
PROBED_CLIPS = 100
PROBED_TAKES, PROBED_TAKE_SECONDS, MIN_SHARE_OF_TAKES = 20, 30.0, 0.25


@dataclass(frozen=True)
class Recording:
    samples: np.ndarray
    duration_s: float  # of the whole file
    rate_hz: int  # of the file


def clip_form(samples: int, rate_hz: int = BASE_RATE_HZ) -> Form:
    return Form(kind="audio", dtype="int16", shape=(samples,), sample_rate=rate_hz)


def _kept_rate_hz(recorded_hz: int) -> int:
    return min(max(recorded_hz, BASE_RATE_HZ), MAX_RATE_HZ)


def to_int16(samples: np.ndarray) -> np.ndarray:
    return np.rint(samples).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def _blocks_at(path: Path, file: SoundFile, rate_hz: int) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(file.rate_hz, rate_hz, 1) if file.rate_hz != rate_hz else None
    made = 0
    for block in file.blocks:
        if not np.isfinite(block).all():
            raise InputError(f"{path}: it holds samples that are not numbers")
        made += len(block)
        yield to_int16((resampler.resample_chunk(block) if resampler else block) * FULL_SCALE)
    if not made:
        raise InputError(f"{path}: it holds no valid samples")
    if resampler:
        yield to_int16(resampler.resample_chunk(np.zeros(0, np.float32), last=True) * FULL_SCALE)


def read_blocks(path: Path, rate_hz: int) -> Iterator[np.ndarray]:
    """Of any length."""
    with open_sound(path) as file:
        yield from (block for block in _blocks_at(path, file, rate_hz) if len(block))


def _require_short(path: Path, duration_s: float) -> None:
    if duration_s > MAX_RECORDING_SECONDS:
        raise InputError(f"{path}: it is longer than the limit of {MAX_RECORDING_SECONDS:g} s")


def read_recording(path: Path, rate_hz: int, max_seconds: float = MAX_RECORDING_SECONDS) -> Recording:
    with open_sound(path) as file:
        _require_short(path, (file.frames or 0) / file.rate_hz)
        blocks, count = [], 0
        for block in _blocks_at(path, file, rate_hz):
            blocks.append(block)
            count += len(block)
            _require_short(path, count / rate_hz)
            if file.frames and count > max_seconds * rate_hz:
                break
        duration_s = file.frames / file.rate_hz if file.frames else count / rate_hz
        return Recording(np.concatenate(blocks)[: round(max_seconds * rate_hz)], duration_s, file.rate_hz)


def _length_and_rate(path: Path) -> tuple[float, int]:
    """In seconds and hertz. It decodes only a file that does not say."""
    with open_sound(path) as file:
        if file.frames:
            return file.frames / file.rate_hz, file.rate_hz
    recording = read_recording(path, BASE_RATE_HZ)
    return recording.duration_s, recording.rate_hz


def _are_often_takes(paths: Sequence[Path], size: int, rate_hz: int) -> bool:
    """A door that slams in one of many steady recordings is not what they are about."""
    takes = 0
    for path in paths:
        with suppress(InputError):  # it is named once all are read
            takes += bool(burst_starts(read_recording(path, rate_hz, PROBED_TAKE_SECONDS).samples, size, rate_hz))
    return takes >= MIN_SHARE_OF_TAKES * len(paths)


def resample_clips(clips: np.ndarray, from_hz: int, to_hz: int, samples: int) -> np.ndarray:
    """Rows of exactly `samples`."""
    if from_hz != to_hz:
        clips = np.stack([to_int16(soxr.resample(clip.astype(np.float32), from_hz, to_hz)) for clip in clips])
    return np.pad(clips[:, :samples], ((0, 0), (0, max(0, samples - clips.shape[1]))))


class AudioReader(Reader):
    """Clips get the length that nine in ten do not exceed. Long recordings are cut up, or around their sounds."""

    is_slow = True

    def __init__(self, shuffled: Sequence[Path], model_form: Form | None) -> None:
        probes = {}
        for path in shuffled[:PROBED_CLIPS]:
            with suppress(InputError):  # it is named once all are read
                probes[path] = _length_and_rate(path)
        clip_s = float(np.quantile([duration_s for duration_s, _ in probes.values()] or [0], 0.9, method="higher"))
        clip_s = PIECE_SECONDS if clip_s > MAX_CLIP_SECONDS else max(clip_s, MIN_CLIP_SECONDS)
        if model_form and model_form.sample_rate:
            clip_s = model_form.shape[0] / model_form.sample_rate
        rates_hz = [rate_hz for _, rate_hz in probes.values()] or [BASE_RATE_HZ]
        self._rate_hz = _kept_rate_hz(median_high(rates_hz))
        self.form = clip_form(round(clip_s * self._rate_hz), self._rate_hz)
        self.source_rate_hz = min(max(rates_hz), self._rate_hz)
        longer = [path for path, (duration_s, _) in probes.items() if duration_s > clip_s + 2 / BASE_RATE_HZ]
        self._seeks_sounds = _are_often_takes(longer[:PROBED_TAKES], self.form.shape[0], self._rate_hz)
        self._shortened: set[str] = set()
        self._divided: set[str] = set()
        self._quiet: set[str] = set()

    @property
    def notes(self) -> list[str]:
        fates = {
            "lose their end": self._shortened,
            "are cut into several clips": self._divided,
            "are mostly quiet, so only the clips around their sounds are used": self._quiet,
        }
        return [f"{len(names)} longer recordings {fate}" for fate, names in fates.items() if names]

    def traits(self, name: str) -> dict[str, float]:
        duration_s, rate_hz = _length_and_rate(Path(name))
        return {"length": duration_s, "sample rate": rate_hz}

    def examples(self, name: str, part: str) -> np.ndarray:
        samples = read_recording(Path(name), self._rate_hz).samples
        size = self.form.shape[0]
        if self._seeks_sounds and len(samples) > size + 1 and (starts := burst_starts(samples, size, self._rate_hz)):
            self._quiet.add(name)
            return np.stack([samples[start : start + size] for start in starts])
        count = max(1, len(samples) // size)
        if count > 1:
            self._divided.add(name)
        elif len(samples) > size + 1:
            self._shortened.add(name)
        return resample_clips(samples[None], self._rate_hz, self._rate_hz, count * size).reshape(count, size)

    def blocks(self, name: str, rate_hz: int) -> Iterator[np.ndarray]:
        return read_blocks(Path(name), rate_hz)


class AudioArrayReader(ArrayReader):
    def __init__(self, parts: Mapping[str, np.ndarray], sample_rate: np.ndarray | None) -> None:
        super().__init__(parts)
        if sample_rate is None or sample_rate.size != 1 or not 1000 <= sample_rate.astype(float).item() <= 1e6:
            raise InputError("audio arrays need a sample_rate from 1,000 to 1,000,000 Hz")
        if max(map(_peak, parts.values())) > FULL_SCALE:
            raise InputError("audio arrays must hold 16-bit samples, or floating-point ones from -1 to 1")
        self._gain = 1
        if self.training.dtype.kind == "f":
            is_whole = all(np.array_equal(clip, np.rint(clip)) for clip in self.training)
            try:
                self._gain = FULL_SCALE // full_scale_of(_peak(self.training), is_whole=is_whole)
            except ValueError as error:
                raise InputError(f"the audio arrays' {error}") from error
        self.source_rate_hz = round(sample_rate.astype(float).item())
        self._rate_hz = _kept_rate_hz(self.source_rate_hz)
        self.form = clip_form(round(self.training.shape[1] * self._rate_hz / self.source_rate_hz), self._rate_hz)

    def convert(self, values: np.ndarray, part: str) -> np.ndarray:
        clip = to_int16(values.astype(np.float32) * self._gain)
        return resample_clips(clip[None], self.source_rate_hz, self._rate_hz, self.form.shape[0])

    def blocks(self, name: str, rate_hz: int) -> Iterator[np.ndarray]:
        yield to_int16(soxr.resample(self.values(name).astype(np.float32) * self._gain, self.source_rate_hz, rate_hz))


def _peak(samples: np.ndarray) -> float:
    return max(float(samples.max()), -float(samples.min()))
