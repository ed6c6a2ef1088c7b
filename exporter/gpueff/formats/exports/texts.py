"""Many short texts as places in one run of bytes: a string for each would cost most of the time."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from gpueff.formats.blocks import Flags, Floats, Places
from gpueff.formats.bulk import UNREAD
from gpueff.formats.lines import Lines

Bytes = NDArray[np.uint8]

_CHARACTERS_AT_ONCE = 500_000
_WIDEST, _WIDEST_NUMBER = 1024, 31
_MIXERS = np.array([pow(0x9E3779B97F4A7C15, n + 1, 2**64) for n in range(_WIDEST // 8)], np.uint64)
_NUMBERS = msgspec.json.Decoder(list[float])
_QUOTE, _SPACE, _ZERO = b'" 0'
_SPACES = np.uint64(0x2020202020202020)


class Texts(NamedTuple):
    data: Bytes
    starts: Places
    ends: Places
    has_quotes: bool = False

    @classmethod
    def of(cls, lines: Sequence[str]) -> Texts:
        """Each line, also where several come in one string."""
        # With room for a row of `table` to begin anywhere.
        text = "\n".join([*lines, "\0" * _WIDEST])
        data = np.frombuffer(text.encode(), np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        return cls(data, np.concatenate([[0], ends[:-1] + 1]), ends, '"' in text)

    @property
    def size(self) -> int:
        return len(self.starts)

    def take(self, which: Places | Flags) -> Texts:
        return self.at(self.starts[which], self.ends[which])

    def at(self, starts: Places, ends: Places) -> Texts:
        return Texts(self.data, starts, ends, self.has_quotes)

    def string(self, place: int) -> str:
        return str(self.data.data[self.starts[place] : self.ends[place]], "utf-8")

    def strings(self) -> list[str]:
        data, spans = self.data.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [str(data[start:end], "utf-8") for start, end in spans]

    def places_of(self, character: str) -> Places:
        return np.flatnonzero(self.data == ord(character))

    def unquoted(self) -> Texts:
        if not self.has_quotes:
            return self
        starts = self.starts + (self.data[self.starts] == _SPACE)
        quoted = (self.data[starts] == _QUOTE) & (self.data[self.ends - 1] == _QUOTE)
        quoted &= self.ends - starts > 1
        return self.at(starts + quoted, self.ends - quoted)

    def table(self, widest: int) -> Bytes:
        """A row for each text, padded with zeros to a multiple of 8, or cut off near `widest`."""
        lengths = self.ends - self.starts
        width = min(int(lengths.max(initial=0)), widest, _WIDEST - 1) // 8 * 8 + 8
        windows = np.ndarray(len(self.data) - width, f"V{width}", self.data, strides=(1,))
        words = windows[self.starts].view(np.uint64).reshape(-1, width // 8)
        words &= _masks(width).take(lengths, axis=0, mode="clip")
        return words.view(np.uint8)

    def distinct(self) -> tuple[list[str], Places]:
        """The texts as they first come, hardly any of them twice, and each one's place in those."""
        lengths, all_rows = self.ends - self.starts, np.arange(self.size)
        table = self.table(4 * int(lengths.sum()) // (len(lengths) + 1) + 64)
        words = table.view(np.uint64)
        hashes, kinds = np.unique(words @ _MIXERS[: words.shape[1]], return_inverse=True)
        firsts = np.empty(len(hashes), np.intp)
        firsts[kinds[::-1]] = all_rows[::-1]
        like = firsts[kinds]
        # A hash can deceive, and so can a text that was cut off.
        unlike = np.flatnonzero(words != words.take(like, axis=0)) // words.shape[1]
        like[unlike] = unlike
        like = np.where((lengths < table.shape[1]) & (lengths == lengths[like]), like, all_rows)
        own = like == all_rows
        return self.take(own).strings(), (own.cumsum() - 1)[like]

    def numbers(self, *, decimal_commas: bool = False) -> Floats:
        """UNREAD for each that is not plainly a number."""
        table, lengths = self.table(_WIDEST_NUMBER), self.ends - self.starts
        width = table.shape[1]
        if decimal_commas:
            table += (table == ord(",")) * np.uint8(ord(".") - ord(","))
        # As a list in JSON, which is read several times as fast as `float` would.
        table.view(np.uint64)[:] |= (~_masks(width) & _SPACES).take(lengths, axis=0, mode="clip")
        table[:, -1] = ord(",")
        plain = (table[:, 0] - _ZERO <= 9) & (lengths < width)
        if (found := _listed(table, plain)) is None:
            others = (table - _ZERO > 9) & (table != ord(".")) & (table != _SPACE)
            plain[np.flatnonzero(others[:, :-1]) // (width - 1)] = False
            found = _listed(table, plain)
        return np.full(len(table), UNREAD) if found is None else found


def batches(lines: Iterable[str]) -> Iterator[Texts]:
    """The lines that have not been read yet."""
    waiting, size = [], 0
    for text in lines.texts() if isinstance(lines, Lines) else lines:
        waiting.append(text)
        if (size := size + len(text) + 1) >= _CHARACTERS_AT_ONCE:
            yield Texts.of(waiting)
            waiting, size = [], 0
    if waiting:
        yield Texts.of(waiting)


def _listed(table: Bytes, plain: Flags) -> Floats | None:
    rows, found = table if plain.all() else table[plain], np.full(len(table), UNREAD)
    try:
        numbers = _NUMBERS.decode(b"[%b]" % rows.tobytes()[:-1])
    except msgspec.MsgspecError:
        return None
    if len(numbers) != len(rows):
        return None
    found[plain] = packed(numbers)
    return found


def packed(numbers: Sequence[float]) -> Floats:
    """Several times as fast as numpy's own way."""
    return np.frombuffer(struct.Struct(f"{len(numbers)}d").pack(*numbers))


@lru_cache(maxsize=8)
def _masks(width: int) -> NDArray[np.uint64]:
    """By a text's length, the bytes of its row that are its own."""
    return (np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)).view(np.uint64)
