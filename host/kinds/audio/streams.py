"""Sound as a stream: finding a word in a take, and playing it in other rooms."""

import math

import numpy as np
import scipy  # its parts take long to load, and do so at their first use
import soxr

from codegen.audio_front_end import LEVEL_STEP_DB
from host.kinds.audio.front_ends import stream_mel
from host.kinds.audio.reading import BASE_RATE_HZ, FULL_SCALE, to_int16
from host.kinds.frames import stripes, tilts_db
from host.kinds.kind import PRESETS
from host.kinds.medium import Draw, Medium

ENVELOPE_S, ENVELOPE_WINDOW_S = 0.01, 0.03
VOICE_HZ = (250, 7000)
WORD_RANGE_DB = (10.0, 30.0)  # how far a word reaches below its peak
FLOOR_QUANTILE, FLOOR_SHARE = 0.35, 0.3  # it stays that share of the way above the floor
MAX_PAUSE_S = 0.25  # within a phrase
FADE_S = 0.008
LEVEL_S = 0.128  # a sound's level is that of its loudest stretch of this length

ECHO_SHARE, ECHO_S, DIRECT_TO_ECHO_DB = 0.3, (0.15, 0.7), (-2.0, 14.0)
NOISY_SHARE, SIGNAL_TO_NOISE_DB = 0.85, (3.0, 26.0)
RECORDED_NOISE_SHARE, BABBLE_SHARE = 0.4, 0.25
BABBLE_VOICES = (3, 7)
PEAK_DB = (-36.0, 0.0)  # of full scale
TEST_SIGNAL_TO_NOISE_DB = 10.0
NOISE_COLOURS, NOISE_BANK_S = 48, 10

MAX_WARP_BANDS = 0.06  # of all bands: a longer or shorter throat
GAIN_DB = 4.0
MAX_BAND_MASK, MAX_FRAME_MASK = 0.22, 0.07


