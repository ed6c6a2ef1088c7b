"""Runs a rule that is written for one row on many, so that no rule is written twice.

The rule gets a `Many` for each number, and computes with whole columns. Where it compares and the
rows disagree, it goes on with the greater part, and the others get a run of their own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpueff.formats.blocks import Flags, Floats, Places, with_nones
from gpueff.reporting.by_column.arrays import alike, row_of, varies

# From one number or None for each column, to the same.
Rule = Callable[[Sequence[Any]], Sequence[Any]]

# For fewer, one run for each is faster.
_FEWEST_ROWS = 24


def for_each_row(
    rule: Rule, columns: Sequence[Floats], width: int, where: Flags | None = None
) -> Floats:
    """`width` columns of results, NaN outside `where`. Here as there, NaN stands for None."""
    size = len(columns[0])
    results = np.full((width, size), np.nan)
    chosen = np.ones(size, bool) if where is None else where
    steady = [not varies(column) for column in columns]
    unknown = (np.isnan(column) for column, same in zip(columns, steady, strict=True) if not same)
    few: list[Places] = []
    for group in alike([chosen, *unknown], size):
        firsts = row_of(columns, group[0])
        waiting = [group] if chosen[group[0]] else []
        while waiting:
            if len(rows := waiting.pop()) < _FEWEST_ROWS:
                few.append(rows)
                continue
            run = _Run(rows, waiting)
            numbers = [
                first if same or first is None else _Given(column, run)
                for column, first, same in zip(columns, firsts, steady, strict=True)
            ]
            # Rows that have left the run may divide by zero.
            with np.errstate(all="ignore"):
                run.write(rule(numbers), results)
    if few:
        rows = np.concatenate(few)
        table = with_nones(np.stack([column[rows] for column in columns], axis=1))
        results[:, rows] = np.array([rule(row) for row in table], float).T
    return results


class _Run:
    """Some rows, and those of them that have taken the same way through a rule so far."""

    def __init__(self, rows: Places, waiting: list[Places]) -> None:
        self.rows, self._waiting, self._count = rows, waiting, len(rows)
        self._remaining = np.ones(len(rows), bool)

    def write(self, found: Sequence[Any], results: Floats) -> None:
        places = np.flatnonzero(self._remaining)
        rows = self.rows[places]
        for column, result in zip(results, found, strict=True):
            if isinstance(result, _Given):
                column[rows] = result.column[rows]
            elif result is not None:
                column[rows] = result.values[places] if isinstance(result, Many) else result

    def decide(self, holds: Flags) -> bool:
        holds &= self._remaining
        count = int(np.count_nonzero(holds))
        if count in (0, self._count):
            return count > 0
        fails = holds ^ self._remaining
        answer = 2 * count >= self._count
        self._waiting.append(self.rows[fails if answer else holds])
        self._remaining, self._count = (holds, count) if answer else (fails, self._count - count)
        return answer

    def one_of(self, values: Floats) -> float:
        while True:
            value = float(values[self._remaining.argmax()])
            if self.decide(values == value):
                return value


def _computes(operation: Callable[[Any, Any], Any]) -> Callable[[Many, Any], Many]:
    def method(own: Many, other: Any) -> Many:
        return Many(
            operation(own.values, other.values if isinstance(other, Many) else other), own.run
        )

    return method


def _compares(operation: Callable[[Any, Any], Any]) -> Callable[[Many, Any], Any]:
    def method(own: Many, other: Any) -> Any:
        if other is None:
            return NotImplemented
        return own.run.decide(
            operation(own.values, other.values if isinstance(other, Many) else other)
        )

    return method


class Many:
    """A number that differs from row to row. What it cannot do raises TypeError."""

    def __init__(self, values: Floats, run: _Run) -> None:
        self.values, self.run = values, run

    __add__ = __radd__ = _computes(operator.add)
    __mul__ = __rmul__ = _computes(operator.mul)
    __sub__, __rsub__ = _computes(operator.sub), _computes(lambda own, other: other - own)
    __truediv__ = _computes(operator.truediv)
    __rtruediv__ = _computes(lambda own, other: other / own)
    __round__ = _computes(np.round)
    __lt__, __le__ = _compares(operator.lt), _compares(operator.le)
    __gt__, __ge__ = _compares(operator.gt), _compares(operator.ge)
    __eq__, __ne__ = _compares(operator.eq), _compares(operator.ne)

    def __bool__(self) -> bool:
        return self.run.decide(self.values != 0)

    def __int__(self) -> int:
        return int(self.run.one_of(self.values))

    def __hash__(self) -> int:
        return hash(self.run.one_of(self.values))

    def __format__(self, spec: str) -> str:
        """A rule's sentences are of no use here: they are made again, for the rows that show."""
        return "many"


class _Given(Many):
    """Picks out its rows only when the rule turns to it."""

    def __init__(self, column: Floats, run: _Run) -> None:
        self.column, self.run = column, run

    def __getattr__(self, name: str) -> Floats:
        if name != "values":
            raise AttributeError(name)
        self.values = self.column[self.run.rows]
        return self.values
