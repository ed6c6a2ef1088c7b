"""nvidia-smi pmon, which has a row for each process. A GPU's kernel time is the sum of theirs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gpueff.formats.pacing import Stamped, StampedPart
from gpueff.formats.rounds import LogFacts, Numbers, Round
from gpueff.formats.stamps import parse_stamp
from gpueff.formats.stretches.start import Numbered, in_stretches
from gpueff.formats.tables import columns
from gpueff.formats.tables.cells import Cells
from gpueff.formats.tables.devices import Devices
from gpueff.formats.tables.headers import is_units_line
from gpueff.formats.tables.layout import time_prefix
from gpueff.model import Process, Reading

if TYPE_CHECKING:
    from gpueff.formats.stretches.scans import Scanner

FORMAT = "nvidia-smi-pmon"

_HEADER = re.compile(r"\bgpu\W+pid\W+type\b.*")
_DELIMITERS = str.maketrans(',;"', "   ")
READ = ("sm", "enc", "dec", "fb")
_FIELDS = tuple(columns.DMON[name].kind for name in READ)
_TYPE = re.compile(r"[CGM](\+[CGM])*|-")


class _Row(NamedTuple):
    stamp: str | None
    gpu: str
    # 0 in the one row of a GPU without processes.
    pid: int
    computes: bool
    numbers: Numbers


def is_pmon_header(line: str) -> bool:
    return "pid" in line and _HEADER.search(line) is not None


def read_pmon(
    lines: Iterable[str], facts: LogFacts, head: Sequence[str] = (), *, in_blocks: bool = False
) -> Iterator[StampedPart]:
    """`head` is a copy of the first lines."""
    facts.format = FORMAT
    reader, trial = PmonReader(facts), PmonReader(LogFacts("")).rows(enumerate(head, 1))
    reader.measurable.update(row.gpu for row in trial if row and row.numbers[0] is not None)

    def scanner() -> Scanner:
        from gpueff.formats.stretches.of_pmon import PmonScanner

        return PmonScanner(reader)

    read = partial(_rounds, reader, facts)
    return in_stretches(lines, read, scanner if in_blocks else None, facts)


def _rounds(reader: PmonReader, facts: LogFacts, lines: Numbered) -> Iterator[Stamped]:
    devices, measurable = Devices(facts), reader.measurable
    bases: dict[tuple[str, tuple[int, ...]], Reading] = {}
    for stamp, by_gpu in _samples(reader.rows(lines)):
        readings, sums = [], []
        for gpu, rows in by_gpu.items():
            key = gpu, tuple([row.pid for row in rows if row.computes])
            if key not in bases:
                bases = dict(list(bases.items())[-1000:])
                base = devices.find({columns.INDEX: gpu})
                bases[key] = base._replace(processes=tuple(map(Process, key[1])))
            numbers = _sums(rows)
            if numbers[0] is not None:
                measurable.add(gpu)
            elif gpu in measurable or not rows[0].pid:
                numbers[0] = 0.0
            readings.append(bases[key])
            sums.append(numbers)
        time = None if stamp is None else parse_stamp(stamp)
        yield time, Round(None, 0.0, _FIELDS, tuple(readings), sums)


def _sums(rows: Sequence[_Row]) -> list[float | None]:
    sums: list[float | None] = [None] * len(READ)
    for row in rows:
        # A desktop's memory keeps no job from using the GPU.
        for place, number in enumerate(row.numbers if row.computes else row.numbers[:-1]):
            if number is not None:
                total = (sums[place] or 0.0) + number
                sums[place] = total if READ[place] == "fb" else min(1.0, total)
    return sums


def _samples(rows: Iterable[_Row | None]) -> Iterator[tuple[str | None, dict[str, list[_Row]]]]:
    by_gpu: dict[str, list[_Row]] = {}
    stamp = before = None
    for row in rows:
        if before and (row is None or (row.gpu in by_gpu and _is_next(row, by_gpu, before))):
            yield stamp, by_gpu
            by_gpu = {}
        if row:
            stamp = stamp if by_gpu else row.stamp
            by_gpu.setdefault(row.gpu, []).append(row)
        before = row
    if by_gpu:
        yield stamp, by_gpu


def _is_next(row: _Row, by_gpu: dict[str, list[_Row]], before: _Row) -> bool:
    """Whether a further row of a GPU belongs to the next sample."""
    if row.gpu != before.gpu or not (row.pid and before.pid):
        return True
    # A logger's own times differ from line to line, by fractions of a second.
    later = row.stamp != before.stamp and not has_fraction(row.stamp)
    return later or any(row.pid == other.pid for other in by_gpu[row.gpu])


def has_fraction(stamp: str | None) -> bool:
    return "." in (stamp or "")[-10:]


def _names(line: str) -> list[str]:
    header = _HEADER.search(line)
    return header[0].translate(_DELIMITERS).split() if header else []


class PmonReader:
    def __init__(self, facts: LogFacts) -> None:
        self._facts = facts
        self.cells = [Cells(columns.DMON[name], False, facts) for name in READ]
        # The last header's, and where in it the columns are that are read; -1 for one it lacks.
        self.names: list[str] = []
        self.places: list[int] = []
        # A dash is a process that ran nothing, but only on a GPU whose processes can be measured.
        self.measurable: set[str] = set()

    def repeats_header(self, line: str) -> bool:
        found = _names(line)
        return found == self.names and line.lstrip()[0] == "#" if found else is_units_line(line)

    def rows(self, lines: Numbered) -> Iterator[_Row | None]:
        """None where a header or a date starts a sample."""
        facts, cells, names, places = self._facts, self.cells, self.names, self.places
        prefix, date = time_prefix(""), None
        for number, line in lines:
            try:
                if not (prefix[0] and line.startswith(prefix[0])):
                    prefix = time_prefix(line)
                    if prefix[1]:
                        parse_stamp(prefix[1])
                rest = line[len(prefix[0]) :]
                words = (
                    rest.translate(_DELIMITERS) if "," in rest or ";" in rest else rest
                ).split()
                if words and words[0].isdecimal():
                    if not names or len(words) < len(names) or not _TYPE.fullmatch(words[2]):
                        raise ValueError("it does not fit pmon's header")
                    pid = 0 if words[1] == "-" else int(words[1])
                    words.append("-")
                    numbers = [own[words[place]] for own, place in zip(cells, places, strict=True)]
                    yield _Row(prefix[1] or date, words[0][:3], pid, "C" in words[2], numbers)
                elif not words and prefix[1]:
                    date = prefix[1]
                    yield None
                elif found := _names(rest):
                    if "command" in found:
                        names = self.names = found
                        places = self.places = [
                            names.index(name) if name in names else -1 for name in READ
                        ]
                elif words and not is_units_line(rest):
                    facts.skip(number, line, "not a row of pmon", row=False)
            except ValueError as error:
                prefix = time_prefix("")
                facts.skip(number, line, str(error))
