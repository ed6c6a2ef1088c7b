"""Counts the days of an export whose times tell only the time of day."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from gpueff.errors import InputError
from gpueff.formats.blocks import Floats
from gpueff.formats.dcgm_series import Series
from gpueff.formats.stamps import DAY_SECONDS

# Series whose first times of day are this close began together.
_TOGETHER_SECONDS = 900


class Midnights:
    def __init__(self) -> None:
        self._days, self._last = 0, 0.0

    def added_to(self, times: Floats) -> Floats:
        """Seconds since the first day began, for times that go on from those given before."""
        days = self._days + np.cumsum(np.diff(times, prepend=self._last) < -DAY_SECONDS / 2)
        if len(times):
            self._days, self._last = int(days[-1]), float(times[-1])
        return times + DAY_SECONDS * days


def on_their_days(found: Callable[[], Iterator[Series]], name: str) -> Iterator[Series]:
    """For rows that may be in the order of time, or series by series."""
    spans = [Midnights().added_to(each.times)[[0, -1]] for each in found() if len(each.times)]
    begin = _begin(np.array(spans), name) if spans else 0.0
    for each in found():
        later = (each.times[:1] < begin).any()
        yield each._replace(times=Midnights().added_to(each.times) + DAY_SECONDS * later)


def _begin(spans: Floats, name: str) -> float:
    """The time of day at which the log begins. A series that starts earlier is of the next day."""
    starts, ends = spans.T
    rising = np.sort(starts)
    begin = float(rising[np.diff(rising, prepend=rising[-1] - DAY_SECONDS).argmax()])
    delays = (starts - begin) % DAY_SECONDS
    if delays.max() <= _TOGETHER_SECONDS or (delays + ends - starts).max() <= DAY_SECONDS / 2:
        return begin
    if ends.max() < DAY_SECONDS and starts[0] - rising[0] <= _TOGETHER_SECONDS:
        return float(rising[0])
    raise InputError(
        f"{name}: its times do not tell on which day each series starts; write them as in "
        "2026-03-04 14:30:00"
    )
