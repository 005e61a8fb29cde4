"""What a training process does, wherever it runs."""

import os
import time
from functools import cache

from host.data.dataset import Dataset
from host.records.job import Failed, Trained, TrainingJob

SPARE_S = 600.0  # to load TensorFlow, and to make the features of a large data set
SLOWEST_STEP_S = 2.0
# Small networks train fastest on one thread each.
ENVIRONMENT = {
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
}


@cache
def load_tensorflow() -> None:
    import tensorflow as tf

    if gpus := tf.config.list_physical_devices("GPU"):
        tf.config.set_visible_devices(gpus[os.getpid() % len(gpus)], "GPU")


def patience_s(job: TrainingJob) -> float:
    """A worker that takes longer has hung."""
    if job.deadline_s is None:
        return SPARE_S + SLOWEST_STEP_S * sum(job.stages)
    return SPARE_S + max(0.0, job.deadline_s - time.time())


def attempt(job: TrainingJob, dataset: Dataset) -> Trained | Failed:
    load_tensorflow()
    from host.training.recipe import train

    try:
        return train(job, dataset)
    except OSError:  # a full disk is no fault of the candidate
        raise
    except Exception as error:
        return Failed(reason=f"training failed: {type(error).__name__}: {error}"[:500])
