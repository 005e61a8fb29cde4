"""Runs TensorFlow Lite Micro's reference kernels. They abort on some files, so they get a process of their own."""

import io
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

ARENA_BYTES = 64 << 20
TIMEOUT_S = 60


def _packed(arrays: Sequence[np.ndarray]) -> bytes:
    packed = io.BytesIO()
    np.savez(packed, *arrays)
    return packed.getvalue()


def _unpacked(content: bytes) -> list[np.ndarray]:
    return list(np.load(io.BytesIO(content)).values())


def tflm_outputs(content: bytes, inputs: Sequence[np.ndarray]) -> list[np.ndarray] | None:
    """None if the `tflite-micro` wheel is not installed, or cannot run the model."""
    if find_spec("tflite_micro") is None:
        return None
    request = _packed([np.frombuffer(content, np.uint8), *inputs])
    try:
        reply = subprocess.run(
            [sys.executable, "-P", __file__], input=request, capture_output=True, timeout=TIMEOUT_S, check=True
        )
    except subprocess.SubprocessError:
        return None
    return _unpacked(reply.stdout)


def _main() -> None:
    import tflite
    from tflite_micro.python.tflite_micro import runtime

    model, *inputs = _unpacked(sys.stdin.buffer.read())
    interpreter = runtime.Interpreter.from_bytes(model.tobytes(), arena_size=ARENA_BYTES)
    for index, values in enumerate(inputs):
        interpreter.set_input(values, index)
    interpreter.invoke()
    count = tflite.Model.GetRootAs(model.tobytes()).Subgraphs(0).OutputsLength()
    sys.stdout.buffer.write(_packed([interpreter.get_output(index) for index in range(count)]))


if __name__ == "__main__":
    _main()
