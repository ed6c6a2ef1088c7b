"""A holder's HostWatch after each row."""

from __future__ import annotations

import numpy as np

from gpueff.analysis.host_causes import WINDOW_SECONDS, HostWatch
from gpueff.formats.blocks import Flags, Floats, running
from gpueff.model import Pressure
from gpueff.reporting.by_column.arrays import carried, latest, previous
from gpueff.reporting.by_column.windows import WindowColumns


def watch_host(
    watch: HostWatch, pressures: Floats, seconds: Floats, work_seconds: Floats, restarts: Flags
) -> tuple[HostWatch, Floats]:
    """The watch after the last row, and after each row its means and whether they are early.

    `pressures` are by field of Pressure. A row that the watch is not told of has no seconds.
    """
    looks = ~np.isnan(pressures).all(axis=0) & (seconds > 0)
    elapsed, last = running(seconds)[1:], latest(looks)
    age = elapsed - carried(elapsed.copy(), looks, -watch.age if watch.window.seconds else -np.inf)
    remembers = (age <= WINDOW_SECONDS) & (latest(restarts) <= last)
    follows = previous(remembers, bool(watch.window.seconds)) & ~restarts
    covered = np.where(follows, previous(age, watch.age), 0.0) + seconds
    found = np.vstack([pressures, covered > work_seconds + 1e-6])
    before = [*watch.means(), watch.early]
    if looks.any():
        early = found[-1, looks] > 0
        cleared = ~follows[looks] | early | previous(early, watch.early)
        windows = WindowColumns(watch.window, covered[looks], pressures[:, looks], cleared)
        windows.move_on(Pressure._make)
        found[:-1, looks] = windows.means()
    found = carried(found, looks, before)
    found[:, ~remembers] = np.nan
    if not remembers[-1]:
        return HostWatch(), found
    return HostWatch.resumed(watch.window, float(age[-1]), early=bool(found[-1, -1])), found
