"""Finds the equal ones among many numbers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpueff.formats.blocks import Places

# Odd, and 2**64 over the golden ratio: a product's high bits depend on all bits of a number.
SCATTER = 0x9E3779B97F4A7C15
_SLOT_BITS = 14


def first_equals(keys: Iterable[NDArray[Any]], count: int) -> Places:
    """For each of `count` places, the first at which every key is the same as there."""
    firsts = None
    for key in keys:
        if (key[1:] != key[:-1]).any():
            own = _by_hash_table(key)
            firsts = own if firsts is None else _by_hash_table(firsts * count + own)
    return np.zeros(count, np.intp) if firsts is None else firsts


def ranked(firsts: Places) -> tuple[Places, Places]:
    """The places that are their own first, and for each place the rank of its first among them."""
    own = np.flatnonzero(firsts == np.arange(len(firsts)))
    ranks = np.empty(len(firsts), np.intp)
    ranks[own] = np.arange(len(own))
    return own, ranks[firsts]


def _by_hash_table(key: NDArray[Any]) -> Places:
    """Several times as fast as sorting, which is left for keys whose slot another has taken."""
    hashes = key.astype(np.uint64, copy=False) * np.uint64(SCATTER)
    slots = (hashes >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
    table = np.empty(2**_SLOT_BITS, np.intp)
    # Backwards, so that the first is written last.
    table[slots[::-1]] = np.arange(len(key) - 1, -1, -1)
    firsts = table[slots]
    displaced = np.flatnonzero(key[firsts] != key)
    if len(displaced):
        _, own, ranks = np.unique(key[displaced], return_index=True, return_inverse=True)
        firsts[displaced] = displaced[own[ranks]]
    return firsts
