"""Counts the days of an export whose times tell only the time of day."""

from __future__ import annotations

import numpy as np

from gpueff.formats.blocks import Floats
from gpueff.formats.stamps import DAY_SECONDS


class Midnights:
    def __init__(self) -> None:
        self.count, self._last = 0, 0.0

    def added_to(self, times: Floats) -> Floats:
        """Seconds since the first day began, for times that go on from those given before."""
        days = self.count + np.cumsum(np.diff(times, prepend=self._last) < -DAY_SECONDS / 2)
        if len(times):
            self.count, self._last = int(days[-1]), float(times[-1])
        return times + DAY_SECONDS * days
