"""A recording's lines as rounds. A damaged line is skipped, and so is whatever is not known."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from operator import getitem
from typing import Any

from gpueff.errors import InputError
from gpueff.formats import recording
from gpueff.formats.dcgm_fields import Field, is_blank
from gpueff.formats.dcgm_readings import checked
from gpueff.formats.recording import holders_of
from gpueff.formats.rounds import LogFacts, LogOptions, Numbers, Part, Round
from gpueff.model import (
    Claim,
    Claims,
    Device,
    DeviceKey,
    Holder,
    Pressure,
    Pressures,
    Process,
    Reading,
)

_COLUMNS = frozenset(recording.READING_COLUMNS + recording.HEALTH_COLUMNS)
_NUMBER = (int, float)
_MOST_REMEMBERED = 2000
LATEST_TIME, LONGEST_TICK, GREATEST_AMOUNT = 1e10, 1e8, 1e15
# Fewer are read in less time than numpy takes to load.
_ROWS_BEFORE_BLOCKS = 2000


def is_recording_line(line: str) -> bool:
    return f'"{recording.MARK}"' in line


def read_recording(lines: Iterable[str], facts: LogFacts) -> Iterator[Round]:
    reader = LineReader(facts)
    yield from reader.rounds(enumerate(lines, 1))
    reader.finish()


def recording_parts(lines: Iterable[str], options: LogOptions, facts: LogFacts) -> Iterator[Part]:
    """Like `read_recording`, but where the options allow, a long one goes on in blocks."""
    reader, numbered, rows = LineReader(facts), enumerate(lines, 1), 0
    for each in reader.rounds(numbered):
        yield each
        if options.in_blocks and (rows := rows + len(each.rows)) > _ROWS_BEFORE_BLOCKS:
            from gpueff.formats.recording_blocks import read_blocks

            yield from read_blocks(numbered, reader)
            break
    reader.finish()


class LineReader:
    def __init__(self, facts: LogFacts) -> None:
        facts.format, facts.clock = recording.FORMAT, "date"
        self.facts = facts
        self.run: Run | None = None
        self._runs, self._ended = 0, False

    def rounds(self, numbered: Iterable[tuple[int, str]]) -> Iterator[Round]:
        for number, line in numbered:
            if not line.strip():
                continue
            try:
                entry = _typed(json.loads(line), dict)
                if recording.MARK in entry:
                    self.run = Run(entry, self.facts)
                    self._runs, self._ended = self._runs + 1, False
                elif self.run is None:
                    raise ValueError("before the first line of a recording")
                elif "rows" in entry:
                    yield self.run.round(entry)
                elif "end" in entry:
                    self._ended = True
                    _end(_typed(entry["end"], dict), self.facts)
            except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
                if self.run and '"gpus"' in line:
                    # The lines after it may be of other GPUs or holders than those before.
                    self.run.bases = ()
                torn = isinstance(error, json.JSONDecodeError)
                why = "torn, or not JSON" if torn else f"malformed: {error}"
                self.facts.skip(number, line, why)

    def finish(self) -> None:
        facts = self.facts
        facts.segments = self._runs
        if self._runs > 1:
            facts.wall_seconds = facts.exit_code = None
        if self._runs and not self._ended:
            facts.note("The recording has no last line: it is still going, or was cut off.")


def _end(end: Mapping[str, Any], facts: LogFacts) -> None:
    if end.get("wall_seconds") is not None:
        facts.exit_code = _typed(end["exit_code"], int)
        facts.wall_seconds = _amount(end["wall_seconds"], LONGEST_TICK) or None


class _Checked(dict[Any, float | None]):
    """One column's numbers, None where one cannot be. Most of them recur."""

    def __init__(self, name: str, facts: LogFacts) -> None:
        super().__init__({None: None})
        self._field, self._facts = Field(0, name, signal=name), facts
        # The greatest amount that has passed unchanged. So does every smaller one but a blank.
        self._sound = -1.0

    def __missing__(self, number: Any) -> float | None:
        value: float | None = number
        if not (isinstance(number, _NUMBER) and 0 <= number <= self._sound) or is_blank(number):
            value = checked(self._field, _typed(number, float))
            if value is None:
                self._facts.impossible_values += 1
                return None
            if isinstance(value, float):
                self._sound = value
        if len(self) < _MOST_REMEMBERED:
            self[number] = value
        return value


