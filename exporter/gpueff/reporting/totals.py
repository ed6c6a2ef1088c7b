"""A device's counters at one moment, and their way through a log."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import add, sub
from typing import Any, NamedTuple

from gpueff.analysis.accounts import Seconds
from gpueff.analysis.states import STATES, State
from gpueff.analysis.utilization import SIGNALS

_MOST_POINTS = 800
_ACTIVE, _MEASURED, _STATES = 3, 3 + len(SIGNALS), 3 + 2 * len(SIGNALS)
# Less than this is the rounding of a difference, not time.
_NO_SECONDS = 1e-7
_AT_WORK = 0.5


class Span(NamedTuple):
    """In seconds after a log's start."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Totals:
    """GPU-seconds as one vector, so that any stretch is a difference and a card is a sum."""

    __slots__ = ("values",)

    def __init__(self, values: Sequence[float] = (0.0,) * (_STATES + len(STATES))) -> None:
        self.values = values

    @classmethod
    def of(cls, booked: Seconds) -> Totals:
        active = (booked.active.get(signal, 0.0) for signal in SIGNALS)
        measured = (
            booked.measured_reserved.get(signal, 0.0) + booked.measured_free.get(signal, 0.0)
            for signal in SIGNALS
        )
        states = (booked.states[name] for name in STATES)
        return cls(
            (booked.capacity, booked.reserved, booked.allocated, *active, *measured, *states)
        )

    def __add__(self, other: Totals) -> Totals:
        return Totals(tuple(map(add, self.values, other.values)))

    def __sub__(self, other: Totals) -> Totals:
        return Totals(tuple(map(sub, self.values, other.values)))

    @property
    def capacity(self) -> float:
        return self.values[0]

    @property
    def reserved(self) -> float:
        return self.values[1]

    @property
    def allocated(self) -> float:
        return self.values[2]

    def mean(self, signal: str) -> float | None:
        place = SIGNALS.index(signal)
        measured = self.values[_MEASURED + place]
        return min(1.0, self.values[_ACTIVE + place] / measured) if measured > _NO_SECONDS else None

    def states(self) -> dict[State, float]:
        """The share of each state that occurred, the longest first."""
        pairs = zip(STATES.values(), self.values[_STATES:], strict=True)
        return {
            state: min(1.0, seconds / self.capacity)
            for state, seconds in sorted(pairs, key=lambda pair: -pair[1])
            if seconds > _NO_SECONDS
        }


class Timeline:
    """Totals at a bounded number of moments. The longer the log, the further apart they are."""

    def __init__(self) -> None:
        self._seconds, self._totals = [0.0], [Totals()]
        self._spacing = 0.0

    def observe(self, seconds: float, booked: Seconds, *, last: bool = False) -> None:
        since = seconds - self._seconds[-1]
        if since > 0 and (since >= self._spacing or last):
            self._add(seconds, Totals.of(booked), last=last)

    def observe_many(
        self, moments: Sequence[float], totals_at: Callable[[list[int]], Iterable[Totals]]
    ) -> None:
        """`totals_at` is asked once, for the places of those moments that are kept."""
        # Until then, its place stands in for each.
        points: list[Any] = self._totals
        place = bisect_left(moments, self._seconds[-1] + self._spacing)
        while place < len(moments):
            self._add(moments[place], place, last=False)
            place = bisect_left(moments, self._seconds[-1] + self._spacing, place + 1)
        if kept := [point for point in points if isinstance(point, int)]:
            points[-len(kept) :] = totals_at(kept)

    def _add(self, seconds: float, totals: Any, *, last: bool) -> None:
        self._seconds.append(seconds)
        self._totals.append(totals)
        if len(self._seconds) > _MOST_POINTS and not last:
            del self._seconds[1::2], self._totals[1::2]
            self._spacing = seconds / len(self._seconds)

    @property
    def points(self) -> int:
        return len(self._seconds) - 1

    @property
    def whole(self) -> Span:
        return Span(0.0, self._seconds[-1])

    def parts(self, count: int, span: Span | None = None) -> list[Totals]:
        """The log, or a span of it, cut into that many equal stretches."""
        span = span or self.whole
        cuts = [self._at(span.start + span.seconds * step / count) for step in range(count + 1)]
        return [later - earlier for earlier, later in pairwise(cuts)]

    def at_work(self) -> Span | None:
        """From when activity first reaches half its mean until it last does; None without any.

        The lone kernels of a job that loads its model stay below that.
        """
        for signal in ("kernel", "sm_active"):
            if level := self._totals[-1].mean(signal):
                steps = enumerate(pairwise(self._totals))
                busy = [n for n, (a, b) in steps if ((b - a).mean(signal) or 0) >= _AT_WORK * level]
                return Span(self._seconds[busy[0]], self._seconds[busy[-1] + 1]) if busy else None
        return None

    def _at(self, seconds: float) -> Totals:
        place = min(max(1, bisect_left(self._seconds, seconds)), len(self._seconds) - 1)
        start, end = self._seconds[place - 1 : place + 1]
        share = (seconds - start) / (end - start)
        pairs = zip(self._totals[place - 1].values, self._totals[place].values, strict=True)
        return Totals([earlier + (later - earlier) * share for earlier, later in pairs])
