"""A cell's text as a number in base units."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpueff.formats.dcgm_fields import Field, is_blank
from gpueff.formats.dcgm_readings import checked
from gpueff.formats.rounds import LogFacts
from gpueff.formats.tables.columns import Column
from gpueff.formats.tables.units import PERCENT, units_of
from gpueff.signals import DECLARED, SHARE

_MOST_REMEMBERED = 5000
# DCGM's blanks for 32-bit numbers lie among the values that a rate in bytes can have.
BLANK_RATES = frozenset(range(0x7FFFFFF0, 0x7FFFFFF4))
_BLANK = re.compile(
    r"|[-–—]+|\[.*\]|<<<.*>>>|#?n/?a|nan|null|none|err!?|not supported|unknown error|undefined",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([-+]?[\d.,' ]*\d(?:[eE][-+]?\d+)?)\.? ?(\D*)", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?", re.ASCII)
_FLAGS = {"active": 1, "not active": 0, "yes": 1, "no": 0, "true": 1, "false": 0, "1": 1, "0": 0}
# DCGM's shares can pass 1 by a little, and never by this much.
SURELY_PERCENT = 2.0


def is_grouped(text: str) -> bool:
    return bool(_GROUPED.fullmatch(text.strip()))


def is_blank_cell(text: str) -> bool:
    return bool(_BLANK.fullmatch(text.strip()))


class PlainNumbers(NamedTuple):
    """Digits, perhaps with one of `points` among them, and then `ending`."""

    points: str
    ending: str
    # Times this it is the value, if that is above 0 and at most `highest`, and it is no blank.
    scale: float
    highest: float


class Cells(dict[str, float | None]):
    """One column's values by their text. Logs repeat themselves, so most cells cost one look-up.

    Text that is neither a value nor a blank raises ValueError.
    """

    def __init__(self, column: Column, decimal_commas: bool, facts: LogFacts) -> None:
        super().__init__()
        self._column, self._facts = column, facts
        self._units = units_of(column.kind)
        self._field = Field(0, column.kind, signal=column.kind)
        # Amounts that are printed whole and run into thousands, which a spreadsheet may group.
        large = column.kind.endswith(("_bytes", "_hertz", "_per_second")) and column.scale < 1e9
        self._group_marks = "' " + ((".," if decimal_commas else ",") if large else "")
        self.greatest, self.has_fractions, self.like_percent = 0.0, False, 0
        self._decimal_commas = decimal_commas
        # Up to here plain numbers have nothing left to show, and need no check.
        self._sound = -1.0

    @property
    def may_be_shares(self) -> bool:
        """Percent by its heading, yet all its numbers lie from 0 to 1, some of them between."""
        percent = self._column.kind == "utilization" and self._column.scale == PERCENT
        return percent and self.has_fractions and self.greatest <= 1

    def possible(self, cell: str) -> float | None:
        """Like a look-up, but an impossible value raises ValueError and is not counted."""
        counts = self._facts.impossible_values, self.like_percent
        value = self[cell]
        if self._facts.impossible_values > counts[0]:
            self._facts.impossible_values, self.like_percent = counts
            raise ValueError(f"{cell[:30]!r} is impossible")
        return value

    def plain_numbers(self, example: str) -> PlainNumbers | None:
        """How to read the texts with that one's unit, once no more of them are remembered."""
        column, unit = self._column, DECLARED[self._column.kind].unit
        if len(self) < _MOST_REMEMBERED or column.flag or unit.type is not float:
            return None
        if not (found := _NUMBER.fullmatch(example.strip())):
            return None
        scale = self._units.get(found[2].lower()) if found[2] else column.scale
        points = "".join(mark for mark in ".," if mark not in self._group_marks)
        ending = example.lstrip()[found.end(1) :]
        return PlainNumbers(points, ending, scale, unit.highest) if scale else None

    def __missing__(self, cell: str) -> float | None:
        value: float | None
        try:
            # Counters with six digits hardly ever repeat.
            number = float(cell)
        except ValueError:
            number = -1.0
        if 0 < number <= self._sound and number not in BLANK_RATES:
            value = number * self._column.scale
        elif is_blank_cell(cell):
            value = None
        else:
            impossible = self._facts.impossible_values
            value = self._checked(cell.replace("\u202f", " ").strip())
            if self._facts.impossible_values > impossible:
                return None
        if len(self) < _MOST_REMEMBERED and len(cell) < 64:
            self[cell] = value
        return value

    def _checked(self, text: str) -> float | None:
        column = self._column
        number, scale = self._number(text)
        if is_blank(number):
            return None
        self.greatest = max(self.greatest, number)
        if not text.endswith("%"):
            self.has_fractions |= 0 < number < 1
            self.like_percent += SURELY_PERCENT < number <= 100
        value = checked(self._field, number * scale or column.least)
        self._facts.impossible_values += value is None
        settled = self.has_fractions or self.greatest > SURELY_PERCENT
        if settled and type(value) is float and not self._decimal_commas:
            unit = DECLARED[column.kind].unit
            self._sound = max(
                self._sound, (value if unit is SHARE else unit.highest) / column.scale
            )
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
