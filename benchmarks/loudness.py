"""A searched audio model's accuracy on the validation part, played quieter and louder."""

import tempfile
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

import evoboard
from codegen.tflite_reader import parse_graph
from host.data.options import DataOptions
from host.kinds.audio.reading import BASE_RATE_HZ, to_int16
from host.tasks.loading import list_material

GAINS_DB = (-30, -20, -10, 0, 10)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options = DataOptions(classes=parse_graph(arguments.model.read_bytes()).metadata.labels)
        dataset = list_material(arguments.data, options, Path(folder)).decode(Path(folder), ["validation"])
        clips, targets = np.concatenate(list(dataset.batches("validation"))), dataset.targets("validation")
    for gain_db in GAINS_DB:
        arrays = {"x": to_int16(clips * np.float32(10 ** (gain_db / 20))), "y": targets, "class_names": dataset.labels}
        result = evoboard.evaluate(arguments.model, arrays | {"sample_rate": BASE_RATE_HZ}, part="all")
        print(f"{gain_db:+} dB: {result['accuracy']:.3f} on {result['examples']} clips")


if __name__ == "__main__":
    main()
