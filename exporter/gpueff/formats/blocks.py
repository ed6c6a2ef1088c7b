"""Rounds by column, for long logs and histories: numpy then does what is done for every row."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpueff.formats.rounds import Part, Round
from gpueff.model import Claims, DeviceKey, Holder, Pressure, Pressures, Reading
from gpueff.signals import DECLARED

# NaN where nothing was measured.
Floats = NDArray[np.float64]
Places = NDArray[np.intp]
Flags = NDArray[np.bool_]

_Name = TypeVar("_Name")
_ROWS_AT_ONCE = 1000


class Side(NamedTuple):
    """A number that is not a device's own: a field of a holder's Claim or Pressure."""

    device: DeviceKey
    holder: Holder
    name: str


class Block(NamedTuple):
    """Rounds that have the same devices, fields and holders."""

    # For each row: when it ended, how long it is, and the seconds before it that nothing covers.
    # Times are NaN in a log without any.
    times: Floats
    seconds: Floats
    gaps: Floats
    # Fields of Reading or Health, each once.
    fields: tuple[str, ...]
    bases: tuple[Reading, ...]
    # By row, device and field.
    values: Floats
    claims: Claims = MappingProxyType({})
    sides: Mapping[Side, Floats] = MappingProxyType({})
    host: Mapping[str, Floats] = MappingProxyType({})
    stream: str = ""

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> Block:
        """From rounds that differ only in their numbers."""
        first = rounds[0]
        clocks = np.array([(each.time, each.seconds, each.gap) for each in rounds], float)
        numbers = chain.from_iterable(chain.from_iterable([each.rows for each in rounds]))
        shape = len(rounds), len(first.bases), len(first.fields)
        values = np.fromiter(numbers, float, math.prod(shape)).reshape(shape)
        fields, values = each_once(first.fields, values)
        sides = _by_name([_sides_of(each) for each in rounds])
        host = _by_name([each.host or {} for each in rounds])
        times, seconds, gaps = clocks.T
        return cls(
            times, seconds, gaps, fields, first.bases, values, first.claims, sides, host,
            first.stream,
        )  # fmt: skip

    @classmethod
    def joined(cls, parts: Sequence[Part]) -> Block:
        """From rounds and blocks that differ only in their numbers."""
        blocks: list[Block] = []
        for kind, own in groupby(parts, type):
            run: list[Any] = list(own)
            blocks += [cls.of(run)] if kind is Round else run

        def by_name(columns: Sequence[Mapping[_Name, Floats]]) -> dict[_Name, Floats]:
            blanks = [np.full(len(block.times), np.nan) for block in blocks]
            return {
                name: np.concatenate(
                    [own.get(name, blank) for own, blank in zip(columns, blanks, strict=True)]
                )
                for name in dict.fromkeys(chain.from_iterable(columns))
            }

        # With each device's field side by side in memory, a column is read several times as fast.
        values = np.empty((*blocks[0].values.shape[1:], sum(len(own.times) for own in blocks)))
        np.concatenate([block.values.transpose(1, 2, 0) for block in blocks], axis=2, out=values)
        return blocks[0]._replace(
            times=np.concatenate([block.times for block in blocks]),
            seconds=np.concatenate([block.seconds for block in blocks]),
            gaps=np.concatenate([block.gaps for block in blocks]),
            values=values.transpose(2, 0, 1),
            sides=by_name([block.sides for block in blocks]),
            host=by_name([block.host for block in blocks]),
        )

    def part(self, rows: slice | Flags) -> Block:
        return self._replace(
            times=self.times[rows],
            seconds=self.seconds[rows],
            gaps=self.gaps[rows],
            values=self.values[rows],
            sides={side: column[rows] for side, column in self.sides.items()},
            host={name: column[rows] for name, column in self.host.items()},
        )

    def pieces(self, rows: int) -> Iterator[Block]:
        return (self.part(slice(start, start + rows)) for start in range(0, len(self.times), rows))

    def of_devices(self, places: Sequence[int]) -> Block:
        if len(places) == len(self.bases):
            return self
        bases = tuple(self.bases[place] for place in places)
        keys = {base.device.key for base in bases}
        # A slice copies nothing.
        chosen = slice(places[0], places[0] + 1) if len(places) == 1 else places
        return self._replace(
            bases=bases,
            values=self.values[:, chosen],
            claims={key: held for key, held in self.claims.items() if key in keys},
            sides={side: own for side, own in self.sides.items() if side.device in keys},
        )

    def column(self, field: str) -> Floats:
        """Of the first device."""
        if field not in self.fields:
            return np.full(len(self.times), np.nan)
        return self.values[:, 0, self.fields.index(field)]

    def rounds(self) -> Iterator[Round]:
        for part in self.pieces(_ROWS_AT_ONCE):
            clocks = map(with_nones, (part.times, part.seconds, part.gaps))
            sides = {side: with_nones(column) for side, column in part.sides.items()}
            hosts = {name: with_nones(column) for name, column in part.host.items()}
            rows = zip(*clocks, with_nones(part.values, self.fields), strict=True)
            for place, (time, seconds, gap, numbers) in enumerate(rows):
                beside = {side: own[place] for side, own in sides.items()}
                host = {name: own[place] for name, own in hosts.items() if own[place] is not None}
                yield Round(
                    time, seconds, self.fields, self.bases, numbers,
                    with_sides(self.claims, beside), host or None, gap, pressures_of(beside),
                    self.stream,
                )  # fmt: skip

    def with_holders(self, rename: Callable[[Holder], Holder]) -> Block:
        return self._replace(
            claims={
                key: tuple(claim._replace(holder=rename(claim.holder)) for claim in claims)
                for key, claims in self.claims.items()
            },
            sides={s._replace(holder=rename(s.holder)): own for s, own in self.sides.items()},
        )


def each_once(fields: Sequence[str], values: Floats) -> tuple[tuple[str, ...], Floats]:
    """Of two fields alike, on the last axis, the greater counts."""
    distinct = tuple(dict.fromkeys(fields))
    if len(distinct) < len(fields):
        places = [[place for place, name in enumerate(fields) if name == own] for own in distinct]
        values = np.stack([np.fmax.reduce(values[..., own], axis=-1) for own in places], axis=-1)
    return distinct, values


def _sides_of(each: Round) -> dict[Side, float | None]:
    sides = {
        Side(key, holder, name): number
        for (key, holder), pressure in each.pressures.items()
        for name, number in zip(Pressure._fields, pressure, strict=True)
    }
    for key, claims in each.claims.items():
        for claim in claims:
            if claim.utilization is not None:
                sides[Side(key, claim.holder, "utilization")] = claim.utilization
            if claim.memory_bytes is not None:
                sides[Side(key, claim.holder, "memory_bytes")] = claim.memory_bytes
    return sides


def _by_name(rows: Sequence[Mapping[_Name, float | None]]) -> dict[_Name, Floats]:
    names = dict.fromkeys(chain.from_iterable(rows))
    return {name: np.array([row.get(name) for row in rows], float) for name in names}


def pressures_of(numbers: Mapping[Side, float | None]) -> Pressures:
    found: dict[tuple[DeviceKey, Holder], dict[str, float]] = {}
    for (key, holder, name), number in numbers.items():
        if number is not None and name in Pressure._fields:
            found.setdefault((key, holder), {})[name] = number
    return {whose: Pressure(**own) for whose, own in found.items()}


def with_nones(values: Floats, fields: Sequence[str] = ()) -> Any:
    """As nested lists, with None for NaN. `fields`, of the last axis, tell counts and flags."""
    boxed = values.astype(object)
    for place, name in enumerate(fields):
        if (kind := DECLARED[name].unit.type) is not float:
            boxed[..., place] = np.nan_to_num(values[..., place]).astype(kind)  # type: ignore[call-overload]
    boxed[np.isnan(values)] = None
    return boxed.tolist()


def with_sides(claims: Claims, numbers: Mapping[Side, float | None]) -> Claims:
    """The claims, with those of the numbers that are fields of theirs."""
    if not numbers:
        return claims
    return {
        key: tuple(
            claim._replace(
                utilization=numbers.get(Side(key, claim.holder, "utilization")),
                memory_bytes=numbers.get(Side(key, claim.holder, "memory_bytes")),
            )
            for claim in held
        )
        for key, held in claims.items()
    }


def changes(rows: NDArray[Any]) -> Flags:
    """For each row, whether it differs from the one before. The first does."""
    differs = np.ones(len(rows), bool)
    differs[1:] = (rows[1:] != rows[:-1]).any(axis=tuple(range(1, rows.ndim)))
    return differs


def running(values: Floats | Flags) -> Floats:
    """Totals of the rows before each place, and of all."""
    totals = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals


def spans(starts: Flags) -> list[tuple[int, int]]:
    """The start and end of each stretch that begins at a true flag."""
    places = np.flatnonzero(starts).tolist()
    return list(zip(places, [*places[1:], len(starts)], strict=True))
