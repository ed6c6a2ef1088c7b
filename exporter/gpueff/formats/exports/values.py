"""An export's values from their text, one at a time or very many at once."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from gpueff.formats.blocks import Floats, Places
from gpueff.formats.bulk import UNREAD, floats
from gpueff.formats.dcgm_series import METRIC_NAMES
from gpueff.formats.exports.headers import ExportHeader
from gpueff.formats.exports.names import signal_column
from gpueff.formats.exports.texts import Texts
from gpueff.formats.rounds import LogFacts
from gpueff.formats.tables.cells import Cells, is_blank_cell, is_grouped

_MOST_VALUES = 10_000
_DECIMAL_COMMA = re.compile(r"\d+,\d+(?:[eE][-+]?\d+)?\s*", re.ASCII)


class _ImpossibleError(ValueError):
    pass


class Values(dict[str, float]):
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

    def __missing__(self, text: str) -> float:
        self._own.impossible_values = 0
        try:
            value = float(text)
        except ValueError:
            value = self._formatted(text)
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


def values_of(texts: Texts, kinds: Places, readers: Sequence[Values], semicolons: bool) -> Floats:
    """Each text by the reader of its kind. UNREAD for each that has to be read by itself."""
    found = texts.numbers(decimal_commas=semicolons)
    if semicolons:
        # There, 1.234 and 1,234 may be over a thousand.
        data, starts, ends, _ = texts
        like_groups = (data[ends - 4] < ord("0")) & (ends - starts < 8) & (found >= 1)
        found[like_groups | (data[ends - 1] <= ord(" "))] = UNREAD
    rest = np.flatnonzero(found == UNREAD)
    for kind in np.unique(kinds[rest]).tolist():
        own = rest[kinds[rest] == kind]
        distinct, places = texts.take(own).distinct()
        quoted = np.array(['"' in text for text in distinct])
        found[own] = np.where(quoted, UNREAD, floats(distinct, readers[kind]))[places]
    return found
