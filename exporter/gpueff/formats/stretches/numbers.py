"""Reads the digits of a column whose values hardly repeat, such as a counter's."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpueff.formats.blocks import Floats, Places
from gpueff.formats.tables.cells import BLANK_RATES, PlainNumbers

# So many digits and their power of ten are exact, so the quotient is what `float` would give.
_MOST_DIGITS = 15
_POWERS = np.array([float(10**power) for power in range(_MOST_DIGITS)])


def plain_values(
    data: NDArray[np.uint8], starts: Places, ends: Places, how: PlainNumbers
) -> Floats:
    """0 for a cell that is written in another way, or whose value has to be judged."""
    ends = ends - len(how.ending)
    sizes = ends - starts
    width = int(np.clip(sizes.max(), 1, _MOST_DIGITS))
    sound = sizes <= width
    for place, mark in enumerate(how.ending):
        sound &= data.take(ends + place, mode="clip") == min(ord(mark), 255)
    # By place and cell, set right.
    back = np.arange(width, 0, -1)[:, None]
    marks = data.take(ends - back, mode="clip")
    blank = (back > sizes) | (marks == ord(" "))
    digits = marks - np.uint8(ord("0"))
    digit = (digits < 10) & ~blank
    point = np.zeros_like(blank)
    for mark in how.points:
        point |= (marks == ord(mark)) & ~blank
    sound &= (blank | digit | point).all(axis=0) & digit[-1] & ~point[0]
    sound &= ~((blank[1:] & ~blank[:-1]) | (point[1:] & ~digit[:-1])).any(axis=0)
    numbers, decimals = np.zeros(len(sizes)), np.zeros(len(sizes), np.intp)
    for place, own in enumerate(digits * digit):
        if point[place].any():
            sound &= ~point[place] | (decimals == 0)
            decimals[point[place]] = width - 1 - place
            numbers = np.where(point[place], numbers, 10 * numbers + own)
        else:
            numbers = 10 * numbers + own
    numbers /= _POWERS[decimals]
    values = numbers * how.scale
    sound &= (values <= how.highest) & ((numbers < min(BLANK_RATES)) | (numbers > max(BLANK_RATES)))
    return np.where(sound, values, 0.0)
