"""What a kind of data does as a continuous stream, in which a detector looks for events."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from host.space.front_end import FrontEndBuilder

Draw = Callable[[int], np.ndarray | None]  # a random stretch of so many samples, if there is any such recording


class Medium(ABC):
    """Samples lie along the first axis. Between `read` and `stored` they are float32."""

    name: ClassVar[str]  # in words
    front_ends: ClassVar[Sequence[FrontEndBuilder]]  # they also take the `frames` of one call
    default_space: ClassVar[Path]
    default_rate_hz: ClassVar[int | None] = None
    usual_event_s: ClassVar[float]  # the longest for which the default space is made
    max_take_s: ClassVar[float]  # a longer recording is not taken to hold just one event
    max_speed_change: ClassVar[float]
    has_order: ClassVar[bool] = False  # whether an event backwards or reshuffled is surely another thing
    what_to_add: ClassVar[str]  # where there is too little that must not trigger

    def __init__(self, rate_hz: int) -> None:
        self.rate_hz = rate_hz

    def samples(self, seconds: float) -> int:
        return round(seconds * self.rate_hz)

    @abstractmethod
    def locate(self, take: np.ndarray) -> tuple[int, int]:
        """Where its one event starts and ends."""

    @abstractmethod
    def played(self, piece: np.ndarray, speed: float) -> np.ndarray: ...

    def cut_out(self, piece: np.ndarray, like: np.ndarray | None = None, gain_db: float = 0.0) -> np.ndarray:
        """A copy that can stand beside others, at the level of `like`."""
        return piece.astype(np.float32)

    @abstractmethod
    def in_surroundings(
        self, piece: np.ndarray, subject: slice, noise: Draw, others: Draw, random: np.random.Generator
    ) -> np.ndarray:
        """As another device would record it elsewhere, in the type that a model takes."""

    @abstractmethod
    def in_noise(self, take: np.ndarray, noise: Draw, random: np.random.Generator) -> np.ndarray | None:
        """With the usual noise for a test, if there is such a thing."""

    @abstractmethod
    def vary_features(self, codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Example, frame, feature. It moves nothing in time."""
