"""Finds and compares the cells of many lines without making a string of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpueff.formats import bulk
from gpueff.formats.blocks import Flags, Floats, Places
from gpueff.formats.rounds import Clock
from gpueff.formats.stamps import Stamp
from gpueff.formats.stretches.numbers import plain_values
from gpueff.formats.tables.cells import Cells
from gpueff.formats.tables.layout import time_prefix

_WORD = 8
# By the number of its bytes that belong to a cell.
_MASKS = np.array([256**size - 1 for size in range(_WORD + 1)], np.uint64)
_LONGEST_CELL = 128
_EXAMPLES = 16
_SCATTER, _SLOT_BITS = np.uint64(0x9E3779B97F4A7C15), 14


class Text:
    """Lines as one array of bytes, in which each has the place that it has in `text`."""

    def __init__(self, lines: str) -> None:
        self.text = lines
        data = lines.encode("ascii", "replace") + b"\n".ljust(_LONGEST_CELL + _WORD, b"\0")
        self.bytes = np.frombuffer(data, np.uint8, len(lines) + 1)
        # The eight bytes from each place on, as one number.
        self.words = np.ndarray(len(data) - _WORD + 1, "<u8", data, strides=(1,))
        controls = np.flatnonzero(self.bytes < ord(" "))
        found = self.bytes[controls]
        self.ends = controls[found == ord("\n")]
        self.starts = np.concatenate([[0], self.ends[:-1] + 1])
        # Whether a line's bytes say all about it.
        self.plain = np.ones(len(self.ends), bool)
        self.plain[self.ends.searchsorted(controls[(found != 9) & (found != 10)])] = False
        if not lines.isascii():
            self.plain = self.without("?")

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, line: int) -> str:
        return self.text[self.starts.item(line) : self.ends.item(line)]

    def at(self, lines: Places) -> list[str]:
        return Spans(self, self.starts[lines], self.ends[lines]).texts()

    def from_line(self, line: int) -> Text:
        return Text(self.text[self.starts[line] :]) if line else self

    def without(self, marks: str) -> Flags:
        """Which lines are plain, and have none of those characters."""
        plain = self.plain.copy()
        for mark in marks:
            plain[self.ends.searchsorted(np.flatnonzero(self.bytes == ord(mark)))] = False
        return plain

    def prefixed_like(self, example: str) -> tuple[Flags, Places, Spans | None]:
        """Which lines start with a time as that one does, where they go on, and their times."""
        prefix, stamp = time_prefix(example)
        if stamp is None:
            return self.plain, self.starts, None
        # The other blanks may belong to a number that is set right.
        prefix = prefix[: len(prefix.rstrip(" ")) + 1]
        at = prefix.rindex(stamp)
        alike = self.plain & (self.ends - self.starts >= len(prefix))
        starts = np.where(alike, self.starts, 0)
        for place, mark in enumerate(prefix[: len(self.bytes)]):
            found = self.bytes[starts + place]
            # Not every digit starts a year, or the seconds since the epoch.
            varies = mark.isdigit() and not (place == at and stamp[:4].isdigit())
            alike &= found - np.uint8(ord("0")) < 10 if varies else found == min(ord(mark), 255)
        stamps = Spans(self, starts + at, starts + at + len(stamp) * alike)
        return alike, np.minimum(self.starts + len(prefix), self.ends), stamps

    def split(self, delimiter: str | None, starts: Places) -> Split:
        """Each line from its place in `starts` on, like str.split."""
        if delimiter is None:
            inked = np.zeros(len(self.bytes) + 1, bool)
            np.greater(self.bytes, ord(" "), out=inked[1:])
            edges = np.flatnonzero(inked[1:] != inked[:-1])
            lefts, rights = edges[::2], edges[1::2]
            first = edges.searchsorted(starts)
            # A line that goes on in the middle of a word has no cells.
            counts = (edges.searchsorted(self.ends, "right") - first) // 2 * (1 - first % 2)
            return Split(Spans(self, lefts, rights), first // 2, counts)
        rights = np.flatnonzero((self.bytes == ord(delimiter)) | (self.bytes == ord("\n")))
        lefts, first = np.concatenate([[0], rights[:-1] + 1]), rights.searchsorted(starts)
        lefts[first] = starts
        return Split(Spans(self, lefts, rights), first, rights.searchsorted(self.ends) + 1 - first)


class Spans(NamedTuple):
    """Pieces of a text, such as the cells of a column."""

    text: Text
    starts: Places
    ends: Places

    def at(self, places: Places) -> Spans:
        return Spans(self.text, self.starts[places], self.ends[places])

    def texts(self) -> list[str]:
        text = self.text.text
        return [text[a:b] for a, b in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def codes(self) -> Places:
        """For each piece, the place of one that stands for all that equal it."""
        sizes = self.ends - self.starts
        longest = int(sizes.max(initial=0))
        keys = [
            self.text.words[self.starts + at] & _MASKS.take(sizes - at, mode="clip")
            for at in range(0, min(longest, _LONGEST_CELL), _WORD)
        ]
        if longest > _LONGEST_CELL:
            keys.append(np.where(sizes > _LONGEST_CELL, self.starts + 1, 0))
        return codes_of(keys, len(sizes))

    def floats(self, cells: Cells) -> Floats:
        def by_text(spans: Spans) -> Floats:
            return spans._once_each(lambda texts: bulk.floats(texts, cells))

        # Some may be blanks, or headings.
        examples = self.at(np.arange(len(self.starts))[-_EXAMPLES:]).texts()
        plain = next(filter(None, map(cells.plain_numbers, examples)), None)
        if not plain:
            return by_text(self)
        values = plain_values(self.text.bytes, self.starts, self.ends, plain)
        # Cells keep the greatest number that they have seen.
        values[values.argmax()] = 0
        others = np.flatnonzero(values == 0)
        values[others] = by_text(self.at(others))
        return values

    def seconds(self, parse: Callable[[str], Stamp], clock: Clock) -> Floats:
        return self._once_each(lambda texts: bulk.seconds(texts, parse, clock))

    def _once_each(self, convert: Callable[[list[str]], Floats]) -> Floats:
        codes = self.codes()
        examples = np.flatnonzero(codes == np.arange(len(codes)))
        found = np.empty(len(codes))
        found[examples] = convert(self.at(examples).texts())
        return found[codes]


class Split(NamedTuple):
    cells: Spans
    # By line: the place of its first cell, and how many it has.
    first: Places
    counts: Places


def codes_of(keys: Iterable[NDArray[Any]], count: int) -> Places:
    """For each place, one that stands for all at which every key is the same as there."""
    codes = None
    for key in keys:
        if (key[1:] != key[:-1]).any():
            own = _examples(key)
            codes = own if codes is None else _examples(codes * count + own)
    return np.zeros(count, np.intp) if codes is None else codes


def _examples(key: NDArray[Any]) -> Places:
    """By a hash table, which is several times as fast as sorting."""
    slots = (key.astype(np.uint64) * _SCATTER >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
    table = np.empty(2**_SLOT_BITS, np.intp)
    table[slots] = np.arange(len(key))
    examples = table[slots]
    displaced = np.flatnonzero(key[examples] != key)
    if len(displaced):
        _, firsts, ranks = np.unique(key[displaced], return_index=True, return_inverse=True)
        examples[displaced] = displaced[firsts[ranks]]
    return examples
