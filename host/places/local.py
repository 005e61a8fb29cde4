"""Training processes on this computer."""

import os
import pickle
import queue
import subprocess
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from host.data.dataset import Dataset
from host.processes import module_command
from host.records.job import Failed, Trained, TrainingJob
from host.training import worker

MAX_DEFAULT_WORKERS = 8
LOG_NAME = "workers.log"


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_WORKERS)


class _Process:
    def __init__(self, log: Path) -> None:
        with log.open("ab") as file:
            self.popen = subprocess.Popen(
                module_command(worker.__name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=file,
                env=os.environ | worker.ENVIRONMENT,
            )
        self.jobs_done = 0

    def train(self, job: TrainingJob, dataset: Dataset) -> Trained | Failed | OSError:
        assert self.popen.stdin and self.popen.stdout
        self.jobs_done += 1
        pickle.dump((job, dataset), self.popen.stdin)
        self.popen.stdin.flush()
        return pickle.load(self.popen.stdout)

    def stop(self) -> None:
        with suppress(BrokenPipeError), self.popen:
            self.popen.kill()


class LocalWorkers:
    """They start at once, so that TensorFlow loads while the recordings are being decoded."""

    def __init__(self, count: int, log_folder: Path) -> None:
        self.count, self._log = count, log_folder / LOG_NAME
        self._processes = {_Process(self._log) for _ in range(count)}
        self._idle: queue.SimpleQueue[_Process] = queue.SimpleQueue()
        for process in self._processes:
            self._idle.put(process)
        self._threads, self._lock = ThreadPoolExecutor(count), threading.Lock()

    def share(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def train(self, job: TrainingJob) -> Future[Trained | Failed]:
        return self._threads.submit(self._train, job)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            processes, self._processes = self._processes, set()
        for process in processes:
            process.popen.kill()
        self._threads.shutdown()
        for process in processes:
            process.stop()

    def _train(self, job: TrainingJob) -> Trained | Failed:
        process = self._idle.get()
        try:
            result = process.train(job, self._dataset)
        except (EOFError, OSError, pickle.UnpicklingError):
            result = Failed(f"its worker died, perhaps out of memory; see {self._log}")
            process.jobs_done = worker.JOBS_PER_PROCESS
        try:
            with self._lock:
                if process.jobs_done == worker.JOBS_PER_PROCESS and self._processes:
                    process.stop()
                    self._processes.remove(process)
                    self._processes.add(process := _Process(self._log))
        finally:
            self._idle.put(process)
        if isinstance(result, OSError):
            raise result
        return result