class Run:
    """What the first line and the latest list of GPUs say about the lines after them."""

    def __init__(self, header: Mapping[str, Any], facts: LogFacts) -> None:
        version = _typed(header[recording.MARK], int)
        if version != recording.VERSION:
            raise InputError(
                f"{facts.name}: this recording has format version {str(version)[:20]}, and this "
                f"gpueff reads only version {recording.VERSION}; upgrade gpueff"
            )
        columns = _typed(header["columns"], list)
        self.width = len(columns)
        self.places = [place for place, name in enumerate(columns) if name in _COLUMNS]
        self.fields = tuple(columns[place] for place in self.places)
        self._checks = [_Checked(name, facts) for name in self.fields]
        self.bases: tuple[Reading, ...] = ()
        self.claims: Claims = {}
        about = _typed(header.get("run") or {}, dict)
        facts.run = {name: value for name, value in about.items() if isinstance(value, str)}
        self._facts, self._node = facts, facts.run.get("host", "")
        self.by_holder = bool(header.get("pressures"))
        self.places_of_holders: dict[tuple[float, float], tuple[DeviceKey, Holder]] = {}

    def round(self, entry: Mapping[str, Any]) -> Round:
        if "gpus" in entry:
            gpus = [_typed(gpu, dict) for gpu in _typed(entry["gpus"], list)]
            self.bases = tuple(map(_base, gpus))
            if len({base.device.key for base in self.bases}) < len(gpus):
                raise ValueError("it lists a GPU twice")
            self.claims = {
                base.device.key: tuple(map(_claim, _typed(gpu["holders"], list)))
                for base, gpu in zip(self.bases, gpus, strict=True)
                if gpu.get("holders")
            }
            if self._node:
                self._facts.nodes |= {base.device.uuid: self._node for base in self.bases}
            self.places_of_holders = {
                (place, position): (base.device.key, holder)
                for place, base in enumerate(self.bases)
                for position, holder in enumerate(holders_of(self.claims, base.device.key))
            }
        rows = [self._row(row) for row in _typed(entry["rows"], list)]
        if len(rows) != len(self.bases):
            raise ValueError("its rows do not match the list of GPUs")
        time = _amount(entry["time"], LATEST_TIME)
        seconds = _amount(entry["seconds"], LONGEST_TICK)
        host = _means(entry.get("host") or {}) or None
        pressures = self._pressures(entry, host)
        return Round(
            time, seconds, self.fields, self.bases, rows, self.claims, host, pressures=pressures
        )

    def _pressures(self, entry: Mapping[str, Any], host: Mapping[str, float] | None) -> Pressures:
        if host and not self.by_holder:
            # The first recordings have one set of means, for the recorded job as a whole.
            return dict.fromkeys(self.places_of_holders.values(), _pressure(host))
        return {
            self.places_of_holders[each["gpu"], each["holder"]]: _pressure(each)
            for each in map(_means, _typed(entry.get("pressures") or [], list))
        }

    def _row(self, row: Any) -> Numbers:
        if not isinstance(row, list) or len(row) != self.width:
            raise ValueError("a row does not match the columns")
        if len(self.places) < self.width:
            row = [row[place] for place in self.places]
        return tuple(map(getitem, self._checks, row))


def _means(entry: Any) -> dict[str, float]:
    return {
        name: value
        for name, value in _typed(entry, dict).items()
        if isinstance(value, _NUMBER) and 0 <= value < GREATEST_AMOUNT
    }


def _pressure(means: Mapping[str, float]) -> Pressure:
    return Pressure._make(map(means.get, Pressure._fields))


def _typed(value: Any, kind: type) -> Any:
    if kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, _NUMBER if kind is float else kind):
        raise ValueError(f"{str(value)[:20]!r} is not of type {kind.__name__}")
    return value


def _amount(value: Any, highest: float) -> float:
    if not 0 <= _typed(value, float) <= highest:
        raise ValueError(f"{str(value)[:20]} is out of range")
    return float(value)


def _known(entry: Mapping[str, Any], keys: Mapping[str, type]) -> dict[str, Any]:
    return {
        key: _amount(entry[key], GREATEST_AMOUNT) if kind is float else _typed(entry[key], kind)
        for key, kind in keys.items()
        if entry.get(key) is not None
    }


def _base(gpu: Mapping[str, Any]) -> Reading:
    pids = gpu.get("pids")
    return Reading(
        Device(**_known(gpu, recording.DEVICE_KEYS)),
        processes=None if pids is None else tuple(Process(_typed(pid, int)) for pid in pids),
        xids=tuple(_typed(code, int) for code in gpu.get("xids") or ()),
        **_known(gpu, {"up": bool, "error": str}),
    )


def _claim(entry: Any) -> Claim:
    labels = _typed(_typed(entry, dict)["labels"], dict)
    info = _typed(entry.get("info") or {}, dict)
    claim = Claim(
        Holder(**_known(labels, dict.fromkeys(Holder._fields, str))),
        info=tuple((name, _typed(value, str)) for name, value in info.items()),
        **_known(entry, recording.CLAIM_KEYS),
    )
    if not claim.replicas:
        raise ValueError("a holder has no replicas")
    return claim
