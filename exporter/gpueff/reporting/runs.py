"""Gathers the parts of a log that differ only in their numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TypeVar

from gpueff.formats.rounds import Part, Round
from gpueff.model import Claims

# A run's memory, in numbers of a block. Booking takes so many more for each of its rounds, and
# a row that is in no block yet takes so many.
_MOST_NUMBERS, _FOR_A_ROUND, _FOR_A_ROW = 4_000_000, 200, 120

_Part = TypeVar("_Part", bound=Part)


def count_rounds(part: Part) -> int:
    return 1 if isinstance(part, Round) else len(part.seconds)


def runs(parts: Iterable[_Part], enough_seconds: float = math.inf) -> Iterator[list[_Part]]:
    run: list[_Part] = []
    seconds = size = 0.0
    for each in parts:
        if run and not _continues(run[-1], each):
            yield run
            run, seconds, size = [], 0.0, 0.0
        run.append(each)
        if isinstance(each, Round):
            seconds += each.seconds
            size += (len(each.bases) + 4) * _FOR_A_ROW
        else:
            size += each.values.size + len(each.seconds) * (_FOR_A_ROUND + len(each.sides))
        if seconds >= enough_seconds or size >= _MOST_NUMBERS:
            yield run
            run, seconds, size = [], 0.0, 0.0
    if run:
        yield run


def _continues(before: Part, each: Part) -> bool:
    if each.bases != before.bases:
        return False
    # A block has each field once.
    mixed = isinstance(each, Round) != isinstance(before, Round)
    if each.fields != before.fields and not (mixed and _once(each) == _once(before)):
        return False
    if each.claims != before.claims and _holding(each.claims) != _holding(before.claims):
        return False
    # Events count once for each round, which a mean would lose.
    return not any([base.xids for base in each.bases])  # noqa: C419


def _once(part: Part) -> list[str]:
    return list(dict.fromkeys(part.fields))


def _holding(claims: Claims) -> object:
    return [
        (key, claim.holder, claim.replicas, claim.scheduled, claim.running, claim.info)
        for key, held in claims.items()
        for claim in held
    ]
