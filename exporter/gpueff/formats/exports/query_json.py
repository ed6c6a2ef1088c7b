"""The JSON with which Prometheus answers a query: one answer, several, or only their results."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from gpueff.errors import InputError
from gpueff.formats.bulk.numbers import packed
from gpueff.formats.dcgm_series import Series
from gpueff.formats.rounds import LogFacts
from gpueff.model import MEBIBYTE

_SERIES_START = re.compile(r'\{\s*"metric"\s*:\s*\{|\{\s*"values?"\s*:\s*\[')
_FAILURE = re.compile(r'"status"\s*:\s*"error".*?"error"\s*:\s*"((?:[^"\\]|\\.){0,200})', re.DOTALL)
_POINTS_START = re.compile(r'\s*,\s*"values"\s*:\s*\[')
_BETWEEN_POINTS = re.compile(r"(?<=\])\s*,\s*(?=\[)")
# Prometheus writes each value as a string.
_NUMBERS = msgspec.json.Decoder(list[float], strict=False)
_OF_NUMBERS = b"0123456789.eE+-NaInf \t\n"
_DECODER = json.JSONDecoder()
_CHARACTERS_AT_ONCE = 30_000
_LONGEST_SERIES = 256 * MEBIBYTE
_LATEST_TIME = 1e10


def read_query_json(pieces: Iterable[str], facts: LogFacts) -> Iterator[Series]:
    """A series at a time, since a day's answer as a whole would take gigabytes."""
    facts.clock = "date"
    damaged = 0
    for item in _items(iter(pieces), facts):
        try:
            yield _series(item)
        except (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError):
            damaged += 1
            facts.note("Series that are damaged or cut off are left out.")
    facts.skipped_lines += damaged


def _series(item: Any) -> Series:
    if isinstance(item, Series):
        found = item
    elif "timestamps" in item:
        # VictoriaMetrics' export, which counts milliseconds.
        times = np.array(item["timestamps"], float) / 1000
        found = Series(item["metric"], times, np.array(item["values"], float))
    else:
        found = Series.of(item)
    sound = found.times.shape == found.values.shape == (len(found.times),)
    if not (sound and ((found.times > 0) & (found.times < _LATEST_TIME)).all()):
        raise ValueError
    return found._replace(labels={name: str(value) for name, value in found.labels.items()})


def _items(pieces: Iterator[str], facts: LogFacts) -> Iterator[Any]:
    """None for one that cannot be decoded."""
    text = _more(pieces, 1000)
    if failure := _FAILURE.search(text[:1000]):
        raise InputError(f"{facts.name}: the query failed: {failure[1]!r}")
    position, ended = 0, False
    while True:
        start = _SERIES_START.search(text, position)
        # A series is whole once the next one has begun.
        if not ended and not (start and _SERIES_START.search(text, start.end())):
            text = text[start.start() :] if start else text[position:][-200:]
            # A match would keep the old text in memory.
            position, start, length = 0, None, len(text)
            if length > _LONGEST_SERIES:
                raise InputError(f"{facts.name}: a series is over 256 MiB long; split the query")
            text += _more(pieces, length // 4 + 1)
            ended = len(text) == length
            continue
        if start is None:
            return
        try:
            item, position = _plain(text, start) or _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            item, position = None, start.end()
        yield item
        del item


def _plain(text: str, start: re.Match[str]) -> tuple[Series, int] | None:
    """A series that has its labels and then only pairs of numbers, and where it ends."""
    labels, position = _DECODER.raw_decode(text, start.end() - 1)
    points = _POINTS_START.match(text, position) if isinstance(labels, dict) else None
    end = text.find("}", position)
    last = text.rfind("]", position, max(end, 0))
    if points is None or last <= points.end() or text[last + 1 : end].strip():
        return None
    position, parts = points.end(), []
    while position < last:
        cut = _BETWEEN_POINTS.search(text, position + _CHARACTERS_AT_ONCE, last)
        own = text[position : cut.start() if cut else last].encode()
        if own.translate(None, _OF_NUMBERS) + b"," != b'[,""],' * own.count(b"["):
            return None
        try:
            parts.append(packed(_NUMBERS.decode(b"[%b]" % own.translate(None, b"[]"))))
        except msgspec.MsgspecError:
            return None
        position = cut.end() if cut else last
    both = np.concatenate(parts)
    return Series(labels, both[::2], both[1::2]), end + 1


def _more(pieces: Iterator[str], characters: int) -> str:
    parts = []
    for piece in pieces:
        parts.append(piece)
        if (characters := characters - len(piece)) <= 0:
            break
    return "".join(parts)
