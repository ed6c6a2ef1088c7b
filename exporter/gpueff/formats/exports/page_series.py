"""A long run of dcgm-exporter pages, each under its date, as series: ten times as fast to read.

Lines are read a batch at a time. Any that this leaves in doubt is read again by itself, and only
there is a line skipped or a series found.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np

from gpueff.formats.blocks import Floats, Places
from gpueff.formats.bulk import UNREAD
from gpueff.formats.bulk.numbers import EXPONENTS, plain_numbers
from gpueff.formats.bulk.texts import Texts, batches
from gpueff.formats.bulk.times import seconds_of
from gpueff.formats.dcgm_series import METRIC_NAMES, Series
from gpueff.formats.exports.midnights import Midnights
from gpueff.formats.exports.spool import Samples, spool
from gpueff.formats.exposition import parse_sample
from gpueff.formats.rounds import LogFacts
from gpueff.formats.stamps import parse_stamp

# What a line is, in place of the number of its series.
_NOTHING, _DATE, _UNKNOWN = -1, -2, -3
_LONGEST_VALUE = 30
_CHARACTERS_AT_ONCE = 500_000


def read_page_series(lines: Iterable[str], facts: LogFacts) -> Iterator[Series]:
    reader, midnights, first, time = _Reader(facts), Midnights(), 1, math.nan
    with spool(facts) as file:
        samples = Samples(file)
        for batch in batches(lines, facts, _CHARACTERS_AT_ONCE):
            kinds, values = reader.together(batch)
            for place in np.flatnonzero(kinds == _UNKNOWN).tolist():
                kinds[place], values[place] = reader.one(first + place, batch.string(place))
            dates = values[kinds == _DATE]
            dates = midnights.added_to(dates) if facts.clock == "day" else dates
            times = np.append(time, dates)[(kinds == _DATE).cumsum()]
            kept = (kinds >= 0) & ~np.isnan(times)
            samples.extend(kinds[kept], times[kept], values[kept])
            first, time = first + batch.size, times[-1]
        for selector, series in reader.found.items():
            if series != _NOTHING and (sample := parse_sample(f"{selector} 0")):
                yield Series({**sample.labels, "__name__": sample.name}, *samples.of(series))


class _Reader:
    """Gives for each line what it is, and its value or its time."""

    def __init__(self, facts: LogFacts) -> None:
        self._facts = facts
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

    def together(self, lines: Texts) -> tuple[Places, Floats]:
        data, starts, ends = lines.data, lines.starts, lines.ends
        idle = (starts == ends) | (data[starts] == ord("#"))
        kinds, values = np.where(idle, _NOTHING, _UNKNOWN), np.full(lines.size, UNREAD)
        last, looking = ends - 1, np.flatnonzero(~idle)
        # Back to each line's last space: a search for all spaces takes longer.
        for _ in range(_LONGEST_VALUE):
            if not len(looking := looking[data.take(last[looking]) != ord(" ")]):
                break
            last[looking] -= 1
        split = ~idle & (last > starts) & (data[last] == ord(" "))
        selectors, places = lines.between(starts[split], last[split]).distinct()
        kinds[split] = np.array([self.found.get(each, _UNKNOWN) for each in selectors])[places]
        wanted, dates = kinds >= 0, kinds == _UNKNOWN
        values[wanted] = plain_numbers(lines.between(last + 1, ends).take(wanted), f".{EXPONENTS}")
        if clock := self._facts.clock:
            kinds[dates], values[dates] = _DATE, seconds_of(lines.take(dates), parse_stamp, clock)
        return np.where((kinds == _NOTHING) | (values != UNREAD), kinds, _UNKNOWN), values
