"""A long recording's plain lines as blocks. Any other line is left to the reader of lines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, repeat
from types import GenericAlias
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np

from gpueff.formats.blocks import Block, Floats, Side, each_once, with_sides
from gpueff.formats.dcgm_columns import checked_column, without_blanks
from gpueff.formats.dcgm_fields import Field
from gpueff.formats.recording_reader import (
    GREATEST_AMOUNT,
    LATEST_TIME,
    LONGEST_TICK,
    LineReader,
    Run,
)
from gpueff.formats.rounds import LogFacts, Part
from gpueff.model import DeviceKey, Holder, Pressure
from gpueff.signals import DECLARED

_ROWS_AT_ONCE = 8000
# Fewer are faster one by one.
_FEWEST_LINES = 8
_OF_A_CLAIM = ("utilization", "memory_bytes")
_OF_A_PRESSURE = frozenset(Pressure._fields)
_pack = msgspec.msgpack.Encoder().encode

_Numbers = TypeVar("_Numbers")
_Means = dict[str, Annotated[float, msgspec.Meta(ge=0, lt=GREATEST_AMOUNT)]]
_Pressures = Mapping[tuple[DeviceKey, Holder], _Means]


class _Entry(msgspec.Struct, Generic[_Numbers], forbid_unknown_fields=True, gc=False):
    time: Annotated[float, msgspec.Meta(ge=0, le=LATEST_TIME)]
    seconds: Annotated[float, msgspec.Meta(ge=0, le=LONGEST_TICK)]
    rows: list[_Numbers]
    gpus: list[dict[str, Any]] | msgspec.UnsetType = msgspec.UNSET
    host: _Means = {}
    pressures: list[_Means] = []


@lru_cache(maxsize=4)
def _decoder(width: int) -> Callable[[str], _Entry[Any]]:
    row: Any = GenericAlias(tuple, (float | None,) * width)
    return msgspec.json.Decoder(_Entry[row]).decode


def read_blocks(numbered: Iterable[tuple[int, str]], reader: LineReader) -> Iterator[Part]:
    stretch = _Stretch(reader, None)
    for number, line in numbered:
        try:
            entry = stretch.decode(line)
            gpus, amounts = (None, None) if entry.gpus is msgspec.UNSET else _apart(entry.gpus)
        except (msgspec.MsgspecError, ValueError, TypeError, AttributeError, RecursionError):
            gpus = None
        else:
            if gpus in (None, stretch.gpus) and stretch.add(number, line, entry, amounts):
                if stretch.is_full():
                    yield from stretch.parts()
                    stretch = _Stretch(reader, stretch.gpus)
                continue
        yield from stretch.parts()
        own = list(reader.rounds([(number, line)]))
        yield from own
        stretch = _Stretch(reader, gpus if own else None)
    yield from stretch.parts()


def _apart(gpus: list[dict[str, Any]]) -> tuple[bytes, list[float | None]]:
    """The list without its holders' numbers, which is all that most new lists change; and those."""
    holders = [holder for gpu in gpus for holder in gpu.get("holders", ())]
    amounts = [holder.pop(name, None) for holder in holders for name in _OF_A_CLAIM]
    if not all(each is None or 0 <= each <= GREATEST_AMOUNT for each in amounts):
        raise ValueError
    return msgspec.json.encode(gpus), amounts


