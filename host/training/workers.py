"""Local worker processes. Each is replaced after a while, because TensorFlow grows with every model."""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from host.data.dataset import Dataset
from host.training.job import Failed, Trained, TrainingJob

JOBS_PER_PROCESS = 50
MAX_DEFAULT_WORKERS = 8
WORKER_NICENESS = 5
LOG_NAME = "workers.log"
# Small networks train fastest on one thread each, and without oneDNN's changes of layout.
WORKER_ENVIRONMENT = {
    "KERAS_BACKEND": "tensorflow",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
}


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_WORKERS)


def _serve(connection: Connection, log: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):  # a PPK2 loses samples when its reader has to wait for a core
        os.nice(WORKER_NICENESS)
    os.environ.update(WORKER_ENVIRONMENT)
    with log.open("ab") as file:  # TensorFlow's native code writes straight to the descriptors
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    from host.training.recipe import train

    while True:
        job, dataset = connection.recv()
        try:
            result = train(job, dataset)
        except OSError as error:  # a full disk is no fault of the candidate
            connection.send(error)
        except Exception as error:
            connection.send(Failed(job.candidate_id, f"training failed: {type(error).__name__}: {error}"[:500]))
        else:
            connection.send(result)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


class _Worker:
    def __init__(self, log: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(other_end, log), daemon=True)
        self.process.start()
        other_end.close()
        self.job: TrainingJob | None = None
        self.jobs_done = 0

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


class LocalWorkers:
    """They start at once, so that TensorFlow loads while the recordings are being decoded."""

    def __init__(self, count: int, log_folder: Path) -> None:
        self.count, self._log = count, log_folder / LOG_NAME
        self._workers = [_Worker(self._log) for _ in range(count)]
        self._waiting: list[TrainingJob] = []
        self.dataset: Dataset | None = None

    def submit(self, job: TrainingJob) -> None:
        self._waiting.append(job)
        self._hand_out()

    def collect(self, timeout_s: float) -> list[Trained | Failed]:
        busy = [worker for worker in self._workers if worker.job]
        ready = wait([worker.connection for worker in busy], timeout_s)
        results = [self._receive(worker) for worker in busy if worker.connection in ready]
        self._hand_out()
        return results

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _hand_out(self) -> None:
        for worker in self._workers:
            if worker.job is None and self._waiting:
                worker.job = self._waiting.pop(0)
                # A worker that is still starting takes a large job only later; that must not hold up the rest.
                threading.Thread(target=self._send, args=(worker,), daemon=True).start()

    def _send(self, worker: _Worker) -> None:
        with suppress(OSError):  # `collect` reports the worker's death
            worker.connection.send((worker.job, self.dataset))

    def _receive(self, worker: _Worker) -> Trained | Failed:
        job, worker.job = worker.job, None
        assert job is not None
        try:
            result = worker.connection.recv()
            worker.jobs_done += 1
        except (EOFError, ConnectionError):
            result = Failed(job.candidate_id, f"its worker died, perhaps out of memory; see {self._log}")
            worker.jobs_done = JOBS_PER_PROCESS
        if isinstance(result, OSError):
            raise result
        if worker.jobs_done == JOBS_PER_PROCESS:
            worker.stop()
            self._workers[self._workers.index(worker)] = _Worker(self._log)
        return result
