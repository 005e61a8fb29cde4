"""Workers and boards on a Ray cluster, behind the same interfaces as the local ones."""

import faulthandler
import logging
import os
import shutil
import socket
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from host.board.choice import BoardChoice
from host.data.dataset import Dataset
from host.places.cluster_settings import quiet_environment
from host.places.station import BoardFacts, Station
from host.records.errors import HardwareError, InputError
from host.records.job import Failed, Trained, TrainingJob
from host.records.measurement import Measurement
from host.training import worker

CHUNK_BYTES = 32 << 20
JOBS_PER_PROCESS = 60  # TensorFlow grows with every model
RETRIES = 3  # on other nodes, when one dies
CONNECT_TIMEOUT_S, CLEAN_UP_TIMEOUT_S = 5, 10

Files = dict[str, list[Any]]  # references to the chunks of each file


@contextmanager
def joined(address: str) -> Iterator[None]:
    try:
        place = urlsplit(f"//{address}")
        socket.create_connection((place.hostname, place.port or 0), CONNECT_TIMEOUT_S).close()
    except (OSError, ValueError) as error:  # Ray itself would try for many minutes
        raise InputError(f"no Ray cluster answers at {address} ({error}); `evoboard node` starts one") from error
    os.environ.update(quiet_environment(place.hostname or ""))  # Ray reads it on import
    try:
        import ray
    except ModuleNotFoundError as error:
        raise InputError("--ray needs Ray: run `pip install '.[ray]'` in evoboard's folder") from error
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join {address}; this computer must run `evoboard node` too ({error})") from error
    try:
        yield
    finally:
        ray.shutdown()


def _on_node(node_id: str) -> Any:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node_id, soft=False)


def _node_folder(name: str) -> Path:
    return Path(tempfile.gettempdir(), name)


def _train_on_node(job: TrainingJob, dataset: Dataset, files: Files) -> Trained | Failed:
    import ray

    folder = _node_folder(dataset.folder.name)
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / "arrival.lock"):
        for name, chunks in files.items():
            if (folder / name).exists():
                continue
            with (folder / "arriving").open("wb") as file:
                for chunk in chunks:
                    file.writelines(ray.get([chunk]))
            (folder / "arriving").replace(folder / name)
    faulthandler.dump_traceback_later(worker.patience_s(job), exit=True, file=2)  # Ray has no timeout of its own
    try:
        return worker.attempt(job, replace(dataset, folder=folder))
    finally:
        faulthandler.cancel_dump_traceback_later()


def _remove_data(name: str) -> None:
    shutil.rmtree(_node_folder(name), ignore_errors=True)


class RayWorkers:
    def __init__(self) -> None:
        import ray

        self._ray = ray
        self._name = f"evoboard-{uuid.uuid4().hex}"
        self._running: set[Any] = set()
        self.count = max(1, int(ray.cluster_resources().get("CPU", 1)))
        # Workers share their node's GPUs, which Ray would otherwise hide from a task that reserves none.
        environment = worker.ENVIRONMENT | {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}
        self._task = ray.remote(
            num_cpus=1, max_calls=JOBS_PER_PROCESS, max_retries=RETRIES, runtime_env={"env_vars": environment}
        )(_train_on_node)

    def share(self, dataset: Dataset) -> None:
        """Each node fetches the files when it gets its first job."""
        self._dataset = replace(dataset, folder=Path(self._name))
        self._files: Files = {}
        for path in dataset.folder.iterdir():
            with path.open("rb") as file:
                self._files[path.name] = list(map(self._ray.put, iter(lambda: file.read(CHUNK_BYTES), b"")))

    def train(self, job: TrainingJob) -> Future[Trained | Failed]:
        result: Future[Trained | Failed] = Future()
        task = self._task.remote(job, self._dataset, self._files)
        self._running.add(task)

        def finish(done: Future[Trained | Failed]) -> None:
            self._running.discard(task)
            error = done.exception()
            with suppress(InvalidStateError):
                if error is None:
                    result.set_result(done.result())
                elif isinstance(cause := getattr(error, "cause", None), OSError):
                    result.set_exception(cause)
                else:
                    result.set_result(Failed(reason=f"its worker died: {type(error).__name__}: {error}"[:500]))

        task.future().add_done_callback(finish)
        return result

    def close(self) -> None:
        ray = self._ray
        with suppress(ray.exceptions.RayError):
            for task in list(self._running):
                ray.cancel(task, force=True)
            remove = ray.remote(num_cpus=0, max_retries=0)(_remove_data)
            nodes = [_on_node(node["NodeID"]) for node in ray.nodes() if node["Alive"]]
            removals = [remove.options(scheduling_strategy=node).remote(self._name) for node in nodes]
            ray.wait(removals, num_returns=len(removals), timeout=CLEAN_UP_TIMEOUT_S)


class RemoteStation:
    """A board that is plugged into another node. A node that dies is a lost board."""

    def __init__(self, node: str, choice: BoardChoice, engine: str) -> None:
        import ray

        self._ray = ray
        self._node = node
        self._choice = choice
        self._engine = engine
        self._facts = self._start()

    def facts(self) -> BoardFacts:
        return self._facts

    def reconnect(self) -> None:
        self.close()
        self._facts.require_same(self._start())

    def measure(self, content: bytes, thorough: bool) -> Measurement:
        return self._call("measure", content, thorough)

    def close(self) -> None:
        with suppress(HardwareError):
            self._call("close")
        self._ray.kill(self._actor)

    def _start(self) -> BoardFacts:
        names = {
            name: node["NodeID"]
            for node in self._ray.nodes()
            for name in (node["NodeManagerHostname"], node["NodeManagerAddress"], node["NodeName"])
            if node["Alive"]
        }
        if self._node not in names:
            raise InputError(f"the cluster has no node {self._node}, only {', '.join(names)}")
        place = _on_node(names[self._node])
        self._actor: Any = self._ray.remote(num_cpus=0, scheduling_strategy=place)(_StationActor).remote()
        return self._call("open", self._choice, self._engine)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return self._ray.get(self._actor.call.remote(method, *arguments))
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except self._ray.exceptions.RayError as error:
            raise HardwareError(f"the node {self._node} is gone ({type(error).__name__})") from error


class _StationActor:
    _station: Station | None = None

    def call(self, method: str, *arguments: Any) -> Any:
        if method == "open":
            self._station = Station(*arguments)
            return self._station.facts()
        return self._station and getattr(self._station, method)(*arguments)
