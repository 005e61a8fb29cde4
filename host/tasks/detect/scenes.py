"""Endless variations of one part's recordings: events in new surroundings, near-misses, and all the rest."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from host.kinds.medium import Draw
from host.tasks.detect.streams import Event, Span, Streams

PIECE_S = 8.0  # of the rest, each piece has its own surroundings
LEAD_IN_SHARE, LEAD_IN_GAP = 0.3, (0.0, 0.6)  # gaps and margins are in lengths of a usual event
FOLLOW_UP_SHARE, FOLLOW_UP_GAP = 0.1, (0.15, 0.6)
TRIMMED_SHARE, MARGIN = 0.3, (0.1, 0.4)
NEIGHBOUR_GAIN_DB = (-10.0, 3.0)
SPLICED_SHARE = 0.2  # of the events, which end as another take does
SHUFFLED_SHARE, SYLLABLE = 0.35, (0.2, 0.7)
KEPT_SHARE = (0.4, 0.68)  # of an event, in a near-miss
LOOK_ALIKE_SHARE = 0.4  # of the near-misses, which are cut from the rest and not from an event


@dataclass(frozen=True, kw_only=True)
class _Take:
    samples: np.ndarray
    start: int  # of what matters in it
    end: int

    @property
    def core(self) -> np.ndarray:
        return self.samples[self.start : self.end]


def drawing_from(streams: Streams, spans: list[Span], random: np.random.Generator) -> Draw:
    ends = np.cumsum([end - start for start, end in spans])

    def draw(count: int) -> np.ndarray | None:
        if not spans:
            return None
        samples = streams.read(spans[int(np.searchsorted(ends, random.integers(ends[-1]), "right"))])
        if len(samples) <= count:
            return np.resize(samples, (count, *samples.shape[1:]))
        start = random.integers(len(samples) - count)
        return samples[start : start + count]

    return draw


class Scenes:
    """A scene has `before` samples up to the end of its event, and `after` more."""

    def __init__(self, streams: Streams, part: str, before: int, after: int, random: np.random.Generator) -> None:
        self._streams = streams
        self._medium = streams.medium
        self._before = before
        self._after = after
        self._random = random
        self._usual = self._medium.samples(streams.event_s(0.5))
        self._noise = drawing_from(streams, streams.others(part, is_noise=True), random)
        self._other = drawing_from(streams, streams.others(part, is_noise=False) or streams.others(part), random)
        events = streams.events(part)
        labels = sorted({event.label for event in events})
        self._by_label = [[event for event in events if event.label == label] for label in labels]
        size = max(self._medium.samples(PIECE_S), 2 * (before + after))
        self.pieces = [
            (start, min(start + size, end)) for first, end in streams.others(part) for start in range(first, end, size)
        ]

    def event(self, *, may_splice: bool = False) -> tuple[np.ndarray, int, int]:
        """With its label, and the length of the event. Labels come equally often."""
        events = self._by_label[self._random.integers(len(self._by_label))]
        take = self._played(self._event_of(events))
        if may_splice and self._random.random() < SPLICED_SHARE:
            take = self._spliced(take, self._played(self._event_of(events)))
        return self._staged(take), events[0].label, take.end - take.start

    def near_miss(self) -> np.ndarray:
        if self._random.random() < LOOK_ALIKE_SHARE:
            return self._staged(self._look_alike())
        changes: list[Callable[[_Take], _Take]] = [self._head, self._head, self._tail, self._tail, self._jumbled]
        return self._staged(changes[self._random.integers(len(changes))](self._played(self._any_event())))

    def varied(self, span: Span) -> np.ndarray:
        return self._elsewhere(self._streams.read(span))

    def endless_rest(self) -> Iterator[np.ndarray]:
        """Every piece comes once before any comes again."""
        while True:
            for index in self._random.permutation(len(self.pieces)):
                piece = self._streams.read(self.pieces[index])
                is_shuffled = self._medium.has_order and self._random.random() < SHUFFLED_SHARE
                yield self._elsewhere(self._shuffled(piece) if is_shuffled else piece)

    def _elsewhere(self, piece: np.ndarray) -> np.ndarray:
        played = self._medium.cut_out(self._medium.played(piece, self._speed()))
        if len(played) < 2:
            return piece
        return self._medium.in_surroundings(played, slice(None), self._noise, self._other, self._random)

    def _shuffled(self, piece: np.ndarray) -> np.ndarray:
        """Its syllables in a new order make words that the recordings lack."""
        lengths = self._random.uniform(*SYLLABLE, math.ceil(len(piece) / self._usual / SYLLABLE[0])) * self._usual
        cuts = np.cumsum(lengths).astype(int)
        syllables = np.split(piece, cuts[cuts < len(piece)])
        return np.concatenate([self._medium.cut_out(syllables[i]) for i in self._random.permutation(len(syllables))])

    def _any_event(self) -> Event:
        return self._event_of(self._by_label[self._random.integers(len(self._by_label))])

    def _event_of(self, events: list[Event]) -> Event:
        return events[self._random.integers(len(events))]

    def _speed(self) -> float:
        return 1 + self._random.uniform(-1, 1) * self._medium.max_speed_change

    def _some(self, bounds: tuple[float, float]) -> int:
        return round(self._random.uniform(*bounds) * self._usual)

    def _played(self, event: Event) -> _Take:
        first = max(event.take[0], event.span[1] - 2 * self._before)
        last = min(event.take[1], event.span[1] + 2 * self._after)
        if self._random.random() < TRIMMED_SHARE:
            first = max(first, event.span[0] - self._some(MARGIN))
            last = min(last, event.span[1] + self._some(MARGIN))
        speed = self._speed()
        samples = self._medium.cut_out(self._medium.played(self._streams.read((first, last)), speed))
        end = max(1, min(len(samples), round((event.span[1] - first) / speed)))
        return _Take(samples=samples, start=min(end - 1, max(0, round((event.span[0] - first) / speed))), end=end)

    def _filler(self, count: int, like: np.ndarray, gain_db: float = 0.0) -> np.ndarray:
        other = self._other(count)
        assert other is not None
        return self._medium.cut_out(other, like, gain_db)

    def _joined(self, take: _Take, *pieces: np.ndarray) -> _Take:
        """The take with these in place of its event."""
        core = np.concatenate([self._medium.cut_out(piece) for piece in pieces])
        samples = np.concatenate([take.samples[: take.start], core, take.samples[take.end :]])
        return _Take(samples=samples, start=take.start, end=take.start + len(core))

    def _spliced(self, take: _Take, other: _Take) -> _Take:
        share = self._random.uniform(0.25, 0.75)
        ending = self._medium.cut_out(other.core, take.core)
        return self._joined(take, take.core[: 1 + round(share * len(take.core))], ending[round(share * len(ending)) :])

    def _head(self, take: _Take) -> _Take:
        """It begins like the event, and stops or goes on otherwise."""
        kept = 1 + round(len(take.core) * self._random.uniform(*KEPT_SHARE))
        rest = max(0, len(take.core) - kept) * int(self._random.integers(3))
        return self._joined(take, take.core[:kept], self._filler(rest, take.core))

    def _tail(self, take: _Take) -> _Take:
        kept = 1 + round(len(take.core) * self._random.uniform(*KEPT_SHARE))
        rest = max(0, len(take.core) - kept) * int(self._random.integers(2))
        return self._joined(take, self._filler(rest, take.core), take.core[-kept:])

    def _jumbled(self, take: _Take) -> _Take:
        if not self._medium.has_order:
            return self._head(take)
        if self._random.random() < 0.5:
            return self._joined(take, take.core[::-1])
        cut = round(len(take.core) * self._random.uniform(0.35, 0.65))
        return self._joined(take, take.core[cut:], take.core[:cut])

    def _look_alike(self) -> _Take:
        """A stretch of the rest in an event's place, or the detector would learn that whatever stands alone is one."""
        take = self._played(self._any_event())
        return self._joined(take, self._filler(len(take.core), take.core))

    def _staged(self, take: _Take) -> np.ndarray:
        random, length = self._random, self._before + self._after
        places = (np.arange(length) + take.end - self._before).clip(0, len(take.samples) - 1)
        scene = take.samples[places]
        start = max(0, self._before - (take.end - take.start))
        if random.random() < LEAD_IN_SHARE and (count := start - self._some(LEAD_IN_GAP)) > 0:
            scene[:count] = self._filler(count, take.core, random.uniform(*NEIGHBOUR_GAIN_DB))
        if random.random() < FOLLOW_UP_SHARE and (count := self._after - self._some(FOLLOW_UP_GAP)) > 0:
            scene[-count:] = self._filler(count, take.core, random.uniform(*NEIGHBOUR_GAIN_DB))
        return self._medium.in_surroundings(scene, slice(start, self._before), self._noise, self._other, random)
