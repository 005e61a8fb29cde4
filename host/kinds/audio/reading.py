"""Decodes audio to 16-bit mono."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from host.data.dataset import Form
from host.data.reading import ArrayReader, Reader
from host.records.errors import InputError

BASE_RATE_HZ = 16_000  # clips are kept at this rate, and each front end resamples from it
FULL_SCALE = 32768
MAX_RECORDING_SECONDS = 3600.0
MIN_CLIP_SECONDS, MAX_CLIP_SECONDS, PIECE_SECONDS = 0.1, 5.0, 1.0
PROBED_CLIPS = 100
MAX_FLOAT_PEAK = 4  # above it, floating-point samples are taken as 16-bit values
BLOCK_FRAMES = 1 << 18


@dataclass(frozen=True)
class Recording:
    samples: np.ndarray
    duration_s: float  # of the whole file
    rate_hz: int  # of the file


def clip_form(samples: int, rate_hz: int = BASE_RATE_HZ) -> Form:
    return Form(kind="audio", dtype="int16", shape=(samples,), sample_rate=rate_hz)


def to_int16(samples: np.ndarray) -> np.ndarray:
    return np.rint(samples).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: {error.error_string.rstrip('.')}") from error


def _mono_blocks(file: soundfile.SoundFile, frames: int, rate_hz: int) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(file.samplerate, rate_hz, 1) if file.samplerate != rate_hz else None
    made = 0
    while frames > 0:
        block = file.read(min(BLOCK_FRAMES, frames), "float32", always_2d=True).mean(axis=1)
        if not np.isfinite(block).all():
            raise InputError(f"{file.name}: it holds samples that are not numbers")
        frames = frames - len(block) if len(block) else 0
        if resampler:
            block = resampler.resample_chunk(block, last=frames == 0)
        made += len(block)
        yield to_int16(block * FULL_SCALE)
    if not made:
        raise InputError(f"{file.name}: it holds no valid samples")


def read_blocks(path: Path, rate_hz: int) -> Iterator[np.ndarray]:
    """Of any length."""
    with _opened(path) as file:
        yield from _mono_blocks(file, file.frames, rate_hz)


def read_recording(path: Path, max_seconds: float = MAX_RECORDING_SECONDS) -> Recording:
    with _opened(path) as file:
        if file.frames > MAX_RECORDING_SECONDS * file.samplerate:
            raise InputError(f"{path}: it is longer than the limit of {MAX_RECORDING_SECONDS:g} s")
        blocks = _mono_blocks(file, min(file.frames, round(max_seconds * file.samplerate)), BASE_RATE_HZ)
        return Recording(np.concatenate(list(blocks)), file.frames / file.samplerate, file.samplerate)


def resample_clips(clips: np.ndarray, from_hz: int, to_hz: int, samples: int) -> np.ndarray:
    """Rows of exactly `samples`."""
    if from_hz != to_hz:
        clips = np.stack([to_int16(soxr.resample(clip.astype(np.float32), from_hz, to_hz)) for clip in clips])
    return np.pad(clips[:, :samples], ((0, 0), (0, max(0, samples - clips.shape[1]))))


class AudioReader(Reader):
    """Clips get the length that nine in ten do not exceed. Long recordings are cut into several."""

    is_slow = True

    def __init__(self, shuffled: Sequence[Path], model_form: Form | None) -> None:
        probes = []
        for path in shuffled[:PROBED_CLIPS]:
            with suppress(InputError):  # it is named once all are read
                probes.append(read_recording(path, MIN_CLIP_SECONDS))
        clip_s = float(np.quantile([probe.duration_s for probe in probes] or [0], 0.9, method="higher"))
        clip_s = PIECE_SECONDS if clip_s > MAX_CLIP_SECONDS else max(clip_s, MIN_CLIP_SECONDS)
        if model_form and model_form.sample_rate:
            clip_s = model_form.shape[0] / model_form.sample_rate
        self.form = clip_form(round(clip_s * BASE_RATE_HZ))
        self.source_rate_hz = max((probe.rate_hz for probe in probes), default=BASE_RATE_HZ)
        self._shortened: set[str] = set()
        self._divided: set[str] = set()

    @property
    def notes(self) -> list[str]:
        fates = {"lose their end": self._shortened, "are cut into several clips": self._divided}
        return [f"{len(names)} longer recordings {fate}" for fate, names in fates.items() if names]

    def examples(self, name: str, part: str) -> np.ndarray:
        samples = read_recording(Path(name)).samples
        size = self.form.shape[0]
        count = max(1, len(samples) // size)
        if count > 1:
            self._divided.add(name)
        elif len(samples) > size + 1:
            self._shortened.add(name)
        return resample_clips(samples[None], BASE_RATE_HZ, BASE_RATE_HZ, count * size).reshape(count, size)

    def blocks(self, name: str, rate_hz: int) -> Iterator[np.ndarray]:
        return read_blocks(Path(name), rate_hz)


class AudioArrayReader(ArrayReader):
    def __init__(self, parts: Mapping[str, np.ndarray], sample_rate: np.ndarray | None) -> None:
        super().__init__(parts)
        if sample_rate is None or sample_rate.size != 1 or not 1000 <= sample_rate.astype(float).item() <= 1e6:
            raise InputError("audio arrays need a sample_rate from 1,000 to 1,000,000 Hz")
        if max(map(_peak, parts.values())) > FULL_SCALE:
            raise InputError("audio arrays must hold 16-bit samples, or floating-point ones from -1 to 1")
        is_fractions = self.training.dtype.kind == "f" and _peak(self.training) <= MAX_FLOAT_PEAK
        self._gain = FULL_SCALE if is_fractions else 1
        self.source_rate_hz = round(sample_rate.astype(float).item())
        self.form = clip_form(round(self.training.shape[1] * BASE_RATE_HZ / self.source_rate_hz))

    def convert(self, values: np.ndarray, part: str) -> np.ndarray:
        clip = to_int16(values.astype(np.float32) * self._gain)
        return resample_clips(clip[None], self.source_rate_hz, BASE_RATE_HZ, self.form.shape[0])

    def blocks(self, name: str, rate_hz: int) -> Iterator[np.ndarray]:
        yield to_int16(soxr.resample(self.values(name).astype(np.float32) * self._gain, self.source_rate_hz, rate_hz))


def _peak(samples: np.ndarray) -> float:
    return max(float(samples.max()), -float(samples.min()))
