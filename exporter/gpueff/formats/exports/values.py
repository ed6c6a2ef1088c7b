"""An export's values from their text, one at a time or very many at once."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from gpueff.formats.blocks import Floats, Places
from gpueff.formats.bulk import UNREAD
from gpueff.formats.bulk.numbers import EXPONENTS, each_read, plain_numbers
from gpueff.formats.bulk.texts import Texts
from gpueff.formats.dcgm_series import METRIC_NAMES
from gpueff.formats.exports.headers import ExportHeader
from gpueff.formats.exports.names import signal_column
from gpueff.formats.rounds import LogFacts
from gpueff.formats.tables.cells import Cells, is_blank_cell, is_grouped

_MOST_VALUES = 10_000
_DECIMAL_COMMA = re.compile(r"\d+,\d+(?:[eE][-+]?\d+)?\s*", re.ASCII)


class _ImpossibleError(ValueError):
    pass


class MetricValues(dict[str, float]):
    """In the unit of the metric's name, also where Grafana has written 45% or 1.2 GiB."""

    def __init__(self, name: str, header: ExportHeader, facts: LogFacts) -> None:
        super().__init__()
        column = signal_column(name)
        self.wanted = bool(column) or name in METRIC_NAMES
        self._scale = column.scale if column else 1.0
        # Only `counted` tells the log's facts of a value that cannot be.
        self._facts, self._own = facts, LogFacts(facts.name)
        self._cells = Cells(column, False, self._own) if column else None
        self._grouped = (
            Cells(column, True, self._own) if column and header.delimiter == ";" else None
        )
        self._unitless = bool(column and column.unitless)

    def counted(self, text: str) -> float:
        try:
            return self[text]
        except _ImpossibleError:
            self._facts.impossible_values += 1
            return math.nan

    def outside_quotes(self, text: str) -> float:
        """Only the csv module can tell what a cell with quotes in it holds."""
        return UNREAD if '"' in text else self[text]

    def __missing__(self, text: str) -> float:
        self._own.impossible_values = 0
        try:
            value = float(text)
        except ValueError:
            value = self._formatted(text.lstrip(" "))
        if self._grouped is not None and is_grouped(text):
            self._own.impossible_values = 0
            value = (self._grouped[text] or math.nan) / self._scale
        if self._own.impossible_values:
            raise _ImpossibleError
        if len(self) < _MOST_VALUES:
            self[text] = value
        return value

    def _formatted(self, text: str) -> float:
        if _DECIMAL_COMMA.fullmatch(text) and not is_grouped(text):
            return float(text.replace(",", "."))
        if is_blank_cell(text) or self._cells is None:
            return math.nan
        if self._unitless and not text.rstrip().endswith("%"):
            return float(text.replace(",", "."))
        value = self._cells[text]
        return math.nan if value is None else value / self._scale


def values_of(
    texts: Texts, kinds: Places, readers: Sequence[MetricValues], semicolons: bool
) -> Floats:
    """Each text by the reader of its kind. UNREAD for each that has to be read by itself."""
    found = plain_numbers(texts, (".," if semicolons else ".") + EXPONENTS)
    if semicolons:
        # There, 1.234 and 1,234 may be over a thousand.
        mark_before_three = texts.data.take(texts.ends - 4, mode="clip") < ord("0")
        found[mark_before_three & (texts.lengths < 8) & (found >= 1)] = UNREAD
    rest = np.flatnonzero(found == UNREAD)
    for kind in np.unique(kinds[rest]).tolist():
        own = rest[kinds[rest] == kind]
        found[own] = each_read(texts.take(own), readers[kind].outside_quotes)
    return found
