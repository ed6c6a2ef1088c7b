"""Scans the lines of nvidia-smi's screens."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from gpueff.formats.blocks import Floats, Places
from gpueff.formats.bulk.texts import Texts
from gpueff.formats.bulk.times import seconds_of
from gpueff.formats.rounds import Clock
from gpueff.formats.screens import NAME_LINE, TORN_LINE, VALUES_LINE, ScreenReader, is_framed
from gpueff.formats.stamps import parse_stamp
from gpueff.formats.stretches.rows import plain_lines
from gpueff.formats.stretches.scans import DATE, IDLE, ODD, OWN, Scan
from gpueff.formats.stretches.values import column_values

_VALUES, _NAME = OWN, OWN + 1
_MOST_SHAPES = 5000
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class ScreenScanner:
    characters = 2_000_000

    def __init__(self, reader: ScreenReader) -> None:
        self._cells = reader.cells

    def state(self) -> object:
        return None

    def scan(self, lines: Texts, last: range, clock: Clock) -> Scan | None:
        new, sources = _new_lines(lines, last)
        own = lines.take(new)
        # A line's shape is the line with zeros for its digits.
        shapes, places = own._replace(source=own.source.translate(_ZEROS)).distinct()
        found = np.array([_of_shape(shape) for shape in shapes])[places]
        kinds = np.where(plain_lines(lines)[new], found[:, 0], ODD)
        names = np.flatnonzero(kinds == _NAME)
        kinds[names] += own.take(names).firsts()
        rows = np.flatnonzero(kinds == _VALUES)
        edges = found[rows, 1:] + own.starts[rows, None]
        values = np.zeros((own.size, len(self._cells)))
        for field, cells in enumerate(self._cells):
            texts = lines.between(edges[:, 2 * field], edges[:, 2 * field + 1])
            values[rows, field] = column_values(texts, cells)
        kinds = kinds[sources]

        def times(places: Places) -> Floats:
            if kinds[places[0]] != DATE:
                return np.full(len(places), np.nan)
            return seconds_of(lines.take(places), parse_stamp, clock)

        return Scan(kinds, kinds == _VALUES, values.take(sources, axis=0), times)


def _new_lines(lines: Texts, screen: range) -> tuple[Places, Places]:
    """Those that differ from the screen before, and for each line which of them it equals."""
    height, starts, data = len(screen), lines.starts, lines.data
    size = starts[screen.stop] - starts[screen.start]
    differs = np.ones(len(data), bool)
    np.not_equal(data[size:], data[:-size], out=differs[size:])
    new = np.logical_or.reduceat(differs, starts)
    new[:height] = True
    new[height:] |= starts[height:] - starts[:-height] != size
    # By screen and line: a new line's rank from 1 on, which the same line of later screens keeps.
    ranks = np.pad(new.cumsum() * new, (0, -lines.size % height)).reshape(-1, height)
    return np.flatnonzero(new), np.maximum.accumulate(ranks).ravel()[: lines.size] - 1


@lru_cache(maxsize=_MOST_SHAPES)
def _of_shape(shape: str) -> tuple[int, ...]:
    """A line's kind, and where its values start and end. Neither depends on which digits it has."""
    groups = range(1, VALUES_LINE.groups + 1)
    if values := VALUES_LINE.search(shape):
        return _VALUES, *(max(0, edge) for group in groups for edge in values.span(group))
    if not is_framed(shape):
        kind = DATE if shape.strip() else IDLE
    elif NAME_LINE.search(shape):
        kind = _NAME
    else:
        kind = ODD if TORN_LINE.search(shape) else IDLE
    return kind, *(0, 0) * len(groups)
