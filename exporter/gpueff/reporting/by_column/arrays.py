"""What a loop over rows does with a variable, for whole columns. Rows are the last axis."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpueff.formats.blocks import Flags, Floats, Places


def latest(flags: Flags) -> Places:
    """For each row, the last true one up to it; -1 before the first."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def carried(values: Floats, flags: Flags, first: Any) -> Floats:
    """The other rows take the values of the last true one, or `first`. Writes into `values`."""
    rows = np.flatnonzero(~flags)
    sources = latest(flags)[rows]
    values[..., rows] = values[..., sources]
    values[..., rows[sources < 0]] = np.array(first, float)[..., None]
    return values


def previous(values: NDArray[Any], first: Any) -> NDArray[Any]:
    """Each row takes the values of the one before."""
    return np.concatenate([np.array([first], values.dtype), values[:-1]])


def row_of(columns: Iterable[Floats], row: int) -> list[Any]:
    """With None for NaN."""
    numbers = [column.item(row) for column in columns]
    return [number if number == number else None for number in numbers]


def varies(column: NDArray[Any]) -> bool:
    """NaN differs from itself."""
    return bool(column[0] != column[-1] or np.count_nonzero(column != column[0]))


def alike(columns: Iterable[NDArray[Any]], size: int) -> list[Places]:
    """For each group, the rows that agree in all columns: flags, or small counts and NaN."""
    labels, count = np.zeros(size, np.int64), 1
    for column in filter(varies, columns):
        kinds = 2
        if column.dtype != bool:
            column = np.fmax(column + 1, 0).astype(np.int64)
            kinds = int(column.max()) + 1
        labels *= kinds
        labels += column
        if (count := count * kinds) > 2**32:
            labels, count = np.unique(labels, return_inverse=True)[1], size
    # Short numbers are sorted several times as fast.
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
    edges = [0, *(np.flatnonzero(np.diff(labels[order])) + 1).tolist(), size]
    return [order[start:end] for start, end in pairwise(edges)]
