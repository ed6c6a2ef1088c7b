"""--since and --until: the part of a log to report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

from gpueff.errors import InputError
from gpueff.formats.rounds import LogFacts, Part, Round, first_round
from gpueff.formats.stamps import DAY_SECONDS, Stamp, show_time
from gpueff.times import parse_time

if TYPE_CHECKING:
    from gpueff.formats.blocks import Block

_INFINITY = float("inf")
_NOTICEABLE_GAPS = 0.02


class Bound(NamedTuple):
    option: str
    stamp: Stamp


def parse_bound(option: str, text: str | None) -> Bound | None:
    """A date and time, a time of day, epoch seconds, or a duration after the log's start."""
    return None if text is None else Bound(option, parse_time(option, text))


class Selection:
    """Passes on the rounds between two bounds, and remembers the times of those."""

    def __init__(self, since: Bound | None, until: Bound | None) -> None:
        self._since, self._until = since, until
        self.start: float | None = None
        self.end: float | None = None
        self.seconds = self.gap_seconds = 0.0
        self._low, self._high = -_INFINITY, _INFINITY
        self._last: float | None = None
        # In the present stream: all of its time so far, and what was passed on.
        self._position = self._seconds = self._gaps = 0.0

    def select(self, rounds: Iterable[Part], facts: LogFacts) -> Iterator[Part]:
        first = stream = None
        for each in rounds:
            if stream is None:
                first = first_round(each).time
                self._low = _resolve(self._since, first, -_INFINITY, facts)
                self._high = _resolve(self._until, first, _INFINITY, facts, self._low)
            if each.stream != stream:
                # The nodes of one log ran side by side, so the longest gives its length.
                stream, self._position, self._seconds, self._gaps = each.stream, 0.0, 0.0, 0.0
            if not isinstance(each, Round):
                yield from self._of_block(each)
            elif self._passes(each.time, each.seconds, each.gap):
                yield each
        if (share := self.gap_seconds / (self.gap_seconds + self.seconds or 1)) > _NOTICEABLE_GAPS:
            facts.note(
                f"The log has no rows for {share:.0%} of the time from its start to its end. "
                "That time is left out of every figure."
            )
        if not self.seconds:
            covered = f"is {self._position:.0f} s long"
            if facts.clock and first is not None and self._last is not None:
                covered = "runs from {} to {}".format(
                    *(show_time(time, facts.clock) for time in (first, self._last))
                )
            bounded = self._since or self._until
            what = "no row lies between --since and --until" if bounded else "no time is covered"
            raise InputError(f"{facts.name}: {what}; the log {covered}")

    def _of_block(self, block: Block) -> Iterator[Block]:
        from gpueff.formats.blocks import changes, spans, with_nones

        ends = self._position + (block.gaps + block.seconds).cumsum()
        within = self._within(block.times, ends - block.seconds / 2)
        for start, end in spans(changes(within)):
            # The first row may start the selection. The others count like one long row.
            for rows in (slice(start, start + 1), slice(start + 1, end))[: end - start]:
                (time,) = with_nones(block.times[rows][-1:])
                seconds, gaps = float(block.seconds[rows].sum()), float(block.gaps[rows].sum())
                self._count(time, seconds, gaps, within=within[start])
            if within[start]:
                yield block.part(slice(start, end))

    def _passes(self, time: float | None, seconds: float, gap: float) -> bool:
        within: bool = self._within(time or 0.0, self._position + gap + seconds / 2)
        self._count(time, seconds, gap, within=within)
        return within

    def _within(self, time: Any, middle: Any) -> Any:
        """For one row, or for arrays of them."""
        since, until = (
            middle if bound is None or bound.stamp.clock == "relative" else time
            for bound in (self._since, self._until)
        )
        return (since >= self._low) & (until <= self._high)

    def _count(self, time: float | None, seconds: float, gap: float, *, within: bool) -> None:
        self._last = time
        self._position += gap + seconds
        if not within:
            return
        if self._seconds:
            self._gaps += gap
        elif time is not None:
            self.start = time if self.start is None else min(self.start, time)
        self._seconds += seconds
        if self._seconds >= self.seconds:
            self.seconds, self.end = self._seconds, time
        self.gap_seconds = max(self.gap_seconds, self._gaps)


def _resolve(
    bound: Bound | None,
    first: float | None,
    open_end: float,
    facts: LogFacts,
    after: float = -_INFINITY,
) -> float:
    """The bound on the log's own clock."""
    if bound is None:
        return open_end
    seconds, clock = bound.stamp
    if clock == "relative" or clock == facts.clock == "date":
        return seconds
    if first is None or facts.clock == "relative" or clock == "date":
        has, instead = (
            ("no dates", "a time of day or ") if facts.clock == "day" else ("no times", "")
        )
        raise InputError(
            f"{facts.name}: the log has {has}, so {bound.option} takes {instead}a duration after "
            "its start, such as 90s"
        )
    if facts.clock == "date":
        midnight = datetime.fromtimestamp(first).replace(hour=0, minute=0, second=0, microsecond=0)
        seconds = (midnight + timedelta(seconds=seconds)).timestamp()
    # A time of day is on the log's first day, or after the midnight that follows it.
    return seconds + DAY_SECONDS * (seconds < max(first - DAY_SECONDS / 2, after))
