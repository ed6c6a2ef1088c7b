"""Keeps an export's samples in a temporary file, since the last may belong beside the first."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np

from gpueff.errors import InputError
from gpueff.formats.blocks import Floats, Places
from gpueff.formats.rounds import LogFacts
from gpueff.model import MEBIBYTE

_IN_MEMORY = 8 * MEBIBYTE
_SAMPLES_AT_ONCE = 100_000


class Stored(NamedTuple):
    file: IO[bytes]
    offset: int
    size: int

    def read(self, start: int = 0, end: int | None = None) -> Floats:
        self.file.seek(self.offset + 8 * start)
        return np.frombuffer(self.file.read(8 * ((self.size if end is None else end) - start)))


def store(file: IO[bytes], numbers: Floats) -> Stored:
    stored = Stored(file, file.seek(0, 2), numbers.size)
    file.write(np.ascontiguousarray(numbers).data)
    return stored


@contextmanager
def spool(facts: LogFacts) -> Iterator[IO[bytes]]:
    """A small export never reaches the disk."""
    try:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            yield file
    except OSError as error:
        raise InputError(
            f"{facts.name}: a long export needs a temporary file ({error.strerror or error}); "
            "set TMPDIR to a folder with room for it"
        ) from None


class Samples:
    """Takes samples of numbered series in any order, and gives each series' in that order."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._waiting: list[tuple[Places, Floats, Floats]] = []
        self._count = 0
        # Pairs of time and value, sorted by series, and where each series' begin.
        self._sorted: list[tuple[Stored, Places]] = []

    def extend(self, series: Places, times: Floats, values: Floats) -> None:
        self._waiting.append((series, times, values))
        self._count += len(series)
        if self._count >= _SAMPLES_AT_ONCE:
            self._put_away()

    def of(self, series: int) -> tuple[Floats, Floats]:
        """Its times and values."""
        if self._count:
            self._put_away()
        parts = [
            pairs.read(*starts[series : series + 2].tolist())
            for pairs, starts in self._sorted
            if series + 1 < len(starts)
        ]
        both = np.concatenate([np.empty(0), *parts])
        return both[::2], both[1::2]

    def _put_away(self) -> None:
        series, times, values = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._count = [], 0
        counts = np.bincount(series + 1)
        # numpy sorts small integers in linear time.
        order = series.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
        pairs = np.column_stack([times, values]).take(order, axis=0)
        self._sorted.append((store(self._file, pairs), 2 * counts.cumsum()))
