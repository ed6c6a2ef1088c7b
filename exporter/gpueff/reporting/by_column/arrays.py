"""What a loop over rows does with a variable, for whole columns. Rows are the last axis."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpueff.formats.blocks import Flags, Floats, Places


def latest(flags: Flags) -> Places:
    """For each row, the last true one up to it; -1 before the first."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def carried(values: Floats, flags: Flags, first: Any) -> Floats:
    """Each row takes the values of the last true one, and `first` before there is any."""
    return np.take(_behind(first, values), latest(flags) + 1, axis=-1)


def previous(values: NDArray[Any], first: Any) -> NDArray[Any]:
    """Each row takes the values of the one before."""
    return _behind(first, values)[..., :-1]


def _behind(first: Any, values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([np.array(first, values.dtype)[..., None], values], axis=-1)


def row_of(columns: Iterable[Floats], row: int) -> list[Any]:
    """With None for NaN."""
    numbers = [column.item(row) for column in columns]
    return [number if number == number else None for number in numbers]


def alike(columns: Iterable[NDArray[Any]], size: int) -> list[Places]:
    """The rows that agree in all columns, for each such group. NaN agrees with NaN."""
    labels, count = np.zeros(size, np.int64), 1
    for column in columns:
        if column.dtype != bool:
            kinds, column = np.unique(column, return_inverse=True)
            labels, count = labels * len(kinds) + column, count * len(kinds)
        elif column.any() and not column.all():
            labels, count = labels * 2 + column, count * 2
        if count > 2**32:
            labels, count = np.unique(labels, return_inverse=True)[1], size
    # Short numbers are sorted several times as fast.
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if size else []
