"""Series from a CSV: a row for each sample, or as Grafana writes it, a column for each series.

Lines are read a batch at a time, by column. Any that this leaves in doubt is read again by itself,
and only there is a line skipped or a value counted as impossible.
"""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain, groupby, islice
from operator import itemgetter

import numpy as np

from gpueff.formats.blocks import Flags, Floats, Places
from gpueff.formats.bulk import UNREAD
from gpueff.formats.bulk.equals import first_equals, ranked
from gpueff.formats.bulk.splits import Split, split_at, unquoted
from gpueff.formats.bulk.texts import Texts, batches
from gpueff.formats.bulk.times import seconds_of
from gpueff.formats.dcgm_series import Series
from gpueff.formats.exports.headers import LONG, ExportHeader
from gpueff.formats.exports.midnights import Midnights, on_their_days
from gpueff.formats.exports.names import NAME, given_signal, labels_in
from gpueff.formats.exports.spool import Samples, spool
from gpueff.formats.exports.values import MetricValues, values_of
from gpueff.formats.rounds import Clock, LogFacts, LogOptions
from gpueff.formats.stamps import parse_time_cell

# The first lines are read one by one, since they tell how the times are written.
_FIRST_LINES = 100
_CHARACTERS_AT_ONCE = 380_000
_MOST_TIMES = 50_000


def read_csv_series(
    lines: Iterable[str], header: ExportHeader, options: LogOptions, facts: LogFacts
) -> Iterator[Series]:
    """`lines` must go on from where they were left, as an iterator does."""
    table = (_Long if header.format == LONG else _Wide)(header, options, facts)
    first = header.line + 1
    with spool(facts) as file:
        samples = Samples(file)
        opening = list(islice(lines, header.line, header.line + _FIRST_LINES))
        for batch in chain([Texts.of(opening)], batches(lines, facts, _CHARACTERS_AT_ONCE)):
            table.read(first, batch, samples)
            first += batch.size

        def found() -> Iterator[Series]:
            return (Series(own, *samples.of(series)) for series, own in enumerate(table.labels))

        by_series = header.format == LONG and facts.clock == "day"
        yield from on_their_days(found, facts.name) if by_series else found()


class _CsvReader:
    def __init__(self, header: ExportHeader, options: LogOptions, facts: LogFacts) -> None:
        self._header, self._facts, self._by_column = header, facts, options.in_blocks
        self._signal = given_signal(options.columns)
        # Each series has the same times again.
        self._stamp = lru_cache(_MOST_TIMES)(partial(parse_time_cell, unit=header.time_unit))
        # For each series, its labels and the place of its metric's reader.
        self.labels: list[Mapping[str, str]] = []
        self._kinds: list[int] = []
        self._readers: list[MetricValues] = []
        self._by_name: dict[str, int] = {}
        # One reader for all lines is several times as fast as one for each, and a torn quote must
        # not swallow the lines after it.
        self._waiting: list[str] = []
        self._quoted = csv.reader(
            iter(self._waiting.pop, None), delimiter=header.delimiter, skipinitialspace=True
        )

    def _add(self, labels: Mapping[str, str]) -> None:
        if (name := labels.get(NAME) or self._signal) not in self._by_name:
            self._by_name[name] = len(self._readers)
            self._readers.append(MetricValues(name, self._header, self._facts))
        self.labels.append(labels)
        self._kinds.append(self._by_name[name])

    def _values(self, cells: Texts, series: Places) -> Floats:
        kinds = np.array(self._kinds)[series]
        return values_of(unquoted(cells), kinds, self._readers, self._header.delimiter == ";")

    def _value(self, text: str, series: int) -> float:
        return self._readers[self._kinds[series]].counted(text)

    def _time(self, text: str) -> float:
        seconds, clock = self._stamp(text)
        self._facts.clock = self._facts.clock or clock
        if clock != self._facts.clock:
            raise ValueError(f"{text[:30]!r} is not written like the times before it")
        return seconds

    def _rows(self, lines: Texts, clock: Clock) -> tuple[Places, Split, Floats]:
        """The places, cells and times of the lines that have a time and a cell for each name."""
        header = self._header
        split = split_at(header.delimiter, lines)
        rows = np.flatnonzero(split.counts == len(header.names))
        split = split.take(rows)
        times = seconds_of(unquoted(split.column(header.time)), self._stamp, clock)
        if (timed := times != UNREAD).all():
            return rows, split, times
        return rows[timed], split.take(timed), times[timed]

    def _cells(self, line: str) -> list[str]:
        if '"' not in line:
            return line.split(self._header.delimiter)
        self._waiting.append(line)
        try:
            return next(self._quoted)
        except (IndexError, csv.Error):
            return []

    def _by_line(
        self, first: int, lines: Texts, doubtful: Flags, read: Callable[[int, list[str]], None]
    ) -> Flags:
        """Hands `read` the place and the cells of each of those lines. Tells which were sound."""
        names, sound = self._header.names, ~doubtful
        width = len(names)
        places = np.flatnonzero(doubtful).tolist()
        for place, line in zip(places, lines.take(doubtful).strings(), strict=True):
            cells = self._cells(line)
            if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
                try:
                    read(place, cells)
                    sound[place] = True
                except ValueError as error:
                    if any(map(str.strip, cells)) and [cell.strip() for cell in cells] != names:
                        text = self._header.delimiter.join(cells)
                        self._facts.skip(first + place, text, str(error))
            elif line.strip(' \t,;"'):
                why = f"{len(cells)} cells where the header has {width}"
                self._facts.skip(first + place, line, why)
        return sound