class Sound(Medium):
    name = "sound"
    front_ends = (stream_mel,)
    default_space = PRESETS / "audio_stream.toml"
    default_rate_hz = BASE_RATE_HZ
    usual_event_s = 0.7
    max_take_s = 20.0
    max_speed_change = 0.15
    has_order = True
    what_to_add = "hours of speech by many people, such as podcasts or audio books, and the noises of the place"

    def __init__(self, rate_hz: int) -> None:
        super().__init__(rate_hz)
        self._colours: dict[int, np.ndarray] = {}

    def locate(self, take: np.ndarray) -> tuple[int, int]:
        """The weightiest run of loud frames. A click is loud too, but short."""
        hop, window = self.samples(ENVELOPE_S), self.samples(ENVELOPE_WINDOW_S)
        if len(take) < 2 * window:
            return 0, len(take)
        frames = np.lib.stride_tricks.sliding_window_view(take - take.mean(), window)[::hop]
        power = np.abs(scipy.fft.rfft(frames * np.hanning(window))) ** 2
        frequencies_hz = scipy.fft.rfftfreq(window, 1 / self.rate_hz)
        in_voice = (frequencies_hz >= VOICE_HZ[0]) & (frequencies_hz <= VOICE_HZ[1])
        # The tilt lifts a final s or t, which is faint beside a vowel.
        levels_db = 10 * np.log10(power[:, in_voice] @ np.sqrt(frequencies_hz[in_voice]) + 1e4)
        peak_db = np.sort(levels_db)[-min(8, len(levels_db))]
        floor_db = np.quantile(levels_db[levels_db >= min(peak_db, levels_db.min() + 1)], FLOOR_QUANTILE)
        reach_db = np.clip((1 - FLOOR_SHARE) * (peak_db - floor_db), *WORD_RANGE_DB)
        bar_db = peak_db - reach_db
        loud = np.flatnonzero(levels_db >= bar_db)
        runs = np.split(loud, 1 + np.flatnonzero(np.diff(loud) > 1))
        runs = [run for run in runs if len(run) > ENVELOPE_WINDOW_S / ENVELOPE_S + 1] or runs
        loud = np.concatenate(runs)
        phrases = np.split(loud, 1 + np.flatnonzero(np.diff(loud) > MAX_PAUSE_S / ENVELOPE_S))
        phrase = max(phrases, key=lambda frames: np.sum((levels_db[frames] - bar_db) ** 2))
        return int(phrase[0] * hop), int(phrase[-1] * hop + window)

    def played(self, piece: np.ndarray, speed: float) -> np.ndarray:
        return soxr.resample(piece.astype(np.float32), speed, 1, "QQ")

    def cut_out(self, piece: np.ndarray, like: np.ndarray | None = None, gain_db: float = 0.0) -> np.ndarray:
        sound = piece.astype(np.float32)
        if not len(sound):
            return sound
        sound -= sound.mean()
        if like is not None:
            sound *= self._level(like) / self._level(sound) * 10 ** (gain_db / 20)
        fade = np.linspace(0, 1, min(self.samples(FADE_S), len(sound) // 2), dtype=np.float32)
        sound[: len(fade)] *= fade
        sound[len(sound) - len(fade) :] *= fade[::-1]
        return sound

    def in_surroundings(
        self, piece: np.ndarray, subject: slice, noise: Draw, others: Draw, random: np.random.Generator
    ) -> np.ndarray:
        sound = self._with_echo(piece, random) if random.random() < ECHO_SHARE else piece
        if random.random() < NOISY_SHARE:
            background = self._background(len(sound), noise, others, random)
            sound = self._mixed(sound, subject, background, random.uniform(*SIGNAL_TO_NOISE_DB))
        peak = max(float(sound.max()), -float(sound.min()), 1.0)
        return to_int16(sound * np.float32(FULL_SCALE / peak * 10 ** (random.uniform(*PEAK_DB) / 20)))

    def in_noise(self, take: np.ndarray, noise: Draw, random: np.random.Generator) -> np.ndarray:
        recorded = noise(len(take))
        background = self._coloured_noise(len(take), random) if recorded is None else self.cut_out(recorded)
        sound = self.cut_out(take)
        return to_int16(self._mixed(sound, slice(None), background, TEST_SIGNAL_TO_NOISE_DB))

    def vary_features(self, codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        count, frames, bands = codes.shape
        bends = np.sin(np.outer((0.5, 1, 2), np.linspace(0, np.pi, bands)))
        sources = np.arange(bands) + random.uniform(-1, 1, (count, 3)) * (1, 0.7, 0.4) @ bends * MAX_WARP_BANDS * bands
        distances = np.abs(np.arange(bands)[:, None] - sources.clip(0, bands - 1)[:, None, :])
        varied = codes.astype(np.float32) @ np.maximum(0, 1 - distances).astype(np.float32)
        gains_db = tilts_db(count, bands, random) + random.uniform(-GAIN_DB, GAIN_DB, (count, 1))
        varied += (gains_db / LEVEL_STEP_DB).astype(np.float32)[:, None]
        means = varied.mean(axis=1, keepdims=True)
        np.copyto(varied, means, where=stripes(count, bands, MAX_BAND_MASK, random)[:, None])
        np.copyto(varied, means, where=stripes(count, frames, MAX_FRAME_MASK, random)[:, :, None])
        return np.rint(varied, out=varied).clip(-128, 127).astype(np.int8)

    def _level(self, sound: np.ndarray) -> float:
        size = max(1, min(len(sound), self.samples(LEVEL_S)))
        stretches = sound[: len(sound) // size * size].reshape(-1, size).astype(np.float32, copy=False)
        return math.sqrt(np.einsum("ij,ij->i", stretches, stretches).max(initial=0) / size) + 0.1

    def _mixed(self, sound: np.ndarray, subject: slice, background: np.ndarray, ratio_db: float) -> np.ndarray:
        gain = self._level(sound[subject]) / self._level(background) * 10 ** (-ratio_db / 20)
        return sound + background * np.float32(gain)

    def _with_echo(self, sound: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A room answers with noise that fades by 60 dB in its reverberation time."""
        size = self.samples(random.uniform(*ECHO_S))
        response = random.standard_normal(size, np.float32) * np.logspace(0, -3, size, dtype=np.float32)
        response *= 10 ** (-random.uniform(*DIRECT_TO_ECHO_DB) / 20) / np.linalg.norm(response)
        response[0] = 1
        length = scipy.fft.next_fast_len(len(sound) + size, real=True)
        return scipy.fft.irfft(scipy.fft.rfft(sound, length) * scipy.fft.rfft(response, length), length)[: len(sound)]

    def _background(self, count: int, noise: Draw, others: Draw, random: np.random.Generator) -> np.ndarray:
        choice = random.random()
        if choice < RECORDED_NOISE_SHARE:
            stretches = [noise(count)]
        elif choice < RECORDED_NOISE_SHARE + BABBLE_SHARE:
            stretches = [others(count) for _ in range(random.integers(*BABBLE_VOICES))]
        else:
            stretches = []
        hum = self._coloured_noise(count, random)
        heard = [self.cut_out(stretch, like=hum) for stretch in stretches if stretch is not None]
        if not heard:
            return hum
        return sum(heard, hum * np.float32(10 ** random.uniform(-2, 0)))

    def _coloured_noise(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Steady noise like a fan's or a road's. Each colour is made once."""
        colour = int(random.integers(NOISE_COLOURS))
        if colour not in self._colours:
            own = np.random.default_rng(colour)
            size = self.samples(NOISE_BANK_S)
            octaves = np.log2(np.maximum(scipy.fft.rfftfreq(size, 1 / self.rate_hz), 60) / 60)
            corners_db = own.uniform(-7, 1) * np.arange(10) + own.normal(0, 4, 10)
            gains = 10 ** (np.interp(octaves, np.arange(10), corners_db) / 20)
            made = scipy.fft.irfft(scipy.fft.rfft(own.standard_normal(size)) * gains)
            self._colours[colour] = (1000 * made / made.std()).astype(np.float32)
        bank = self._colours[colour]
        if count >= len(bank):
            return np.resize(bank, count)
        start = random.integers(len(bank) - count)
        return bank[start : start + count]
