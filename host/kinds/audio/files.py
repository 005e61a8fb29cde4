"""Opens a sound file as blocks of one channel, with full scale at 1."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from host.records.errors import InputError

FULL_SCALE = 32768
BLOCK_FRAMES = 1 << 18
MAX_FLOAT_PEAK = 4  # up to it, floating-point samples have their full scale at 1
MIN_INTEGER_PEAK = 256  # from it on, they are 16-bit values
UNKNOWN_FRAMES = 1 << 62  # what libsndfile gives for a file that was written to a pipe
UNRECOGNISED_FORMAT = 1  # libsndfile's error code
CONTAINERS = "mov,aac,matroska,flac,amr,asf"  # some of FFmpeg's others are lists, which open further files
CANCELLED_SHARE = 0.25  # of the power that the mean of unrelated channels has


@dataclass(frozen=True, kw_only=True)
class SoundFile:
    rate_hz: int
    frames: int | None  # None where only decoding tells
    blocks: Iterator[np.ndarray]


def full_scale_of(peak: float, *, is_whole: bool) -> int:
    """Of floating-point samples. Raises a ValueError if that is unclear."""
    if peak <= 1 or (peak <= MAX_FLOAT_PEAK and not is_whole):
        return 1
    if peak <= FULL_SCALE and (is_whole or peak >= MIN_INTEGER_PEAK):
        return FULL_SCALE
    raise ValueError(f"samples reach {peak:g}, which fits neither 16-bit values nor -1 to 1; scale them to -1 to 1")


@contextmanager
def open_sound(path: Path) -> Iterator[SoundFile]:
    """libsndfile reads what it knows, and FFmpeg what phones record."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(soundfile.SoundFile(path))
        except soundfile.LibsndfileError as error:
            if error.code != UNRECOGNISED_FORMAT:
                raise _unreadable(path, error) from error
            file = None
        if file is None or file.frames >= UNKNOWN_FRAMES:
            yield stack.enter_context(_opened_by_ffmpeg(path))
            return
        try:
            yield SoundFile(rate_hz=file.samplerate, frames=file.frames, blocks=_blocks(file))
        except soundfile.LibsndfileError as error:
            raise _unreadable(path, error) from error


def _unreadable(path: Path, error: soundfile.LibsndfileError) -> InputError:
    return InputError(f"{path}: {error.error_string.rstrip('.')}")


def _blocks(file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    full_scale = _float_full_scale(file) if file.subtype in ("FLOAT", "DOUBLE") else 1
    for block in _raw_blocks(file):
        yield _mono(block) / np.float32(full_scale)


def _raw_blocks(file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    left = file.frames
    while left > 0 and len(block := file.read(min(BLOCK_FRAMES, left), "float32", always_2d=True)):
        left -= len(block)
        yield block


def _float_full_scale(file: soundfile.SoundFile) -> int:
    peak, is_whole = 0.0, True
    for block in _raw_blocks(file):
        peak = max(peak, float(np.abs(block[np.isfinite(block)]).max(initial=0)))
        is_whole = is_whole and bool(np.all(block == np.rint(block)))
    file.seek(0)
    try:
        return full_scale_of(peak, is_whole=is_whole)
    except ValueError as error:
        raise InputError(f"{file.name}: its {error}") from error


def _mono(block: np.ndarray) -> np.ndarray:
    """The mean of the channels, or the loudest where they cancel each other."""
    mean = block.mean(axis=1)
    channels = block.shape[1]
    if channels == 1:
        return mean
    powers = block.var(axis=0)
    return block[:, powers.argmax()] if mean.var() < CANCELLED_SHARE * powers.mean() / channels else mean


@contextmanager
def _opened_by_ffmpeg(path: Path) -> Iterator[SoundFile]:
    import av  # it takes long to load, and most data does without it

    try:
        with path.open("rb") as file, av.open(file, "r", container_options={"format_whitelist": CONTAINERS}) as media:
            if not media.streams.audio:
                raise InputError(f"{path}: it holds no sound")
            stream = media.streams.audio[0]
            if not stream.cctx or not (rate_hz := stream.cctx.rate):
                raise InputError(f"{path}: its sound is in no known audio format")
            to_floats = av.AudioResampler(format="fltp", rate=rate_hz)

            def blocks() -> Iterator[np.ndarray]:
                pieces, frames = [], 0
                for frame in media.decode(stream):
                    pieces += [converted.to_ndarray().T for converted in to_floats.resample(frame)]
                    frames += frame.samples
                    if frames >= BLOCK_FRAMES:
                        yield _mono(np.concatenate(pieces))
                        pieces, frames = [], 0
                if pieces:
                    yield _mono(np.concatenate(pieces))

            yield SoundFile(rate_hz=rate_hz, frames=None, blocks=blocks())
    except av.FFmpegError as error:
        raise InputError(f"{path}: it is damaged, or in no known audio format") from error
