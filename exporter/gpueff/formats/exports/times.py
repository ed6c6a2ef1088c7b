"""An export's times from their text, one at a time or very many at once."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from gpueff.formats import bulk
from gpueff.formats.blocks import Floats, changes
from gpueff.formats.exports.texts import Texts
from gpueff.formats.rounds import LogFacts
from gpueff.formats.stamps import Stamp

_MOST_REMEMBERED = 50_000
_LONGEST = 64
_SECONDS = re.compile(r".*\d:\d\d:(\d\d(?:\.\d{1,9})?)(?![\d.,])", re.ASCII)


class Times(dict[str, float]):
    """Raises ValueError for text that is no time, or not on the log's clock."""

    def __init__(self, parse: Callable[[str], Stamp], facts: LogFacts) -> None:
        super().__init__()
        self._parse, self._facts = parse, facts

    def __missing__(self, text: str) -> float:
        seconds, clock = self._parse(text)
        self._facts.clock = self._facts.clock or clock
        if clock != self._facts.clock:
            raise ValueError(f"{text[:30]!r} is not written like the times before it")
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[text] = seconds
        return seconds

    def column(self, texts: Texts) -> Floats:
        """UNREAD for each that has to be read by itself."""
        found, lengths = np.full(texts.size, bulk.UNREAD), texts.ends - texts.starts
        if (clock := self._facts.clock) is None or not len(found):
            return found
        usual = np.bincount(lengths).argmax()
        if 0 < usual < _LONGEST:
            alike = texts.take(lengths == usual)
            first = alike.string(0)
            seconds = _SECONDS.match(first) if first.isascii() else None
            own = self._by_minute(alike, seconds) if seconds else self._counted(alike)
            found[lengths == usual] = own
        if (rest := found == bulk.UNREAD).any():
            distinct, places = texts.take(rest).distinct()
            found[rest] = bulk.seconds(distinct, self._parse, clock)[places]
        return found

    def _by_minute(self, texts: Texts, first: re.Match[str]) -> Floats:
        """Only each minute's start is read as text, and its seconds as digits."""
        table, length = texts.table(_LONGEST), len(first.string)
        places = [place for place in range(*first.span(1)) if first.string[place] != "."]
        digits = table.T[places] - ord("0")
        seconds = 10 ** np.arange(len(places))[::-1] @ digits / 10 ** (len(places) - 2)
        table[:, places] = ord("0")
        new = changes(np.asfortranarray(table.view(np.uint64)))
        minutes = [row.decode(errors="replace") for row in map(bytes, table[new, :length])]
        # In a time of another form, those places are not its seconds.
        sound = (table[:, places[0] - 1] == ord(":")) & (table[:, places[0] - 4] == ord(":"))
        sound &= (digits.max(axis=0) <= 9) & (seconds < 60)
        return np.where(sound, bulk.floats(minutes, self)[new.cumsum() - 1] + seconds, bulk.UNREAD)

    def _counted(self, texts: Texts) -> Floats | float:
        """Plain numbers are read as the least and the greatest of them are."""
        numbers = texts.numbers()
        ends = np.array([numbers.argmin(), np.where(numbers == bulk.UNREAD, 0, numbers).argmax()])
        seconds = bulk.floats(texts.take(ends).strings(), self)
        for per_second in (1, 1e3, 1e6, 1e9):
            if (numbers[ends] / per_second == seconds).all():
                return numbers / per_second
        return bulk.UNREAD
