"""Scans the lines of a table."""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from gpueff.formats.blocks import Flags, Floats, Places
from gpueff.formats.bulk import UNREAD
from gpueff.formats.bulk.equals import first_equals
from gpueff.formats.bulk.splits import Split, split_at, split_at_blanks
from gpueff.formats.bulk.texts import Texts
from gpueff.formats.bulk.times import seconds_of
from gpueff.formats.rounds import Clock
from gpueff.formats.stamps import parse_stamp
from gpueff.formats.stretches.rows import plain_lines, prefixed_like
from gpueff.formats.stretches.scans import DATE, IDLE, ODD, OWN, Scan
from gpueff.formats.stretches.values import column_values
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

    def scan(self, lines: Texts, last: range, clock: Clock) -> Scan | None:
        layout, bursts = self._reader.layout, self._bursts
        if layout is None:
            return None
        example = lines.string(last.stop) if layout.may_have_prefix else ""
        alike, starts, stamps = prefixed_like(example, lines)
        delimiter = layout.header.delimiter
        split = split_at(delimiter, lines, starts) if delimiter else split_at_blanks(lines, starts)
        fits, timeless = _fitting(split, layout)
        # A row that lacks its time has the other cells one place earlier.
        split = split._replace(first=split.first - timeless)
        rows = np.flatnonzero(alike & fits & plain_lines(lines, without='"'))
        values, fitting = np.full((lines.size, len(layout.fields)), UNREAD), split.take(rows)
        for field, (at, cells) in enumerate(zip(layout.measure_places, layout.cells, strict=True)):
            values[rows, field] = column_values(fitting.column(at), cells)
        is_row = (values != UNREAD).all(axis=1)
        for row in np.flatnonzero(np.isnan(values).all(axis=1)).tolist():
            is_row[row] = not is_empty(lines.string(row))
        rows = np.flatnonzero(is_row)
        dates: dict[int, str] = {}

        def times(places: Places) -> Floats:
            if not is_row[places[0]]:
                texts = Texts.of([dates[own] for own in places.tolist()])
                return seconds_of(texts, parse_stamp, clock)
            if layout.time_place is not None:
                texts = split.take(places).column(layout.time_place)
                return np.where(timeless[places], UNREAD, seconds_of(texts, layout.stamp, clock))
            if stamps:
                return seconds_of(stamps.take(places), layout.stamp, clock)
            return np.full(len(places), np.nan)

        keys = [split.take(rows).column(at).firsts() for at in layout.identity_places]
        kinds = np.full(lines.size, ODD)
        kinds[rows] = _ROW + 2 * first_equals([*keys, timeless[rows]], len(rows))
        if bursts and len(rows):
            own = times(rows)
            timed = own < UNREAD
            kinds[rows[~timed]] = ODD
            # A row after a pause is of another kind.
            kinds[rows[timed]] += np.abs(np.diff(own[timed], prepend=0)) > bursts.pause
        others = np.flatnonzero(~is_row)
        judge = cache(partial(self._other, layout))
        for other, line in zip(others.tolist(), lines.take(others).strings(), strict=True):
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
        # A line may end in a delimiter.
        last = split.cells.take(split.first + split.counts - 1)
        fits |= (extra == 1) & (last.lengths == 0)
    return fits, timeless
