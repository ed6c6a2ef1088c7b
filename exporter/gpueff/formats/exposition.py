"""Reads Prometheus text a line at a time.

prometheus-client's parser gives up a whole page for one bad line. Saved pages have titles and
separators, and dcgm-exporter up to 4.8.2 escapes nothing, so here a bad line costs only itself.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

_LONGEST_LINE = 16 * 1024
_SAMPLE = re.compile(
    r"([a-zA-Z_:][a-zA-Z0-9_:]*)(?:[ \t]*\{(.*)\}[ \t]*|[ \t]+)"
    r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?Inf|NaN)"
    r"(?:[ \t]+(-?[0-9]{1,16}(?:\.[0-9]*)?))?"
)
_LABEL = re.compile(
    r'[ \t]*([a-zA-Z_][a-zA-Z0-9_]*)[ \t]*=[ \t]*"([^"\\]*(?:\\.[^"\\]*)*)"[ \t]*(?:,[ \t]*|\Z)'
)
_ESCAPE = re.compile(r'\\([\\"n])')


class Sample(NamedTuple):
    name: str
    # Without the empty ones, which to Prometheus are no labels.
    labels: Mapping[str, str]
    value: float
    # Seconds since the epoch, if the line says.
    time: float | None = None


def parse_sample(line: str) -> Sample | None:
    """None for a line that is not a sample."""
    found = _SAMPLE.fullmatch(line.strip()) if len(line) <= _LONGEST_LINE else None
    labels = _labels(found[2] or "") if found else None
    if found is None or labels is None:
        return None
    time = float(found[4]) if found[4] else None
    # Prometheus text counts milliseconds, and OpenMetrics seconds.
    return Sample(found[1], labels, float(found[3]), time / 1000 if time and time > 1e11 else time)


# Every family of a page repeats the same few label sets.
@lru_cache(maxsize=256)
def _labels(text: str) -> Mapping[str, str] | None:
    labels, position = {}, 0
    while position < len(text):
        found = _LABEL.match(text, position)
        if found is None:
            return None
        if found[2]:
            labels[found[1]] = _ESCAPE.sub(lambda m: "\n" if m[1] == "n" else m[1], found[2])
        position = found.end()
    return labels
