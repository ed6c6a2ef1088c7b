"""Scans the lines of a table."""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from gpueff.formats import bulk
from gpueff.formats.blocks import Flags, Floats, Places
from gpueff.formats.rounds import Clock
from gpueff.formats.stamps import parse_stamp
from gpueff.formats.stretches.scans import DATE, IDLE, ODD, OWN, Scan
from gpueff.formats.stretches.text import Split, Text, codes_of
from gpueff.formats.tables.layout import Layout
from gpueff.formats.tables.rows import RowReader, is_empty, split_prefix
from gpueff.formats.tables.unnamed import Bursts

_HEADER, _ROW = OWN, OWN + 1


class TableScanner:
    characters = 700_000

    def __init__(self, reader: RowReader, bursts: Bursts | None) -> None:
        self._reader, self._bursts = reader, bursts

    def state(self) -> object:
        return self._reader.layout

    def scan(self, lines: Text, last: range, clock: Clock) -> Scan | None:
        layout, bursts = self._reader.layout, self._bursts
        if layout is None:
            return None
        alike, starts, stamps = lines.prefixed_like(
            lines[last.stop] if layout.may_have_prefix else ""
        )
        split = lines.split(layout.header.delimiter, starts)
        fits, timeless = _fitting(split, layout)
        rows = np.flatnonzero(alike & fits & lines.without('"'))
        # By line, where the first cell is or would be.
        first = split.first - timeless
        values = np.full((len(lines), len(layout.fields)), bulk.UNREAD)
        for field, (at, cells) in enumerate(zip(layout.measure_places, layout.cells, strict=True)):
            values[rows, field] = split.cells.at(first[rows] + at).floats(cells)
        is_row = (values != bulk.UNREAD).all(axis=1)
        for row in np.flatnonzero(np.isnan(values).all(axis=1)).tolist():
            is_row[row] = not is_empty(lines[row])
        rows = np.flatnonzero(is_row)
        dates: dict[int, str] = {}

        def times(places: Places) -> Floats:
            if not is_row[places[0]]:
                return bulk.seconds([dates[own] for own in places.tolist()], parse_stamp, clock)
            if layout.time_place is not None:
                found = split.cells.at(first[places] + layout.time_place)
                return np.where(timeless[places], bulk.UNREAD, found.seconds(layout.stamp, clock))
            if stamps:
                return stamps.at(places).seconds(layout.stamp, clock)
            return np.full(len(places), np.nan)

        keys = [split.cells.at(first[rows] + at).codes() for at in layout.identity_places]
        kinds = np.full(len(lines), ODD)
        kinds[rows] = _ROW + 2 * codes_of([*keys, timeless[rows]], len(rows))
        if bursts and len(rows):
            own = times(rows)
            timed = own < bulk.UNREAD
            kinds[rows[~timed]] = ODD
            # A row after a pause is of another kind.
            kinds[rows[timed]] += np.abs(np.diff(own[timed], prepend=0)) > bursts.pause
        others = np.flatnonzero(~is_row)
        judge = cache(partial(self._other, layout))
        for other, line in zip(others.tolist(), lines.at(others), strict=True):
            kinds[other], dates[other] = judge(line)
        return Scan(kinds, is_row, values, times, lag=bursts.count - 1 if bursts else 0)

    def _other(self, layout: Layout, line: str) -> tuple[int, str]:
        stamp, bare = split_prefix(line)
        if is_empty(bare):
            return (DATE, stamp) if stamp else (IDLE, "")
        if not self._reader.repeats_header(bare):
            return ODD, ""
        # Without names, GPUs are counted from the header.
        return IDLE if layout.names_gpus else _HEADER, ""


def _fitting(split: Split, layout: Layout) -> tuple[Flags, Flags]:
    """The lines with a cell for each column, and those of them that lack only the first, a time."""
    extra = split.counts - len(layout.header.columns)
    timeless = (extra == -1) & layout.may_lack_time
    fits = (extra == 0) | timeless
    if layout.header.delimiter:
        last = split.cells.at(split.first + split.counts - 1)
        fits |= (extra == 1) & (last.starts == last.ends)
    return fits, timeless
