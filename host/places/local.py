"""Training processes on this computer."""

import os
import queue
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import loky

from host.data.dataset import Dataset
from host.processes.pool import Helper, HelperLostError
from host.records.job import Failed, Trained, TrainingJob
from host.training import worker

MAX_DEFAULT_WORKERS = 8
NICENESS = 5


def default_workers() -> int:
    return min(loky.cpu_count(), MAX_DEFAULT_WORKERS)


def _prepare() -> None:
    if hasattr(os, "nice"):  # a PPK2 loses samples when its reader has to wait for a core
        os.nice(NICENESS)
    worker.load_tensorflow()


class LocalWorkers:
    """They start at once, so that TensorFlow loads while the recordings are being decoded."""

    def __init__(self, count: int, log: Path) -> None:
        self.count = count
        self._log = log
        self._helpers = [Helper(prepare=_prepare, environment=worker.ENVIRONMENT, log=log) for _ in range(count)]
        self._idle: queue.SimpleQueue[Helper] = queue.SimpleQueue()
        for helper in self._helpers:
            self._idle.put(helper)
        self._threads = ThreadPoolExecutor(count)

    def share(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def train(self, job: TrainingJob) -> Future[Trained | Failed]:
        return self._threads.submit(self._train, job)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for helper in self._helpers:
            helper.close()
        self._threads.shutdown()

    def _train(self, job: TrainingJob) -> Trained | Failed:
        helper = self._idle.get()
        try:
            return helper.call(worker.attempt, job, self._dataset, timeout_s=worker.patience_s(job))
        except HelperLostError as error:
            return Failed(reason=f"its worker {error}; see {self._log}")
        finally:
            self._idle.put(helper)
