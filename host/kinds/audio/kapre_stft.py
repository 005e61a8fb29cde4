"""kapre's STFT and magnitude as TensorFlow Lite operators. Each setting is converted once, and cached."""

import threading
from functools import cache
from importlib.metadata import version
from pathlib import Path

from codegen.building import Chain
from codegen.graph import ModelError
from codegen.tflite_reader import parse_graph
from codegen.toolchain import cached_file
from host.processes.pool import Helper

TIMEOUT_S = 600
_converting = threading.Lock()


def append_stft(chain: Chain, n_fft: int, hop: int) -> None:
    samples = chain.last.size
    ingredients = [str(item) for item in (samples, n_fft, hop, version("kapre"), version("tensorflow"))]
    with _converting:
        path = cached_file("stft.tflite", ingredients, lambda path: _request(path, samples, n_fft, hop))
    graph = parse_graph(path.read_bytes())
    source = chain.reshape(1, samples, 1)
    for operator in graph.operators:
        operator.inputs = [source if tensor is graph.inputs[0] else tensor for tensor in operator.inputs]
        for tensor in filter(None, (*operator.inputs, *operator.outputs)):
            tensor.name = ""
        chain.append(operator)


@cache
def _converter() -> Helper:
    """It keeps TensorFlow out of the search's own process."""
    return Helper()


def _request(path: Path, samples: int, n_fft: int, hop: int) -> None:
    try:
        path.write_bytes(_converter().call(_convert, samples, n_fft, hop, timeout_s=TIMEOUT_S))
    except OSError:
        raise
    except Exception as error:
        raise ModelError(f"kapre's STFT could not be converted: {error}") from error


def _convert(samples: int, n_fft: int, hop: int) -> bytes:
    import kapre
    import tensorflow as tf

    stft, magnitude = kapre.STFTTflite(n_fft=n_fft, hop_length=hop), kapre.MagnitudeTflite()
    function = tf.function(lambda sound: magnitude(stft(sound)), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec((1, samples, 1)))
    return tf.lite.TFLiteConverter.from_concrete_functions([traced], function).convert()
