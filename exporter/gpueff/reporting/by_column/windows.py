"""What a Window holds after each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpueff.analysis.window import DIGITS, Window
from gpueff.formats.blocks import Flags, Floats, Places, running, with_nones
from gpueff.reporting.by_column.arrays import latest, varies


class WindowColumns:
    def __init__(self, window: Window, seconds: Floats, values: Floats, cleared: Flags) -> None:
        """`window` is as it was before the first row. `cleared`: just before that row."""
        self._window, kept = window, np.array(window.rows(), float).reshape(-1, len(values))
        # With the rows that the window had.
        self.values = np.concatenate([kept.T, values], axis=1)
        self._seconds = np.concatenate([window.row_seconds(), seconds])
        self._elapsed = running(self._seconds)
        self._ends = np.arange(len(kept), len(self._seconds)) + 1
        full = self._elapsed[self._ends] - window.full_seconds
        since = latest(cleared)
        self._starts: Places = np.clip(
            self._elapsed.searchsorted(full, "right") - 1,
            np.where(since < 0, 0, since + len(kept)),
            self._ends - 1,
        )

    @property
    def seconds(self) -> Floats:
        return self._elapsed[self._ends] - self._elapsed[self._starts]

    def means(self) -> Floats:
        return self._means(self._starts, self._ends)

    def means_and_newest(self, rows: Places, last_seconds: Floats) -> tuple[Floats, Floats]:
        """With the means, after each of those rows, of only so many seconds."""
        ends = self._ends[rows]
        newest = self._elapsed.searchsorted(self._elapsed[ends] - last_seconds - 1e-6)
        starts = np.clip(newest, self._starts[rows], ends - 1)
        both = self._means(np.append(self._starts, starts), np.append(self._ends, ends))
        return both[:, : len(self._ends)], both[:, len(self._ends) :]

    def _means(self, starts: Places, ends: Places) -> Floats:
        means = np.empty((len(self.values), len(ends)))
        whole = self._elapsed[ends] - self._elapsed[starts]
        for mean, column in zip(means, self.values, strict=True):
            unknown = np.isnan(column)
            if (count := np.count_nonzero(unknown)) == len(column) or not varies(column):
                mean[:] = column[0].round(DIGITS)
                continue
            products, seconds = column * self._seconds, whole
            if count:
                products[unknown] = 0.0
                seconds = _between(~unknown * self._seconds, starts, ends)
            with np.errstate(invalid="ignore"):
                (_between(products, starts, ends) / seconds).round(DIGITS, out=mean)
        return means

    def mean_of(self, column: Floats) -> Callable[[int, int | None], float]:
        """For one row at a time, had the window last been cleared before another. 0 for none."""
        kept, known = len(column) - len(self._ends), ~np.isnan(column)
        weighted = np.where(known, column, 0.0) * self._seconds, known * self._seconds
        (products, seconds), starts = (running(own).tolist() for own in weighted), self._starts

        def mean(row: int, cleared: int | None) -> float:
            start, end = (
                max(starts.item(row), 0 if cleared is None else kept + cleared),
                kept + row + 1,
            )
            length = seconds[end] - seconds[start]
            return round((products[end] - products[start]) / length, DIGITS) if length else 0.0

        return mean

    def totals(self, column: Floats | Flags) -> Floats:
        """Of a column that is as long as `values`."""
        return _between(column, self._starts, self._ends)

    def lowest(self, column: Floats) -> Floats:
        """Likewise."""
        edges = np.stack([self._starts, self._ends], axis=1).ravel()
        return np.minimum.reduceat(np.append(column, 0.0), edges)[::2]

    def move_on(self, as_row: Callable[[list[Any]], Sequence[Any]] = tuple) -> None:
        """Leaves the window as it is after the last row."""
        self._window.clear()
        last = slice(self._starts[-1], None)
        rows = with_nones(self.values[:, last].T)
        for seconds, row in zip(self._seconds[last].tolist(), rows, strict=True):
            self._window.add(seconds, as_row(row))


def _between(column: Floats | Flags, starts: Places, ends: Places) -> Floats:
    totals = running(column)
    return totals.take(ends) - totals.take(starts)
