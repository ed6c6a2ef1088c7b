"""One value for each group of a block's rows, from one for each row."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpueff.formats.blocks import Floats, Places


class RowGroups:
    def __init__(self, groups: Sequence[range | Places], seconds: Floats) -> None:
        """Each row is in one group. Ranges, where there is nothing else, are in order."""
        sizes = np.array([len(rows) for rows in groups])
        self._order: slice | Places = slice(None)
        if not all(isinstance(rows, range) for rows in groups):
            self._order = np.concatenate(groups)
        self._starts, self._weights = np.cumsum(sizes) - sizes, seconds[self._order]
        self.last_rows = np.array([rows[-1] for rows in groups])
        self.seconds: Floats = np.add.reduceat(self._weights, self._starts)

    def highest(self, values: Floats) -> Floats:
        return np.fmax.reduceat(values[self._order], self._starts)

    def mean(self, values: Floats) -> Floats:
        """Over the rows that have a value."""
        unknown = np.isnan(values)
        if unknown.all():
            return values.take(self.last_rows, axis=0)
        values = values[self._order]
        weights = self._weights.reshape(-1, *[1] * (values.ndim - 1))
        products = values * weights
        if unknown.any():
            unknown = unknown[self._order]
            products[unknown], weights = 0.0, weights * ~unknown
        with np.errstate(invalid="ignore"):
            means = np.add.reduceat(products, self._starts) / np.add.reduceat(weights, self._starts)
        # Rounding must not carry a steady value over a threshold.
        ends = (each.reduceat(values, self._starts) for each in (np.fmin, np.fmax))
        return np.asarray(np.clip(means, *ends))
