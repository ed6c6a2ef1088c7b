"""Many short texts as places in one run of bytes: a string for each would cost most of the time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpueff.formats.blocks import Flags, Places
from gpueff.formats.bulk.equals import SCATTER, first_equals, ranked
from gpueff.formats.lines import Lines
from gpueff.formats.rounds import LogFacts

Bytes = NDArray[np.uint8]

# It is in no UTF-8, so padded texts are equal only if the texts are.
PADDING = 0xFF
_WIDEST = 1024
_MOST_BLANKS = 16
_HASH_FACTORS = np.array([pow(SCATTER, n + 1, 2**64) for n in range(_WIDEST // 8)], np.uint64)


class Texts(NamedTuple):
    # Lines in UTF-8, each with its break, and then room for a row of `table` to start anywhere.
    source: bytes
    starts: Places
    ends: Places

    @classmethod
    def of(cls, lines: Sequence[str]) -> Texts:
        """Each line, also where several come in one string."""
        source = "\n".join([*lines, " " * _WIDEST]).encode()
        return cls.ending_at(source, np.flatnonzero(np.frombuffer(source, np.uint8) == ord("\n")))

    @classmethod
    def ending_at(cls, source: bytes, ends: Places) -> Texts:
        """Each starts behind the character that ends the one before."""
        starts = np.zeros(len(ends), np.intp)
        np.add(ends[:-1], 1, out=starts[1:])
        return cls(source, starts, ends)

    @property
    def data(self) -> Bytes:
        return np.frombuffer(self.source, np.uint8, len(self.source) - _WIDEST)

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Places:
        return self.ends - self.starts

    def take(self, which: Places | Flags | slice) -> Texts:
        return Texts(self.source, self.starts[which], self.ends[which])

    def between(self, starts: Places, ends: Places) -> Texts:
        return Texts(self.source, starts, ends)

    def string(self, place: int) -> str:
        return self.source[self.starts.item(place) : self.ends.item(place)].decode()

    def strings(self) -> list[str]:
        source, spans = self.source, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [source[start:end].decode() for start, end in spans]

    def places_of(self, character: str) -> Places:
        """In all of the source."""
        if character.encode() not in self.source:
            return np.empty(0, np.intp)
        return np.flatnonzero(self.data == ord(character))

    def unindented(self) -> Texts:
        """Without the blanks that they start with, unless those are very many."""
        data, starts = self.data, self.starts
        for _ in range(_MOST_BLANKS):
            blank = (data.take(starts) == ord(" ")) & (starts < self.ends)
            if not blank.any():
                break
            starts = starts + blank
        return self.between(starts, self.ends)

    def table(self, width: int) -> Bytes:
        """A row for each text, padded or cut off to `width` rounded up to a multiple of 8."""
        width = min(max(8, -(-width // 8) * 8), _WIDEST)
        windows = np.ndarray(len(self.source) - width, f"V{width}", self.source, strides=(1,))
        words = windows[self.starts].view(np.uint64).reshape(-1, width // 8)
        words |= _paddings(width).take(self.lengths, axis=0, mode="clip")
        return words.view(np.uint8)

    def firsts(self) -> Places:
        """For each text the first that equals it; in rare cases, itself instead."""
        lengths = self.lengths
        longest = int(lengths.max(initial=0))
        if longest <= 8:
            return first_equals([self.table(8).view(np.uint64)[:, 0]], self.size)
        # One long text must not widen all rows.
        table = self.table(min(longest + 1, 4 * int(lengths.mean()) + 64))
        words = table.view(np.uint64)
        firsts = first_equals([words @ _HASH_FACTORS[: words.shape[1]]], self.size)
        # A hash can deceive, and so can a text that was cut off.
        unlike = np.flatnonzero(words != words.take(firsts, axis=0)) // words.shape[1]
        alone = np.append(unlike, np.flatnonzero(lengths >= table.shape[1]))
        firsts[alone] = alone
        return firsts

    def distinct(self) -> tuple[list[str], Places]:
        """The texts as they first come, hardly any of them twice, and each one's place in those."""
        own, ranks = ranked(self.firsts())
        return self.take(own).strings(), ranks


def batches(lines: Iterable[str], facts: LogFacts, characters: int) -> Iterator[Texts]:
    """The lines that have not been read yet.

    A last line without its break comes alone, and only then is `facts.unterminated` true.
    """
    waiting: list[str] = []
    size = 0
    for text in lines.texts() if isinstance(lines, Lines) else lines:
        if facts.unterminated and waiting:
            facts.unterminated = False
            yield Texts.of(waiting)
            facts.unterminated, waiting = True, []
        waiting.append(text)
        if (size := size + len(text) + 1) >= characters:
            batch, waiting, size = Texts.of(waiting), [], 0
            yield batch
    if waiting:
        yield Texts.of(waiting)


@lru_cache(maxsize=8)
def _paddings(width: int) -> NDArray[np.uint64]:
    """By a text's length, a row that has PADDING from there on."""
    return np.triu(np.full((width + 1, width), PADDING, np.uint8)).view(np.uint64)
