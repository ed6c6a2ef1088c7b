"""Finds the cells in a batch of CSV lines, minding quotes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpueff.formats.blocks import Flags, Places
from gpueff.formats.exports.texts import Texts


class Cut(NamedTuple):
    """The lines of a batch that have as many cells as they should."""

    lines: Texts
    # Their places in the batch, and for each its delimiters' in the text.
    rows: Places
    marks: Places

    @classmethod
    def of(cls, whole: Texts, delimiter: str, width: int) -> Cut:
        marks, regular = whole.places_of(delimiter), np.ones(whole.size, bool)
        if whole.has_quotes:
            quotes = whole.places_of('"')
            counts = np.diff(quotes.searchsorted(whole.ends), prepend=0)
            regular = counts % 2 == 0
            marks = marks[quotes[regular.repeat(counts)].searchsorted(marks) % 2 == 0]
        counts = np.diff(marks.searchsorted(whole.ends), prepend=0)
        regular &= counts == width - 1
        if not regular.all():
            whole, marks = whole.take(regular), marks[regular.repeat(counts)]
        return cls(whole, np.flatnonzero(regular), marks.reshape(-1, width - 1))

    def take(self, which: Flags) -> Cut:
        return Cut(self.lines.take(which), self.rows[which], self.marks[which])

    def cells(self, first: int, last: int) -> Texts:
        """Each line's text from one cell to another."""
        starts = self.marks[:, first - 1] + 1 if first else self.lines.starts
        ends = self.marks[:, last].copy() if last < self.marks.shape[1] else self.lines.ends
        return self.lines.at(starts, ends)

    def columns(self, places: Sequence[int]) -> Texts:
        """One after the other."""
        each = [self.cells(place, place) for place in places]
        starts, ends = [own.starts for own in each], [own.ends for own in each]
        return self.lines.at(np.concatenate(starts), np.concatenate(ends)).unquoted()
