"""Numbers from many texts."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import msgspec
import numpy as np

from gpueff.formats.blocks import Floats
from gpueff.formats.bulk import UNREAD
from gpueff.formats.bulk.texts import PADDING, Texts

# For the `marks` of numbers such as 1.5e-05.
EXPONENTS = "eE+-"

_LONGEST = 31
_NUMBERS = msgspec.json.Decoder(list[float])
_OTHER = ord("?")
# Like PADDING, it is in no text.
_SEPARATOR = 0xFE


def plain_numbers(texts: Texts, marks: str) -> Floats:
    """What `float` gives for digits with only `marks` between them, a comma as a point.

    UNREAD for any other text, and for all if one such as 1.2.3 or 007 is among them.
    """
    data, lengths, found = texts.data, texts.lengths, np.full(texts.size, UNREAD)
    table = texts.table(min(int(lengths.max(initial=0)), _LONGEST) + 1)
    width = table.shape[1]
    plain = (lengths < width) & (table[:, 0] - ord("0") <= 9)
    plain &= data.take(texts.ends - 1) - ord("0") <= 9
    # As a list in JSON, which is read several times as fast as `float` would.
    table[:, -1] = _SEPARATOR
    listed = table.tobytes().translate(_into_json(marks))
    if _OTHER in listed or not plain.all():
        rows = np.frombuffer(listed, np.uint8).reshape(-1, width)
        plain[np.flatnonzero(rows == _OTHER) // width] = False
        listed = rows.compress(plain, axis=0).tobytes()
    with suppress(msgspec.MsgspecError):
        # No list may end in a comma.
        found[plain] = packed(_NUMBERS.decode(b"".join([b"[", listed, b"0]"])))[:-1]
    return found


def each_read(texts: Texts, read: Callable[[str], float | None]) -> Floats:
    """Equal texts are read once. NaN for None, and UNREAD where `read` raises ValueError."""
    distinct, places = texts.distinct()
    return np.array([_or_unread(read, text) for text in distinct], float)[places]


def _or_unread(read: Callable[[str], float | None], text: str) -> float | None:
    try:
        return read(text)
    except ValueError:
        return UNREAD


def packed(numbers: Sequence[float]) -> Floats:
    """Several times as fast as numpy's own way."""
    return np.frombuffer(struct.Struct(f"{len(numbers)}d").pack(*numbers))


@cache
def _into_json(marks: str) -> bytes:
    table = bytearray([_OTHER]) * 256
    for mark in f"0123456789{marks}":
        table[ord(mark)] = ord("." if mark == "," else mark)
    table[PADDING], table[_SEPARATOR] = b" ,"
    return bytes(table)
