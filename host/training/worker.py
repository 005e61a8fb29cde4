"""What a training process does. As a program, it takes pickled jobs on standard input, and ends when that closes."""

import os
import pickle
import queue
import signal
import sys
import threading
from functools import cache

from host.data.dataset import Dataset
from host.records.job import Failed, Trained, TrainingJob

JOBS_PER_PROCESS = 60  # TensorFlow grows with every model
NICENESS = 5
# Small networks train fastest on one thread each.
ENVIRONMENT = {
    **dict.fromkeys(
        ("TF_NUM_INTEROP_THREADS", "TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"
    ),
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
}


@cache
def _load_tensorflow() -> None:
    import tensorflow as tf

    if gpus := tf.config.list_physical_devices("GPU"):
        tf.config.set_visible_devices(gpus[os.getpid() % len(gpus)], "GPU")


def attempt(job: TrainingJob, dataset: Dataset) -> Trained | Failed:
    _load_tensorflow()
    from host.training.recipe import train

    try:
        return train(job, dataset)
    except OSError:  # a full disk is no fault of the candidate
        raise
    except Exception as error:
        return Failed(f"training failed: {type(error).__name__}: {error}"[:500])


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):  # a PPK2 loses samples when its reader has to wait for a core
        os.nice(NICENESS)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # native code writes straight to the descriptor
    requests: queue.SimpleQueue[tuple[TrainingJob, Dataset]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    _load_tensorflow()
    while True:
        try:
            reply = pickle.dumps(attempt(*requests.get()))
        except OSError as error:
            reply = pickle.dumps(error)
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    _serve()
