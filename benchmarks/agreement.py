"""How often the exported Keras and LiteRT networks give the device's answer, on the test part of the data."""

import runpy
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import evoboard
from codegen.graph import Graph
from codegen.halves import halves_of
from codegen.listening import NO_EVENT, decide
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from host.data.sources import visible_files
from host.kinds.audio.reading import read_blocks


def litert_outputs(path: Path, features: np.ndarray) -> np.ndarray:
    """A row for each example, or for each call of a detector."""
    interpreter = tf.lite.Interpreter(str(path))
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    outputs = []
    for example in features.reshape(-1, *source["shape"]):
        interpreter.set_tensor(source["index"], example)
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(result["index"]).ravel())
    return np.array(outputs)


def recording_features(graph: Graph, export: Path, folder: Path) -> np.ndarray:
    """Of all sound files in the folder, end to end."""
    assert graph.metadata.sample_rate
    blocks = [block for path in visible_files(folder) for block in read_blocks(path, graph.metadata.sample_rate)]
    return runpy.run_path(str(export / "model_front_end.py"))["features"](np.concatenate(blocks)[None])


def event_calls(graph: Graph, scores: np.ndarray) -> np.ndarray:
    rule, units = graph.metadata.listening, graph.outputs[0]
    assert rule
    codes = np.rint(scores / units.scale + units.zero_point).clip(-128, 127).reshape(-1, *units.shape[1:])
    return np.flatnonzero(decide(codes, rule.threshold, rule.lock_out_steps) != NO_EVENT)


def verdict(graph: Graph, outputs: np.ndarray, device: np.ndarray, targets: np.ndarray) -> str:
    if graph.metadata.listening:
        found, wanted = event_calls(graph, outputs), event_calls(graph, device)
        shared = sum(np.abs(found - call).min(initial=2) <= 1 for call in wanted)
        return f"{shared} of the device's {len(wanted)} events within one call, and {len(found) - shared} others"
    if graph.metadata.labels:
        same = outputs.argmax(axis=1) == device.argmax(axis=1)
        return f"the device's class for {same.sum():,} of {len(same):,} examples ({same.mean():.2%})"
    apart, own, devices = (
        np.sqrt(np.mean((a.ravel() - b.ravel()) ** 2))
        for a, b in ((outputs, device), (outputs, targets), (device, targets))
    )
    return f"{apart:.3g} from the device (RMS) on {len(targets):,} examples; RMSE {own:.4g} against its {devices:.4g}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="for a detector of sounds, a folder that holds only recordings")
    arguments = parser.parse_args()
    graph = parse_graph(arguments.model.read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder)
        evoboard.export(arguments.model, export, keras=True, litert=True)
        if graph.metadata.listening:
            features, targets = recording_features(graph, export, arguments.data), np.zeros(0)
        else:
            features, targets = evoboard.features(arguments.model, arguments.data, part="test")
        by_litert = litert_outputs(export / "model_network.tflite", features)
        by_keras = keras.saving.load_model(export / "model.keras").predict(features, verbose=0)
    calls = features.reshape(len(by_litert), -1)
    device = NativeModel(halves_of(graph).network).stream([calls])[0].reshape(by_litert.shape)
    for name, outputs in (("Keras", by_keras), ("LiteRT", by_litert)):
        print(f"{name}: {verdict(graph, outputs.reshape(device.shape), device, targets)}")


if __name__ == "__main__":
    main()
