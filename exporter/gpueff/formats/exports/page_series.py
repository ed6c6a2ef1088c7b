"""A long run of dcgm-exporter pages, each under its date, as series: ten times as fast to read.

Lines are read a batch at a time. Any that this leaves in doubt is read again by itself, and only
there is a line skipped or a series found.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np

from gpueff.formats import bulk
from gpueff.formats.blocks import Floats, Places
from gpueff.formats.dcgm_series import METRIC_NAMES, Series
from gpueff.formats.exports.spool import Samples, spool
from gpueff.formats.exports.texts import BATCH, Texts
from gpueff.formats.exports.times import Times
from gpueff.formats.exposition import parse_sample
from gpueff.formats.rounds import LogFacts
from gpueff.formats.stamps import parse_stamp

# What a line is, in place of the number of its series.
_NOTHING, _DATE, _UNKNOWN = -1, -2, -3


def read_page_series(lines: Iterable[str], facts: LogFacts) -> Iterator[Series]:
    reader, first, time = _Reader(facts), 1, math.nan
    with spool(facts) as file:
        samples = Samples(file)
        for batch in bulk.batches(lines, facts, BATCH):
            kinds, values = reader.together(batch)
            for place in np.flatnonzero(kinds == _UNKNOWN).tolist():
                kinds[place], values[place] = reader.one(first + place, batch[place])
            times = np.append(time, values[kinds == _DATE])[(kinds == _DATE).cumsum()]
            kept = (kinds >= 0) & ~np.isnan(times)
            samples.extend(kinds[kept], times[kept], values[kept])
            first, time = first + len(batch), times[-1]
        for selector, series in reader.found.items():
            if series != _NOTHING and (sample := parse_sample(f"{selector} 0")):
                yield Series({**sample.labels, "__name__": sample.name}, *samples.of(series))


class _Reader:
    """Gives for each line what it is, and its value or its time."""

    def __init__(self, facts: LogFacts) -> None:
        self._facts, self._times = facts, Times(parse_stamp, facts)
        # Each series' number, by all that stands before a line's value.
        self.found: dict[str, int] = {}

    def one(self, number: int, line: str) -> tuple[int, float]:
        selector, _, value = line.rpartition(" ")
        try:
            if selector not in self.found:
                if line.startswith("#") or not line.strip():
                    return _NOTHING, math.nan
                sample = parse_sample(line)
                if sample is None:
                    time, clock = parse_stamp(line)
                    self._facts.clock = self._facts.clock or clock
                    return _DATE, time
                if not parse_sample(f"{selector} 0") or sample.time:
                    raise ValueError
                self.found[selector] = len(self.found) if sample.name in METRIC_NAMES else _NOTHING
            if (series := self.found[selector]) != _NOTHING:
                return series, float(value)
        except ValueError:
            self._facts.skip(number, line, "not a sample", row="{" in line)
        return _NOTHING, math.nan

    def together(self, batch: list[str]) -> tuple[Places, Floats]:
        lines = Texts.of(batch)
        data, starts, ends, _ = lines
        idle = (starts == ends) | (data[starts] == ord("#"))
        kinds, values = np.where(idle, _NOTHING, _UNKNOWN), np.full(len(batch), bulk.UNREAD)
        braces = np.append(-1, lines.places_of("}"))
        last = braces[braces.searchsorted(ends) - 1]
        labelled = ~idle & (last > starts) & (data[last + 1] == ord(" "))
        selectors, places = lines.at(starts, last + 1).take(labelled).distinct()
        kinds[labelled] = np.array([self.found.get(each, _UNKNOWN) for each in selectors])[places]
        values[labelled] = lines.at(last + 2, ends).take(labelled).numbers()
        dates = ~idle & (last < starts)
        kinds[dates], values[dates] = _DATE, self._times.column(lines.take(dates))
        return np.where(idle | (values != bulk.UNREAD), kinds, _UNKNOWN), values
