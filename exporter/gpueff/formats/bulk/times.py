"""Times from many texts, of which only a few are parsed."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from gpueff.formats.blocks import Floats, changes
from gpueff.formats.bulk import UNREAD
from gpueff.formats.bulk.numbers import each_read, plain_numbers
from gpueff.formats.bulk.texts import Texts
from gpueff.formats.rounds import Clock
from gpueff.formats.stamps import Stamp

_LONGEST = 64
# Those of a text's last time of day.
_SECONDS = re.compile(rb".*\d:\d\d:(\d\d(?:\.\d{1,9})?)(?![\d.,])")


def seconds_of(texts: Texts, parse: Callable[[str], Stamp], clock: Clock) -> Floats:
    """By `parse_stamp` or the like. UNREAD for a text that is no time, or on another clock."""

    def one(text: str) -> float:
        try:
            stamp = parse(text)
        except ValueError:
            return UNREAD
        return stamp.seconds if stamp.clock == clock else UNREAD

    texts = texts.unindented()
    found, lengths = np.full(texts.size, UNREAD), texts.lengths
    # Times of one length mostly have one form.
    for length in np.flatnonzero(np.bincount(lengths[lengths < _LONGEST])).tolist():
        places = np.flatnonzero(lengths == length)
        alike = texts.take(places)
        if form := _SECONDS.match(alike.string(0).encode()):
            found[places] = _by_minute(alike, form, one)
        else:
            found[places] = _as_numbers(alike, one, clock)
    if (rest := found == UNREAD).any():
        found[rest] = each_read(texts.take(rest), one)
    return found


def _by_minute(texts: Texts, form: re.Match[bytes], one: Callable[[str], float]) -> Floats:
    """Each minute is parsed, and the seconds are read as the digits where `form` has its own."""
    (start, end), length = form.span(1), len(form.string)
    table = texts.table(length + 1)
    places = [place for place in range(start, end) if place != start + 2]
    digits = table.T[places] - ord("0")
    seconds = 10 ** np.arange(len(places))[::-1] @ digits / 10 ** (len(places) - 2)
    sound = (digits.max(axis=0) <= 9) & (seconds < 60)
    table[:, places] = ord("0")
    new = changes(np.asfortranarray(table.view(np.uint64)))
    if 2 * np.count_nonzero(new) > texts.size:
        # Parsing each time is then less work.
        return np.full(texts.size, UNREAD)

    def minute(text: bytes) -> float:
        own = _SECONDS.match(text)
        if not own or own.span(1) != (start, end):
            return UNREAD
        # They may be a logger's seconds, before the time that counts.
        later = text[:start] + b"01" + text[start + 2 :]
        time = one(text.decode(errors="replace"))
        return time if one(later.decode(errors="replace")) - time == 1 else UNREAD

    minutes = np.array([minute(row.tobytes()) for row in table[new, :length]])
    return np.where(sound, minutes[new.cumsum() - 1] + seconds, UNREAD)


def _as_numbers(texts: Texts, one: Callable[[str], float], clock: Clock) -> Floats | float:
    """Plain numbers are read as the least and the greatest of them are."""
    numbers = plain_numbers(texts, ".")
    ends = numbers.argmin(), np.where(numbers == UNREAD, 0, numbers).argmax()
    # A count from some start is multiplied by its unit, which rounds unlike a division.
    for per_second in (1, 1e3, 1e6, 1e9) if clock == "date" else (1,):
        if all(one(texts.string(end)) == numbers[end] / per_second for end in map(int, ends)):
            return numbers / per_second
    return UNREAD
