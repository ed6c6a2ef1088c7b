"""Many lines, cells or times at once. What a text means is still decided where one is read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, repeat

import numpy as np

from gpueff.formats.blocks import Floats
from gpueff.formats.rounds import Clock, LogFacts
from gpueff.formats.stamps import Stamp
from gpueff.formats.tables.cells import Cells

# In place of a number whose text has to be read by itself, to be skipped or counted.
UNREAD = math.inf

_LINES_AT_ONCE = 256
# A match for each line: what is before the seconds of its last time, they, and what is after.
_SECONDS = re.compile(r"^(?:(.*\d:\d\d:)([0-5]\d(?:\.\d+)?)(?![\d.,]))?(.*)", re.ASCII | re.M)
_COUNTS = re.compile(r"(?: *[1-9]\d{0,18}(?:\.\d+)?\n)+", re.ASCII)


def batches(
    lines: Iterable[str], facts: LogFacts, characters: int = 500_000
) -> Iterator[list[str]]:
    """A last line without its break comes alone, and only then is `facts.unterminated` true."""
    lines = iter(lines)
    while True:
        batch: list[str] = []
        size = 0
        while size < characters and (more := list(islice(lines, _LINES_AT_ONCE))):
            batch += more
            # Short lines take more memory than their text does.
            size += max(sum(map(len, more)), 40 * len(more))
        if not batch:
            return
        if facts.unterminated and len(batch) > 1:
            facts.unterminated = False
            yield batch[:-1]
            facts.unterminated, batch = True, batch[-1:]
        yield batch


def columns(lines: Sequence[str], delimiter: str, width: int) -> list[list[str]] | None:
    """None if a line has another number of cells, or has quotes."""
    text = f"{delimiter}\n{delimiter}".join(lines)
    if '"' in text:
        return None
    cells, step = text.split(delimiter), width + 1
    if len(cells) != step * len(lines) - 1 or cells[width::step].count("\n") != len(lines) - 1:
        return None
    return [cells[place::step] for place in range(width)]


def floats(texts: Sequence[str], known: Mapping[str, float | None]) -> Floats:
    """NaN for None, and UNREAD where `known` raises ValueError.

    `Cells` count nothing here: an impossible value is UNREAD too.
    """
    if isinstance(known, Cells):
        return _of_cells(texts, known)
    try:
        return np.array(list(map(known.__getitem__, texts)), float)
    except ValueError:
        return np.array([_or_unread(known.__getitem__, text) for text in texts], float)


def _or_unread(read: Callable[[str], float | None], text: str) -> float | None:
    try:
        return read(text)
    except ValueError:
        return UNREAD


def _of_cells(texts: Sequence[str], cells: Cells) -> Floats:
    values = np.fromiter(map(cells.get, texts, repeat(UNREAD)), float, len(texts))
    new = np.flatnonzero(values == UNREAD)
    values[new] = [_or_unread(cells.possible, texts[place]) for place in new.tolist()]
    return values


def seconds(texts: Sequence[str], parse: Callable[[str], Stamp], clock: Clock) -> Floats:
    """By `parse_stamp` or the like. UNREAD for a text that is no time, or on another clock."""

    def one(text: str) -> float:
        try:
            stamp = parse(text)
        except ValueError:
            return UNREAD
        return stamp.seconds if stamp.clock == clock else UNREAD

    distinct = list(dict.fromkeys(texts))
    found = _counted(distinct, one, clock)
    if found is None:
        found = _by_minute(distinct, one)
    if len(distinct) == len(texts):
        return found
    return floats(texts, dict(zip(distinct, found.tolist(), strict=True)))


def _counted(texts: list[str], one: Callable[[str], float], clock: Clock) -> Floats | None:
    """Plain numbers are read as the least and the greatest of them are."""
    if not _COUNTS.fullmatch("\n".join(texts) + "\n"):
        return None
    numbers: Floats = np.array(list(map(float, texts)))
    ends = numbers.argmin(), numbers.argmax()
    for per_second in (1, 1e3, 1e6, 1e9) if clock == "date" else (1,):
        if all(one(texts[end]) == numbers[end] / per_second for end in ends):
            numbers /= per_second
            return numbers
    return None


def _by_minute(texts: list[str], one: Callable[[str], float]) -> Floats:
    @cache
    def minute(before: str, after: str) -> float | None:
        start = one(f"{before}00{after}")
        return start if one(f"{before}01{after}") - start == 1 else None

    parts = _SECONDS.findall("\n".join(texts))
    return np.array(
        [
            start + float(second)
            if second and (start := minute(before, after)) is not None
            else one(text)
            for text, (before, second, after) in zip(texts, parts, strict=False)
        ]
    )
