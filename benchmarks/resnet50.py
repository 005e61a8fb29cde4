"""The paper's baseline: an unconstrained ResNet-50 on the STFT of 6 kHz audio, trained from scratch."""

import tempfile
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from host.commands import cli
from host.data.dataset import PARTS, Dataset
from host.data.options import DataOptions
from host.kinds.audio.reading import BASE_RATE_HZ, resample_clips
from host.tasks.intervals import wilson_interval
from host.tasks.loading import list_material

RATE_HZ, N_FFT, HOP = 6000, 256, 128

Examples = tuple[np.ndarray, np.ndarray]  # spectra, and their classes


def spectra(dataset: Dataset, part: str) -> Examples:
    import tensorflow as tf

    samples = dataset.form.shape[0] * RATE_HZ // BASE_RATE_HZ
    clips = np.concatenate([resample_clips(b, BASE_RATE_HZ, RATE_HZ, samples) for b in dataset.batches(part)])
    sounds = clips.astype(np.float32)
    sounds /= np.abs(sounds).max(axis=1, keepdims=True).clip(1)
    return np.abs(tf.signal.stft(sounds, N_FFT, HOP))[..., None], dataset.targets(part)


def tested_accuracy(train: Examples, validation: Examples, test: Examples, epochs: int, seed: int) -> float:
    """Of the epoch that did best on the validation part."""
    import keras

    keras.utils.set_random_seed(seed)
    model = keras.applications.ResNet50(weights=None, input_shape=train[0].shape[1:], classes=int(train[1].max()) + 1)
    for layer in (layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)):
        layer.momentum = 0.9  # the default needs more steps to settle than a small data set gives
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    keep_best = keras.callbacks.EarlyStopping("val_accuracy", patience=epochs, restore_best_weights=True)
    model.fit(*train, batch_size=64, epochs=epochs, validation_data=validation, callbacks=[keep_best], verbose=2)
    return model.evaluate(*test, verbose=0)[1]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--classes", type=cli.name_list)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options = DataOptions(classes=arguments.classes, kind="audio")
        dataset = list_material(arguments.data, options, Path(folder)).decode(Path(folder))
        train, validation, test = (spectra(dataset, part) for part in PARTS)
    accuracy = tested_accuracy(train, validation, test, arguments.epochs, arguments.seed)
    low, high = wilson_interval(accuracy, len(test[1]))
    print(f"test accuracy {accuracy:.3f} (95% interval {low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main()
