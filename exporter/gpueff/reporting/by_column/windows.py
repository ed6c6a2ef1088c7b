"""What a Window holds after each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpueff.analysis.window import DIGITS, Window
from gpueff.formats.blocks import Flags, Floats, Places, running, with_nones
from gpueff.reporting.by_column.arrays import latest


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

    def means(self, last_seconds: Floats | None = None) -> Floats:
        starts, ends = self._starts, self._ends
        if last_seconds is not None:
            newest = self._elapsed.searchsorted(self._elapsed[ends] - last_seconds - 1e-6)
            starts = np.clip(newest, starts, ends - 1)
        means = np.full((len(self.values), len(ends)), np.nan)
        whole = self._elapsed[ends] - self._elapsed[starts]
        for mean, column in zip(means, self.values, strict=True):
            known = ~np.isnan(column)
            if known.all():
                mean[:] = self.totals(column * self._seconds, starts) / whole
            elif known.any():
                total = self.totals(np.where(known, column, 0.0) * self._seconds, starts)
                measured = self.totals(known * self._seconds, starts)
                np.divide(total, measured, out=mean, where=measured > 0)
        return means.round(DIGITS, out=means)

    def totals(self, column: Floats | Flags, starts: Places | None = None) -> Floats:
        """Of a column that is as long as `values`."""
        totals = running(column)
        return totals[self._ends] - totals[self._starts if starts is None else starts]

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
