"""Scans the lines of nvidia-smi's screens."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from gpueff.formats import bulk
from gpueff.formats.blocks import Floats, Places
from gpueff.formats.rounds import Clock
from gpueff.formats.screens import NAME_LINE, TORN_LINE, VALUES_LINE, ScreenReader, is_framed
from gpueff.formats.stamps import parse_stamp
from gpueff.formats.stretches.scans import DATE, IDLE, ODD, OWN, Scan
from gpueff.formats.stretches.text import Spans, Text

_VALUES, _NAME = OWN, OWN + 1
_MOST_SHAPES = 5000
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class ScreenScanner:
    characters = 2_000_000

    def __init__(self, reader: ScreenReader) -> None:
        self._cells = reader.cells

    def state(self) -> object:
        return None

    def scan(self, lines: Text, last: range, clock: Clock) -> Scan | None:
        new, sources = _new_lines(lines, last)
        own = lines.at(new)
        shapes = "\n".join(own).encode("ascii", "replace").translate(_ZEROS).split(b"\n")
        codes = {shape: code for code, shape in enumerate(set(shapes))}
        table = np.array([_of_shape(shape) for shape in codes])
        found = table[np.fromiter(map(codes.__getitem__, shapes), np.intp, len(shapes))]
        kinds = np.where(lines.plain[new], found[:, 0], ODD)
        names: dict[str, int] = {}
        for place in np.flatnonzero(kinds == _NAME).tolist():
            kinds[place] += names.setdefault(own[place], len(names))
        rows = np.flatnonzero(kinds == _VALUES)
        edges = found[rows, 1:] + lines.starts[new[rows], None]
        values = np.zeros((len(own), len(self._cells)))
        for field, cells in enumerate(self._cells):
            spans = Spans(lines, edges[:, 2 * field], edges[:, 2 * field + 1])
            values[rows, field] = spans.floats(cells)
        kinds = kinds[sources]

        def times(places: Places) -> Floats:
            if kinds[places[0]] != DATE:
                return np.full(len(places), np.nan)
            return bulk.seconds(lines.at(places), parse_stamp, clock)

        return Scan(kinds, kinds == _VALUES, values.take(sources, axis=0), times)


def _new_lines(lines: Text, screen: range) -> tuple[Places, Places]:
    """Those that differ from the screen before, and for each line which of them it equals."""
    height, starts = len(screen), lines.starts
    size = starts[screen.stop] - starts[screen.start]
    new = np.zeros(-(-len(lines) // height) * height, bool)
    new[: len(lines)] = ~lines.plain
    new[:height] = True
    new[height : len(lines)] |= (starts[height:] - starts[:-height] != size) | ~lines.plain[
        :-height
    ]
    differs = np.ones(len(lines.bytes), bool)
    np.not_equal(lines.bytes[size:], lines.bytes[:-size], out=differs[size:])
    new[: len(lines)] |= np.logical_or.reduceat(differs, starts)
    sources = np.maximum.accumulate((new.cumsum() * new).reshape(-1, height))
    return np.flatnonzero(new), sources.ravel()[: len(lines)] - 1


@lru_cache(maxsize=_MOST_SHAPES)
def _of_shape(shape: bytes) -> tuple[int, ...]:
    """A line's kind, and where its values start and end. Neither depends on which digits it has."""
    line, groups = shape.decode(), range(1, VALUES_LINE.groups + 1)
    if values := VALUES_LINE.search(line):
        return _VALUES, *(max(0, edge) for group in groups for edge in values.span(group))
    if not is_framed(line):
        kind = DATE if line.strip() else IDLE
    elif NAME_LINE.search(line):
        kind = _NAME
    else:
        kind = ODD if TORN_LINE.search(line) else IDLE
    return kind, *(0, 0) * len(groups)
