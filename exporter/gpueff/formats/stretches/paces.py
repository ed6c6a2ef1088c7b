"""Paces the middle of a block whose steps are so even that none of them can be a gap."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np

from gpueff.formats.blocks import Block, Floats, changes


class Middle(NamedTuple):
    start: int
    # Of each row from there on.
    seconds: Floats

    @property
    def end(self) -> int:
        return self.start + len(self.seconds)


def even_middle(stamps: Floats, margin: int, most_per_stamp: int) -> Middle | None:
    """All but `margin` stamps at each end, by which the steps beside them are judged."""
    starts = np.flatnonzero(changes(stamps))
    if len(starts) <= 2 * margin:
        return None
    steps, counts = np.diff(stamps[starts]), np.diff(starts)
    if steps.min() <= 0 or steps.max() > 3 * steps.min() or counts.max() > most_per_stamp:
        return None
    counts = counts[margin : 1 - margin]
    return Middle(int(starts[margin]), np.repeat(steps[margin - 1 : -margin] / counts, counts))


def paced(
    block: Block, paces: list[tuple[float | None, float, float]], middle: Middle | None
) -> Block:
    """`paces` has the time, the seconds and the gap of each row outside the middle."""
    clocks = np.fromiter(chain.from_iterable(paces), float).reshape(-1, 3).T
    if middle:
        last = middle.start - 1
        # The whole days since a log of times of day began.
        days = round(clocks[0, last] - block.times[last])
        own = block.times[middle.start : middle.end] + days, middle.seconds, 0 * middle.seconds
        clocks = np.hstack([clocks[:, : middle.start], own, clocks[:, middle.start :]])
    return block._replace(times=clocks[0], seconds=clocks[1], gaps=clocks[2])
