"""Scans the lines of pmon."""

from __future__ import annotations

import numpy as np

from gpueff.formats.blocks import Floats, Places
from gpueff.formats.bulk import UNREAD
from gpueff.formats.bulk.equals import first_equals
from gpueff.formats.bulk.splits import split_at_blanks
from gpueff.formats.bulk.texts import Texts
from gpueff.formats.bulk.times import seconds_of
from gpueff.formats.pmon import READ, PmonReader, has_fraction
from gpueff.formats.rounds import Clock
from gpueff.formats.stamps import parse_stamp
from gpueff.formats.stretches.rows import plain_lines, prefixed_like
from gpueff.formats.stretches.scans import DATE, IDLE, ODD, OWN, Scan
from gpueff.formats.stretches.values import column_values
from gpueff.formats.tables.layout import time_prefix

_MEMORY = READ.index("fb")


class PmonScanner:
    characters = 500_000

    def __init__(self, reader: PmonReader) -> None:
        self._reader = reader

    def state(self) -> object:
        return self._reader.names

    def scan(self, lines: Texts, last: range, clock: Clock) -> Scan | None:
        reader = self._reader
        sample = map(lines.string, last)
        example = next((line for line in sample if _words(line)[0].isdecimal()), "")
        alike, starts, stamps = prefixed_like(example, lines)
        split = split_at_blanks(lines, starts)
        is_row = alike & plain_lines(lines, without=",;") & (split.counts >= len(reader.names))
        rows = np.flatnonzero(is_row)
        values = np.full((lines.size, len(READ)), np.nan)
        for field, (at, cells) in enumerate(zip(reader.places, reader.cells, strict=True)):
            if at >= 0:
                values[rows, field] = column_values(split.take(rows).column(at), cells)
        is_row &= (values != UNREAD).all(axis=1)
        rows = np.flatnonzero(is_row)
        # The GPU, the process and its type.
        keys = [split.take(rows).column(at).firsts() for at in range(3)]
        times = np.full(lines.size, np.nan)
        if stamps:
            own_times = times[rows] = seconds_of(stamps.take(rows), parse_stamp, clock)
            if not has_fraction(time_prefix(example)[1]):
                # A new time between two rows of one GPU ends a sample.
                keys.append((own_times != np.roll(own_times, 1)) & (keys[0] == np.roll(keys[0], 1)))
        kinds = np.full(lines.size, ODD)
        kinds[rows] = OWN + first_equals(keys, len(rows))
        dates: dict[int, str] = {}
        for other in np.flatnonzero(~is_row).tolist():
            line = lines.string(other)
            prefix, stamp = time_prefix(line)
            rest = line[len(prefix) :]
            if stamp:
                dates[other] = stamp
            if not rest.strip():
                kinds[other] = DATE if stamp else IDLE
            elif reader.repeats_header(rest):
                kinds[other] = IDLE
        times[list(dates)] = seconds_of(Texts.of(list(dates.values())), parse_stamp, clock)
        kinds[times == UNREAD] = ODD

        def by_device(places: Places, own: Floats) -> Floats:
            return self._sums([_words(lines.string(row)) for row in places.tolist()], own)

        return Scan(kinds, is_row, values, times.take, by_device)

    def _sums(self, rows: list[list[str]], values: Floats) -> Floats:
        """As the reader adds up the processes of a GPU."""
        sums: dict[str, Floats] = {}
        for (gpu, _, kind, *_), own in zip(rows, values.swapaxes(0, 1), strict=True):
            if "C" not in kind:
                own[:, _MEMORY] = np.nan
            before = sums.get(gpu[:3], own * np.nan)
            total = np.where(np.isnan(own), before, np.nan_to_num(before) + own)
            total[:, :_MEMORY] = np.minimum(total[:, :_MEMORY], 1.0)
            sums[gpu[:3]] = total
        first_pids = {gpu[:3]: pid for gpu, pid, *_ in reversed(rows)}
        for gpu, total in sums.items():
            kernels = total[:, 0]
            if gpu not in self._reader.measurable:
                kernels[~np.isnan(kernels)] = UNREAD
            if gpu in self._reader.measurable or not first_pids[gpu].strip("-0"):
                kernels[np.isnan(kernels)] = 0.0
        return np.stack(list(sums.values()), axis=1)


def _words(line: str) -> list[str]:
    return line[len(time_prefix(line)[0]) :].split() or [""]
