"""A cell's text as a number in base units."""

from __future__ import annotations

import re

from gpueff.formats.dcgm_fields import Field, is_blank
from gpueff.formats.dcgm_readings import checked
from gpueff.formats.rounds import LogFacts
from gpueff.formats.tables.columns import Column
from gpueff.model import MEBIBYTE

_MOST_REMEMBERED = 20_000
_BLANK = re.compile(
    r"|[-–—]+|\[.*\]|<<<.*>>>|#?n/?a|nan|null|none|err!?|not supported|unknown error", re.IGNORECASE
)
_NUMBER = re.compile(r"([-+]?[\d.,' ]*\d(?:[eE][-+]?\d+)?)\.? ?(\D*)", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?", re.ASCII)
_FLAGS = {"active": 1, "not active": 0, "yes": 1, "no": 0, "true": 1, "false": 0, "1": 1, "0": 0}
# By the end of a field's name: the units that may follow a number, with their size.
_UNITS: dict[str, dict[str, float]] = {
    "_bytes": {"mib": MEBIBYTE, "mb": MEBIBYTE, "gib": 1024 * MEBIBYTE},
    "_watts": {"w": 1},
    "_hertz": {"mhz": 1e6},
    "_celsius": {"c": 1, "°c": 1},
    "utilization": {"%": 0.01},
    "_active": {"%": 0.01},
    "_occupancy": {"%": 0.01},
}


def is_blank_cell(text: str) -> bool:
    return bool(_BLANK.fullmatch(text.strip()))


class Cells(dict[str, float | None]):
    """One column's values by their text. Logs repeat themselves, so most cells cost one look-up.

    Text that is neither a value nor a blank raises ValueError.
    """

    def __init__(self, column: Column, decimal_commas: bool, facts: LogFacts) -> None:
        super().__init__()
        self._column, self._facts = column, facts
        self._units = next((u for end, u in _UNITS.items() if column.kind.endswith(end)), {})
        self._field = Field(0, column.kind, signal=column.kind)
        # Amounts that are printed whole and run into thousands, which a spreadsheet may group.
        large = column.kind.endswith(("_bytes", "_hertz", "_per_second"))
        self._group_marks = "' " + ((".," if decimal_commas else ",") if large else "")
        self._greatest, self._fractions = 0.0, False

    @property
    def may_be_shares(self) -> bool:
        """Percent by its heading, yet all its numbers lie from 0 to 1, some of them between."""
        return self._column.kind == "utilization" and self._fractions and self._greatest <= 1

    def __missing__(self, cell: str) -> float | None:
        text = cell.replace("\u202f", " ").strip()
        value = None
        if not _BLANK.fullmatch(text):
            number, scale = self._number(text)
            if not is_blank(number):
                self._greatest = max(self._greatest, number)
                self._fractions |= 0 < number < 1 and not text.endswith("%")
                value = checked(self._field, number * scale or self._column.least)
                if value is None:
                    self._facts.impossible_values += 1
                    return None
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if len(cell) < 64:
            self[cell] = value
        return value

    def _number(self, text: str) -> tuple[float, float]:
        column = self._column
        if column.flag and text.lower() in _FLAGS:
            return _FLAGS[text.lower()], column.scale
        if column.kind == "clock_reasons" and re.fullmatch(r"0x[0-9a-fA-F]{1,16}", text):
            return int(text, 16), 1
        found = _NUMBER.fullmatch(text)
        unit = found[2].lower() if found else ""
        if found and not column.flag and (not unit or unit in self._units):
            digits = found[1]
            grouped = _GROUPED.fullmatch(digits)
            if grouped and (grouped[1] in self._group_marks or grouped[2]):
                digits = digits.replace(grouped[1], "")
            try:
                return float(digits.replace(",", ".")), self._units.get(unit, column.scale)
            except ValueError:
                pass
        raise ValueError(f"{text[:30]!r} is not a value of its column")
