"""Sound, as clips of 16-bit samples."""

from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from codegen.graph import Graph, require
from codegen.kernels.audio import WINDOW_SIZES
from host.data.catalogue import Catalogue, file_digest, probe_order
from host.data.dataset import Dataset, Form
from host.data.options import DataOptions
from host.data.reading import ArrayReader, Files
from host.kinds.audio.front_ends import log_mel, magnitude, mel, mfcc, reachable_rates, stft, waveform
from host.kinds.audio.noise import read_noises, silence_clips, synthetic_noise, vary_sound
from host.kinds.audio.reading import AudioArrayReader, AudioReader, resample_clips
from host.kinds.audio.streams import Sound
from host.kinds.frames import vary_frames
from host.kinds.kind import MISFIT, PRESETS, Kind, Variation, values_up_to
from host.space.front_end import FrontEnd

GAIN_DB = (-18.0, 12.0)
LEAST_RATE_HZ = 1000
SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf", ".w64", ".rf64")
SUFFIXES_OF_PHONES = (".m4a", ".aac", ".3gp", ".amr", ".webm", ".wma")
SILENT_SPAN, CLIPPED_SHARE = 4, 0.25
NOISE_FILE = "noise.npy"


class Audio(Kind):
    name = "audio"
    dtype = "int16"
    example_axes = 1
    array_axes = (2,)
    suffixes = SUFFIXES + SUFFIXES_OF_PHONES
    takes_other_files = True  # the decoders go by the content
    front_ends = (magnitude, log_mel, mel, mfcc, waveform, stft)
    default_space = PRESETS / "audio.toml"
    medium = Sound

    def describe(self, form: Form) -> str:
        assert form.sample_rate
        return f"clips of {form.shape[0] / form.sample_rate:g} s"

    def read_files(self, paths: Sequence[Path], tests: Container[Path], options: DataOptions) -> Files:
        digests = [file_digest(path) for path in paths]
        return Files(reader=AudioReader(probe_order(paths, digests, tests), options.model_form), digests=digests)

    def takes_array(self, x: np.ndarray, sample_rate: np.ndarray | None) -> bool:
        return sample_rate is not None

    def read_arrays(
        self, parts: Mapping[str, np.ndarray], sample_rate: np.ndarray | None, options: DataOptions
    ) -> ArrayReader:
        return AudioArrayReader(parts, sample_rate)

    def complete(self, dataset: Dataset, found: Catalogue) -> Dataset:
        assert dataset.form.sample_rate
        noises = read_noises(found.noise, "train", dataset.form.sample_rate)
        np.save(dataset.folder / NOISE_FILE, np.concatenate([np.zeros(0, np.int16), *noises]))
        return dataset

    def flaws(self, examples: np.ndarray) -> dict[str, np.ndarray]:
        limits = np.iinfo(examples.dtype)
        spans = examples.max(axis=1).astype(int) - examples.min(axis=1)
        at_limits = (examples >= limits.max) | (examples <= -limits.max)
        return {"silent": spans <= SILENT_SPAN, "clipped": at_limits.mean(axis=1) > CLIPPED_SHARE}

    def backgrounds(self, found: Catalogue, part: str, count: int) -> Iterator[np.ndarray]:
        return silence_clips(found.noise, part, count, found.reader.form)

    def model_form(self, graph: Graph) -> Form:
        require(graph.metadata.sample_rate, MISFIT)
        return super().model_form(graph)

    def fit(self, examples: np.ndarray, held: Form, wanted: Form) -> np.ndarray:
        assert held.sample_rate and wanted.sample_rate
        return resample_clips(examples, held.sample_rate, wanted.sample_rate, wanted.shape[0])

    def useful_values(self, setting: str, values: list[int], dataset: Dataset) -> list[int]:
        if setting == "sample_rate" and dataset.device_rate_hz:
            return reachable_rates(values, dataset)
        if setting == "sample_rate":
            return sorted({min(value, max(dataset.source_rate_hz, LEAST_RATE_HZ)) for value in values})
        if setting == "window":
            return values_up_to(values, max(dataset.form.shape[0], WINDOW_SIZES[0]))
        return values

    def vary_features(
        self, codes: np.ndarray, front_end: FrontEnd, blank: int, random: np.random.Generator
    ) -> np.ndarray:
        return vary_frames(codes, front_end, blank, GAIN_DB, random)

    def variation(self, dataset: Dataset, form: Form, random: np.random.Generator) -> Variation:
        kept_hz = dataset.form.sample_rate
        assert form.sample_rate and kept_hz
        noise = np.load(dataset.folder / NOISE_FILE)
        if len(noise):
            samples = len(noise) * form.sample_rate // kept_hz
            noise = resample_clips(noise[None], kept_hz, form.sample_rate, samples)[0]
        else:
            noise = synthetic_noise(4 * form.shape[0], random)
        return lambda clips: vary_sound(clips, noise, random)
