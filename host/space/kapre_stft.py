"""kapre's STFT and magnitude as TensorFlow Lite operators. Each setting is converted once, and cached.

As a program, this converts what each line of its input asks for. That keeps TensorFlow out of the search's own process.
"""

import json
import subprocess
import sys
import threading
from functools import cache
from importlib.metadata import version
from pathlib import Path

from codegen.building import Chain
from codegen.graph import ModelError
from codegen.tflite_reader import parse_graph
from codegen.toolchain import cached_file
from host.processes import module_command

DONE = "converted\n"
_converting = threading.Lock()


def append_stft(chain: Chain, n_fft: int, hop: int) -> None:
    samples = chain.last.size
    ingredients = [str(item) for item in (samples, n_fft, hop, version("kapre"), version("tensorflow"))]
    with _converting:
        path = cached_file("stft.tflite", ingredients, lambda path: _request(str(path), samples, n_fft, hop))
    graph, source = parse_graph(path.read_bytes()), chain.reshape(1, samples, 1)
    for operator in graph.operators:
        operator.inputs = [source if tensor is graph.inputs[0] else tensor for tensor in operator.inputs]
        for tensor in filter(None, (*operator.inputs, *operator.outputs)):
            tensor.name = ""
        chain.append(operator)


@cache
def _converter() -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(module_command(__name__), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True)


def _request(*arguments: str | int) -> None:
    process, line = _converter(), ""
    assert process.stdin and process.stdout
    print(json.dumps(arguments), file=process.stdin, flush=True)
    for line in process.stdout:
        if line == DONE:
            return
    _converter.cache_clear()
    raise ModelError(f"kapre's STFT could not be converted: {line.strip()}")


def _convert(path: str, samples: int, n_fft: int, hop: int) -> None:
    import kapre
    import tensorflow as tf

    stft, magnitude = kapre.STFTTflite(n_fft=n_fft, hop_length=hop), kapre.MagnitudeTflite()
    function = tf.function(lambda sound: magnitude(stft(sound)), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec((1, samples, 1)))
    Path(path).write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([traced], function).convert())


if __name__ == "__main__":
    for request in sys.stdin:
        _convert(*json.loads(request))
        print(f"\n{DONE}", end="", flush=True)
