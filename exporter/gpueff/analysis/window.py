"""Time-weighted means over the last few seconds."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from operator import mul
from typing import Any

# Ten times 0.8 is a hair under 8. Rounding a mean keeps a steady value on its side of a threshold.
DIGITS = 9


class Window:
    """Rows of values, any of which may be None. A mean covers the time in which it was measured."""

    __slots__ = ("_rows", "full_seconds", "seconds")

    def __init__(self, span: float) -> None:
        # The slack keeps ten ticks of about a second from flickering between ten and eleven.
        self.full_seconds = span * 0.98
        self._rows: deque[tuple[float, Sequence[float | None]]] = deque()
        self.seconds = 0.0

    def add(self, seconds: float, values: Sequence[float | None]) -> None:
        rows = self._rows
        rows.append((seconds, values))
        self.seconds += seconds
        while len(rows) > 1 and self.seconds - rows[0][0] >= self.full_seconds:
            self.seconds -= rows.popleft()[0]

    def clear(self) -> None:
        self._rows.clear()
        self.seconds = 0.0

    def rows(self) -> list[Any]:
        return [values for _, values in self._rows]

    def row_seconds(self) -> list[float]:
        return [seconds for seconds, _ in self._rows]

    def means(self, last_seconds: float | None = None) -> list[float | None]:
        """One mean per column of a window that is not empty, or of its newest rows."""
        kept = self._rows
        if last_seconds is not None:
            kept, seconds = kept.copy(), self.seconds
            while len(kept) > 1 and seconds > last_seconds + 1e-6:
                seconds -= kept.popleft()[0]
        if len(kept) == 1:
            return [None if value is None else round(value, DIGITS) for value in kept[0][1]]
        weights, rows = zip(*kept, strict=True)
        total = sum(weights)
        means: list[float | None] = []
        for column in zip(*rows, strict=True):
            if column[0] is None:
                means.append(_mean_of_known(column, weights))
                continue
            # Gaps are rare, and looking for them would cost as much as the sum.
            try:
                means.append(round(sum(map(mul, column, weights)) / total, DIGITS))
            except TypeError:
                means.append(_mean_of_known(column, weights))
        return means


def _mean_of_known(column: Sequence[float | None], weights: Sequence[float]) -> float | None:
    if column.count(None) == len(column):
        return None
    known = [(v, w) for v, w in zip(column, weights, strict=True) if v is not None]
    return round(sum(v * w for v, w in known) / sum(w for _, w in known), DIGITS)
