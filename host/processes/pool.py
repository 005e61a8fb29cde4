"""One helper process, run by loky. Multiprocessing's would run the top of a user's script again."""

import os
import signal
import threading
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import loky
from loky.process_executor import ShutdownExecutorError

# Loky replaces a process whose memory has grown, as TensorFlow's does with every model. That needs no mention.
warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while", module="loky")


class HelperLostError(Exception):
    """The process died or hung. The next call gets a new one."""


class Helper:
    """It starts at once, takes one call at a time, and ends with this process, however that ends."""

    def __init__(
        self,
        *,
        prepare: Callable[[], None] | None = None,
        environment: Mapping[str, str] | None = None,
        log: Path = Path(os.devnull),
    ) -> None:
        self._prepare = prepare
        self._environment = dict(environment or {})
        self._log = log
        self._lifeline, self._own_end = Pipe(duplex=False)
        self._lock = threading.Lock()
        self._is_closed = False
        self._executor = self._start()

    def call[Result](self, function: Callable[..., Result], *arguments: Any, timeout_s: float | None = None) -> Result:
        try:
            return self._executor.submit(function, *arguments).result(timeout_s)
        except ShutdownExecutorError as error:
            raise CancelledError from error
        except TimeoutError as error:
            self._replace()
            raise HelperLostError(f"gave no answer in {timeout_s:.0f} s") from error
        except loky.BrokenProcessPool as error:
            self._replace()
            raise HelperLostError("died, perhaps out of memory") from error

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._executor.shutdown(kill_workers=True)

    def _replace(self) -> None:
        with self._lock:
            self._executor.shutdown(kill_workers=True)
            if not self._is_closed:
                self._executor = self._start()

    def _start(self) -> loky.ProcessPoolExecutor:
        arguments = (self._lifeline, self._log, self._prepare)
        executor = loky.ProcessPoolExecutor(1, initializer=_settle_in, initargs=arguments, env=self._environment)
        executor.submit(os.getpid)  # loky starts a process only for its first call
        return executor


def _settle_in(lifeline: Connection, log: Path, prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with log.open("ab") as file:  # native code writes straight to the descriptors
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    if prepare:
        prepare()


def _end_with_parent(lifeline: Connection) -> None:
    wait([lifeline])
    os._exit(0)
