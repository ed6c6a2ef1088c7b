"""The screens of plain nvidia-smi, as `nvidia-smi -l` or a shell loop writes them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from operator import getitem
from typing import TYPE_CHECKING

from gpueff.errors import InputError
from gpueff.formats.pacing import Stamped, StampedPart
from gpueff.formats.rounds import LogFacts, LogOptions, Numbers, Round
from gpueff.formats.stamps import Stamp, parse_stamp
from gpueff.formats.stretches.start import Numbered, in_stretches
from gpueff.formats.tables import columns
from gpueff.formats.tables.cells import Cells
from gpueff.formats.tables.devices import Devices
from gpueff.model import MEBIBYTE, Reading

if TYPE_CHECKING:
    from gpueff.formats.stretches.scans import Scanner

FORMAT = "nvidia-smi-screen"

# A GPU has two lines, and from driver 450 on a third that says nothing of use.
NAME_LINE = re.compile(
    r"\| *(\d{1,3}) +([^|]*?)(?: +(?:On|Off|N/A|ERR!|WDDM|TCC|MCDM))? *"
    r"\| *([\dA-Fa-f]+:[\dA-Fa-f:.]+)[^|]*\|"
)
_UNKNOWN = r"N/A|ERR!|Unknown Error|Not Supported"
# Drivers up to 319 put a share before the memory, and write MB.
VALUES_LINE = re.compile(
    rf"\| *(?:\d+%|N/A|ERR!) +(\d+C|N/A|ERR!) +(?:P\d+|N/A|ERR!) +(\d+W|{_UNKNOWN}) */ *"
    rf"(\d+W|{_UNKNOWN}) *\|(?: *(?:\d+% +)?(\d+Mi?B) */ *(\d+Mi?B) *|[^|]*)\| *(\d+%|{_UNKNOWN})"
)
TORN_LINE = re.compile(r"\dC +P\d|\dW +/")
_COLUMNS = (
    columns.Column("temperature_celsius"),
    columns.Column("power_watts"),
    columns.Column("power_limit_watts"),
    columns.Column("memory_used_bytes", MEBIBYTE),
    columns.Column("memory_total_bytes", MEBIBYTE),
    columns.Column("utilization", 0.01),
)
_FIELDS = tuple(column.kind for column in _COLUMNS)
_MOST_REMEMBERED = 5000


def is_screen_row(line: str) -> bool:
    return "|" in line and VALUES_LINE.search(line) is not None


def is_of_a_gpu(line: str) -> bool:
    return is_screen_row(line) or NAME_LINE.search(line) is not None


def is_framed(line: str) -> bool:
    return "|" in line or "+-" in line


def read_screens(
    lines: Iterable[str], options: LogOptions, facts: LogFacts
) -> Iterator[StampedPart]:
    facts.format = FORMAT
    reader = ScreenReader(options.gpu_count, facts)

    def scanner() -> Scanner:
        from gpueff.formats.stretches.of_screens import ScreenScanner

        return ScreenScanner(reader)

    read = partial(_screens, reader)
    return in_stretches(lines, read, scanner if options.in_blocks else None, facts)


def _screens(reader: ScreenReader, lines: Numbered) -> Iterator[Stamped]:
    """The date above a screen is its time. A screen ends there, or when a GPU comes again."""
    stamp: Stamp | None = None
    rows: dict[int, tuple[Reading, Numbers]] = {}
    for found in reader.dates_and_rows(lines):
        if isinstance(found, Stamp) or id(found[0]) in rows:
            if rows:
                yield stamp, _round(rows.values())
            stamp, rows = None, {}
        if isinstance(found, Stamp):
            stamp = found
        else:
            rows[id(found[0])] = found
    if rows:
        yield stamp, _round(rows.values())


def _round(rows: Iterable[tuple[Reading, Numbers]]) -> Round:
    bases, numbers = zip(*rows, strict=True)
    return Round(None, 0.0, _FIELDS, bases, numbers)


class ScreenReader:
    def __init__(self, gpu_count: int | None, facts: LogFacts) -> None:
        self._gpu_count, self._facts = gpu_count, facts
        self._devices = Devices(facts)
        self.cells = [Cells(column, False, facts) for column in _COLUMNS]
        # Most lines of a screen are those of the one before. None for the frame's.
        self._known: dict[str, Reading | None] = {}
        self._has_names = self._has_dates = False
        self._unnamed = 0

    def dates_and_rows(self, lines: Numbered) -> Iterator[Stamp | tuple[Reading, Numbers]]:
        known, cells, facts = self._known, self.cells, self._facts
        base: Reading | None = None
        for number, line in lines:
            if line in known:
                base = known[line] or base
                continue
            try:
                if values := VALUES_LINE.search(line):
                    own, base = base, None
                    numbers = tuple(map(getitem, cells, values.groups("")))
                    yield own or self._next_unnamed(), numbers
                elif is_framed(line):
                    base = self._framed(line) or base
                elif stamp := self._date(number, line):
                    base = None
                    yield stamp
            except ValueError as error:
                base = None
                facts.skip(number, line, str(error))

    def _framed(self, line: str) -> Reading | None:
        base = None
        if name := NAME_LINE.search(line):
            kinds = columns.INDEX, columns.MODEL, columns.BUS
            base = self._devices.find(dict(zip(kinds, name.groups(), strict=True)))
            self._has_names = True
        elif TORN_LINE.search(line):
            raise ValueError("a GPU's line that is torn")
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        self._known[line] = base
        return base

    def _date(self, number: int, line: str) -> Stamp | None:
        with suppress(ValueError):
            stamp = parse_stamp(line.lstrip("\ufeff"))
            self._has_dates, self._unnamed = True, 0
            return stamp
        if line.strip():
            self._facts.skip(number, line, "not part of a screen", row=False)
        return None

    def _next_unnamed(self) -> Reading:
        """For what `nvidia-smi | grep %` leaves."""
        if self._has_names:
            raise ValueError("the line that names its GPU is missing")
        if not (self._gpu_count or self._has_dates):
            raise InputError(
                f"{self._facts.name}: the lines that name the GPUs are missing; say how many GPUs "
                "take turns with --gpu-count"
            )
        index, self._unnamed = self._unnamed, self._unnamed + 1
        return self._devices.find({columns.INDEX: str(index % (self._gpu_count or 1000))})