class _Stretch:
    """Lines that go on from where the reader is, and differ only in their numbers."""

    def __init__(self, reader: LineReader, gpus: bytes | None) -> None:
        """`gpus` is the reader's list as `_apart` gives it, if that is known."""
        assert reader.run
        self.gpus, self._reader, self._run = gpus, reader, reader.run
        claims = [(key, claim) for key, held in self._run.claims.items() for claim in held]
        self._sides = [Side(key, c.holder, name) for key, c in claims for name in _OF_A_CLAIM]
        self._latest = [getattr(claim, name) for _, claim in claims for name in _OF_A_CLAIM]
        # An XID counts once for each round, and a block keeps a holder's numbers by its name.
        plain = not any(base.xids for base in self._run.bases)
        plain = plain and len(set(self._sides)) == len(self._sides) and bool(self._run.bases)
        self._height = len(self._run.bases) if plain else None
        self.decode = _decoder(self._run.width)
        self._lines: list[tuple[int, str]] = []
        self._clocks: list[tuple[float, float]] = []
        self._rows: list[bytes] = []
        self._hosts: list[_Means] = []
        self._amounts: list[list[float | None]] = []
        self._pressures: dict[tuple[DeviceKey, Holder], dict[int, _Means]] = {}

    def add(
        self, number: int, line: str, entry: _Entry[Any], amounts: list[float | None] | None
    ) -> bool:
        """False for a line that does not fit."""
        pressures = self._pressures_of(entry) if entry.pressures or not self._run.by_holder else {}
        if pressures is None or len(entry.rows) != self._height:
            return False
        for whose, means in pressures.items():
            self._pressures.setdefault(whose, {})[len(self._lines)] = means
        self._latest = amounts or self._latest
        self._lines.append((number, line))
        self._clocks.append((entry.time, entry.seconds))
        self._rows += map(_pack, entry.rows)
        self._hosts.append(entry.host)
        self._amounts.append(self._latest)
        return True

    def _pressures_of(self, entry: _Entry[Any]) -> _Pressures | None:
        holders = self._run.places_of_holders
        found: _Pressures
        if entry.host and not self._run.by_holder:
            found = dict.fromkeys(holders.values(), entry.host)
        else:
            try:
                found = {holders[each["gpu"], each["holder"]]: each for each in entry.pressures}
            except KeyError:
                return None
        return None if any(map(_OF_A_PRESSURE.isdisjoint, found.values())) else found

    def is_full(self) -> bool:
        return len(self._rows) >= _ROWS_AT_ONCE and len(self._lines) >= _FEWEST_LINES

    def parts(self) -> Iterator[Part]:
        """Leaves the reader as if it had read the lines."""
        if len(self._lines) < _FEWEST_LINES:
            yield from self._reader.rounds(self._lines)
            return
        run, count = self._run, len(self._lines)
        amounts = np.array(self._amounts, float)
        sides = {
            side: column
            for side, column in zip(self._sides, amounts.T, strict=True)
            if not np.isnan(column).all()
        }
        for (key, holder), by_line in self._pressures.items():
            places = np.array(list(by_line))
            for name, known in _by_name(list(by_line.values())).items():
                if name in _OF_A_PRESSURE:
                    column = sides[Side(key, holder, name)] = np.full(count, np.nan)
                    column[places] = known
        bare = with_sides(run.claims, dict.fromkeys(self._sides))
        run.claims = with_sides(bare, dict(zip(self._sides, self._latest, strict=True)))
        fields, values = _values(self._rows, run, self._reader.facts)
        times, seconds = np.array(self._clocks).T
        gaps, host = np.zeros(count), _by_name(self._hosts)
        yield Block(times, seconds, gaps, fields, run.bases, values, bare, sides, host)


def _by_name(rows: Sequence[_Means]) -> dict[str, Floats]:
    return {
        name: np.fromiter(map(dict.get, rows, repeat(name), repeat(np.nan)), float, len(rows))
        for name in dict.fromkeys(chain.from_iterable(rows))
    }


def _values(rows: Sequence[bytes], run: Run, facts: LogFacts) -> tuple[tuple[str, ...], Floats]:
    """Without the columns that are null throughout."""
    numbers = list(_columns(rows, run.width))
    fields, columns = [], []
    for name, place in zip(run.fields, run.places, strict=True):
        if (column := numbers[place]) is not None:
            fields.append(name)
            columns.append(_checked(name, column, facts))
    shape = len(rows) // len(run.bases), len(run.bases), len(fields)
    return each_once(fields, np.array(columns).T.reshape(shape))


def _columns(rows: Sequence[bytes], width: int) -> Iterator[Floats | None]:
    """From rows in MessagePack, where None is one byte, and a float a byte and then its eight.

    That way round is three times as fast as numpy is with lists that have None in them.
    A column of nothing else is None.
    """
    packed = b"".join(rows) + bytes(8)
    marks = np.frombuffer(packed, np.uint8)
    after = np.ndarray(len(packed) - 8, "V8", packed, offset=1, strides=(1,))
    lengths = np.fromiter(map(len, rows), np.intp)
    places = lengths.cumsum() - lengths + len(_pack([None] * width)) - width
    for _ in range(width):
        known = marks.take(places) != _pack(None)[0]
        if known.any():
            yield np.where(known, after[places].view(">f8"), np.nan)
            places += 1 + 8 * known
        else:
            yield None
            places += 1


def _checked(name: str, numbers: Floats, facts: LogFacts) -> Floats:
    values, _ = checked_column(Field(0, name, signal=name), without_blanks(numbers))
    facts.impossible_values += int(np.count_nonzero(np.isnan(values) != np.isnan(numbers)))
    kind = DECLARED[name].unit.type
    return np.trunc(values) if kind is int else np.sign(values) if kind is bool else values
