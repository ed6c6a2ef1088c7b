"""What each line of a batch is, and the rounds among them that repeat one pattern of lines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gpueff.formats.blocks import Block, Flags, Floats, Places, each_once
from gpueff.formats.bulk import UNREAD
from gpueff.formats.bulk.texts import Texts
from gpueff.formats.pacing import Stamped
from gpueff.formats.rounds import Clock

# The kinds of lines: one that only the reader can judge, one that changes nothing, and one with
# the time of the rows after it. From OWN on, lines of one kind differ only in numbers and times.
ODD, IDLE, DATE, OWN = range(4)
# Of a stretch, with the two at its ends that the reader gets.
FEWEST_ROUNDS = 6


class Stretch(NamedTuple):
    """The lines from `start` to before `end`, and what they hold."""

    start: int
    end: int
    block: Block


@dataclass
class Scan:
    # By line: its kind, whether it has numbers, and those by field.
    kinds: Places
    is_row: Flags
    values: Floats
    # Of the lines at those places: NaN for one without a time, or UNREAD.
    times: Callable[[Places], Floats]
    # Where rows are not of devices: from the places of one round's rows, and values by round, row
    # and field, those by round, device and field. UNREAD leaves a round to the reader.
    by_device: Callable[[Places, Floats], Floats] | None = None
    # The rows of a round that the reader needs, beyond the first, to end the round before.
    lag: int = 0

    @cached_property
    def _lines(self) -> Places:
        return np.flatnonzero(self.kinds != IDLE)

    def cut(self, stamped: Stamped, last: range) -> Stretch | None:
        """The reader ended that round at line `last.stop`, the one before at `last.start`."""
        rounds = self._rounds(last)
        if rounds is None:
            return None
        stamp, first = stamped
        rows = rounds[:, self.is_row[rounds[0]]]
        dates = rounds[:, self.kinds[rounds[0]] == DATE]
        if not rows.size or dates.shape[1] > 1 or (dates[0] > rows[0, 0]).any():
            return None
        times = self.times(rows[:, 0])
        if dates.size and np.isnan(times[0]):
            times = self.times(dates[:, 0])
        values = self.values[rows]
        values = self.by_device(rows[0], values) if self.by_device else values
        if values.shape[1] != len(first.bases) or (stamp and stamp.seconds != times[0]):
            return None
        sound = np.isfinite(times) if stamp else np.isnan(times)
        count = _leading(sound & (values != UNREAD).all(axis=(1, 2)))
        if count <= FEWEST_ROUNDS:
            return None
        # The first has been read, and the second begun.
        middle, nothing = slice(2, count - 1), np.zeros(count - 3)
        fields, values = each_once(first.fields, values[middle])
        block = Block(times[middle], nothing, nothing, fields, first.bases, values)
        return Stretch(int(rounds[2, 0]), int(rounds[count - 1, 0]), block)

    def _rounds(self, last: range) -> Places | None:
        """The lines of the round just read and of those like it that follow, by round."""
        lines = self._lines
        ends = lines.searchsorted([last.start, last.stop]).tolist()
        start, end = (self._start(place - self.lag) for place in ends)
        if not 0 <= start < end:
            return None
        size = end - start
        rounds = lines[start : len(lines) - (len(lines) - start) % size].reshape(-1, size)
        kinds = self.kinds[rounds]
        count = _leading((kinds == kinds[0]).all(axis=1))
        return rounds[:count] if count > FEWEST_ROUNDS and ODD not in kinds[0] else None

    def _start(self, place: int) -> int:
        """A round starts with the date and names that stand before its first row."""
        while place > 0:
            line = self._lines[place - 1]
            if self.is_row[line] or self.kinds[line] == ODD:
                break
            place -= 1
        return place


def _leading(flags: Flags) -> int:
    return len(flags) if flags.all() else int(flags.argmin())


class Scanner(Protocol):
    # How much text to scan at once.
    characters: int

    def state(self) -> object:
        """That of the reader, as far as a scan depends on it."""

    def scan(self, lines: Texts, last: range, clock: Clock) -> Scan | None:
        """The reader has just ended a round, at the line `last.stop`."""