class _Long(_CsvReader):
    def __init__(self, header: ExportHeader, options: LogOptions, facts: LogFacts) -> None:
        super().__init__(header, options, facts)
        self._places = places = header.labels or {}
        self._identity = itemgetter(*places)
        # Each series' number, by its labels' cells.
        self._numbers: dict[object, int] = {}
        # The same by the labels' text in a line; -1 if the csv module finds other cells there.
        self._by_text: dict[tuple[str, ...], int] = {}
        # Labels side by side are looked up as one text.
        columns = groupby(range(len(header.names)), places.__contains__)
        self._runs = [list(run) for are_labels, run in columns if are_labels]

    def read(self, first: int, lines: Texts, samples: Samples) -> None:
        series = np.zeros(lines.size, np.intp)
        times, values = np.full((2, lines.size), UNREAD)
        header = self._header
        if self._by_column and self._readers and self._facts.clock:
            rows, split, own_times = self._rows(lines, self._facts.clock)
            own = self._series_of(lines.take(rows), split)
            times[rows], series[rows] = own_times, own
            values[rows] = self._values(split.column(header.value), own)

        def read_one(place: int, cells: list[str]) -> None:
            times[place] = self._time(cells[header.time])
            series[place] = own = self._series(cells)
            values[place] = self._value(cells[header.value], own)

        doubtful = (series < 0) | (values == UNREAD)
        kept = self._by_line(first, lines, doubtful, read_one)
        # A metric that says nothing needs only its name, for a refusal.
        wanted = np.array([each.wanted for each in self._readers], bool)[self._kinds]
        kept[kept] = wanted[series[kept]]
        samples.extend(series[kept], times[kept], values[kept])

    def _series_of(self, lines: Texts, split: Split) -> Places:
        """Each line's series, by the first line that has the same labels."""
        runs = [split.joined(run[0], run[-1]) for run in self._runs]
        firsts, ranks = ranked(first_equals([run.firsts() for run in runs], lines.size))
        keys = list(zip(*[run.take(firsts).strings() for run in runs], strict=True))
        for row, key in zip(firsts.tolist(), keys, strict=True):
            if key not in self._by_text:
                cells = self._cells(lines.string(row))
                fits = len(cells) == len(self._header.names)
                self._by_text[key] = self._series(cells) if fits else -1
        return np.array([self._by_text[key] for key in keys], np.intp)[ranks]

    def _series(self, cells: list[str]) -> int:
        if (key := self._identity(cells)) not in self._numbers:
            self._numbers[key] = len(self.labels)
            self._add(_labels(cells, self._places))
        return self._numbers[key]


def _labels(cells: list[str], places: Mapping[int, str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for place, label in places.items():
        text = cells[place].strip()
        listed = f"{{{text}" if "=" in text and "{" not in text else text
        own = {label: text} if label else labels_in(listed)
        labels = {name: value for name, value in own.items() if value} | labels
    return labels


class _Wide(_CsvReader):
    def __init__(self, header: ExportHeader, options: LogOptions, facts: LogFacts) -> None:
        super().__init__(header, options, facts)
        self._midnights = Midnights()
        self._places: list[int] = []
        for place, name in enumerate(header.names):
            # A script's other columns are the host's.
            if (labels := labels_in(name)).keys() != {NAME} or "{" in name:
                self._places.append(place)
                self._add(labels)

    def read(self, first: int, lines: Texts, samples: Samples) -> None:
        times, values = np.empty(lines.size), np.full((len(self._places), lines.size), UNREAD)
        header, columns = self._header, list(enumerate(self._places))
        if self._by_column and self._facts.clock:
            rows, split, own_times = self._rows(lines, self._facts.clock)
            series = np.arange(len(columns)).repeat(len(rows))
            own = self._values(split.columns(self._places), series)
            times[rows], values[:, rows] = own_times, own.reshape(len(columns), -1)

        def read_one(row: int, cells: list[str]) -> None:
            times[row] = self._time(cells[header.time])
            values[:, row] = [self._value(cells[place], series) for series, place in columns]

        sound = self._by_line(first, lines, (values == UNREAD).any(axis=0), read_one)
        if self._facts.clock == "day":
            times[sound] = self._midnights.added_to(times[sound])
        # A series is empty where it did not exist, as before its pod started.
        series, rows = np.nonzero(sound & ~np.isnan(values))
        samples.extend(series, times[rows], values[series, rows])
