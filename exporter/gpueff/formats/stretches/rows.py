"""Which lines of a batch can be rows that are read in bulk, and where their cells start."""

from __future__ import annotations

import numpy as np

from gpueff.formats.blocks import Flags, Places
from gpueff.formats.bulk.texts import Texts
from gpueff.formats.tables.layout import time_prefix


def plain_lines(lines: Texts, without: str = "") -> Flags:
    """Those that are printable ASCII or tabs, and have none of the characters in `without`."""
    plain, data = np.ones(lines.size, bool), lines.data
    # With a sign, the bytes beyond ASCII are negative.
    unprintable = data.view(np.int8) < ord(" ")
    if np.count_nonzero(unprintable) > lines.size:
        odd = np.flatnonzero(unprintable)
        odd = odd[(data[odd] != ord("\t")) & (data[odd] != ord("\n"))]
        plain[lines.ends.searchsorted(odd)] = False
    for character in without:
        plain[lines.ends.searchsorted(lines.places_of(character))] = False
    return plain


def prefixed_like(example: str, lines: Texts) -> tuple[Flags, Places, Texts | None]:
    """Which lines start with a time as that one does, where they go on, and their times."""
    prefix, stamp = time_prefix(example)
    if stamp is None:
        return np.ones(lines.size, bool), lines.starts, None
    # The other blanks may belong to a number that is set right.
    prefix = prefix[: len(prefix.rstrip(" ")) + 1]
    at, data = prefix.rindex(stamp), lines.data
    alike = lines.lengths >= len(prefix)
    starts = np.where(alike, lines.starts, 0)
    for place, mark in enumerate(prefix):
        found = data[place:].take(starts)
        # Not every digit starts a year, or the seconds since the epoch.
        varies = mark.isdigit() and not (place == at and stamp[:4].isdigit())
        alike &= found - ord("0") <= 9 if varies else found == min(ord(mark), 255)
    stamps = lines.between(starts + at, starts + at + len(stamp) * alike)
    return alike, np.minimum(lines.starts + len(prefix), lines.ends), stamps
