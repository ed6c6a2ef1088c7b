"""An export's values from their text, one at a time or very many at once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gpueff.formats.blocks import Floats, Places
from gpueff.formats.bulk import UNREAD
from gpueff.formats.dcgm_series import METRIC_NAMES
from gpueff.formats.exports.headers import ExportHeader
from gpueff.formats.exports.names import signal_column
from gpueff.formats.exports.texts import Texts
from gpueff.formats.rounds import LogFacts
from gpueff.formats.tables.cells import Cells, is_blank_cell, is_grouped

_MOST_VALUES = 2000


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
        self._grouped = Cells(column, True, self._own) if column and _may_group(header) else None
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
        if is_blank_cell(text) or self._cells is None:
            return math.nan
        if self._unitless and not text.rstrip().endswith("%"):
            return float(text.replace(",", "."))
        value = self._cells[text]
        return math.nan if value is None else value / self._scale


def values_of(
    texts: Texts, series: Places, readers: Sequence[Values], header: ExportHeader
) -> Floats:
    """Each text by its series' reader. UNREAD for each that has to be read by itself."""
    found = np.full(len(series), UNREAD) if _may_group(header) else texts.numbers()
    if (rest := found == UNREAD).any():
        distinct, places = texts.take(rest).distinct()
        pairs, places = np.unique(series[rest] * len(distinct) + places, return_inverse=True)
        values = [UNREAD] * len(pairs)
        for place, pair in enumerate(pairs.tolist()):
            own, text = readers[pair // len(distinct)], distinct[pair % len(distinct)]
            if '"' not in text:
                with suppress(ValueError):
                    values[place] = own[text]
        found[rest] = np.array(values)[places]
    return found


def _may_group(header: ExportHeader) -> bool:
    """Between semicolons, 1.234 is over a thousand."""
    return header.delimiter == ";"
