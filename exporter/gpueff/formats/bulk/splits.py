"""Finds the cells of a batch of lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpueff.formats.blocks import Flags, Places
from gpueff.formats.bulk.texts import Texts

_BREAK, _QUOTE, _SPACE = b'\n" '


class Split(NamedTuple):
    cells: Texts
    # By line: the place of its first cell, and how many it has: 0 if that is in doubt.
    first: Places
    counts: Places

    def take(self, lines: Places | Flags) -> Split:
        return Split(self.cells, self.first[lines], self.counts[lines])

    def column(self, place: int) -> Texts:
        return self.cells.take(self.first + place)

    def columns(self, places: Sequence[int]) -> Texts:
        """One after the other."""
        return self.cells.take(np.add.outer(places, self.first).ravel())

    def joined(self, first: int, last: int) -> Texts:
        """Each line's text from one cell to another."""
        cells = self.cells
        return cells.between(cells.starts[self.first + first], cells.ends[self.first + last])


def split_at_blanks(lines: Texts, starts: Places) -> Split:
    """Each line of a whole batch from its place in `starts` on, like str.split."""
    data = lines.data
    inked = np.zeros(len(data) + 1, bool)
    np.greater(data, _SPACE, out=inked[1:])
    # A word's start, its end, the next one's start, and so on.
    edges = np.flatnonzero(inked[1:] != inked[:-1])
    first = edges.searchsorted(starts)
    counts = (edges.searchsorted(lines.ends, "right") - first) // 2
    # Those lines go on in the middle of a word.
    counts[first % 2 == 1] = 0
    return Split(lines.between(edges[::2], edges[1::2]), first // 2, counts)


def split_at(delimiter: str, lines: Texts, starts: Places | None = None) -> Split:
    """Each line of a whole batch, or from its place in `starts` on, like the csv module."""
    data = lines.data
    is_end = data == ord(delimiter)
    is_end[lines.ends] = True
    ends, regular = np.flatnonzero(is_end), np.ones(lines.size, bool)
    if len(quotes := lines.places_of('"')):
        regular, quotes = _well_quoted(lines, quotes, delimiter)
        ends = ends[quotes.searchsorted(ends) % 2 == 0]
    cells, last = Texts.ending_at(lines.source, ends), ends.searchsorted(lines.ends)
    if starts is None:
        first = np.append(0, last + 1)[:-1]
    else:
        first = ends.searchsorted(starts)
        cells.starts[first] = starts
    return Split(cells, first, (last + 1 - first) * regular)


def unquoted(cells: Texts) -> Texts:
    """Also without the blanks before them. Quotes inside stay as they are."""
    cells = cells.unindented()
    if b'"' not in cells.source:
        return cells
    data, starts, ends = cells.data, cells.starts, cells.ends
    quoted = (data[starts] == _QUOTE) & (data[ends - 1] == _QUOTE) & (cells.lengths > 1)
    return cells.between(starts + quoted, ends - quoted)


def _well_quoted(lines: Texts, quotes: Places, delimiter: str) -> tuple[Flags, Places]:
    """The lines whose quotes all enclose cells, and the quotes that come in pairs."""
    counts = np.diff(quotes.searchsorted(lines.ends), prepend=0)
    regular = counts % 2 == 0
    quotes = quotes[regular.repeat(counts)]
    # In the middle of a cell a quote opens nothing. Before the first line comes the last break.
    data, opening = lines.data, quotes[::2]
    before = data[opening - 1]
    doubled = before == _QUOTE
    before = np.where(before == _SPACE, data[opening - 2], before)
    stray = ~doubled & (before != ord(delimiter)) & (before != _BREAK)
    regular[lines.ends.searchsorted(opening[stray])] = False
    return regular, quotes
