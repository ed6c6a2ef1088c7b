"""Tells GPUs apart in a log that has no column for it. nvidia-smi lists them in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, pairwise

from gpueff.errors import InputError
from gpueff.formats.rounds import LogFacts
from gpueff.formats.tables import columns
from gpueff.formats.tables.rows import Row

_SAMPLE_ROWS = 400
_MOST_GPUS = 16
# nvidia-smi takes some milliseconds for each GPU.
_LONGEST_QUERY_SECONDS = 0.25
_SURELY_ONE_QUERY_SECONDS = 0.01


def is_unnamed(row: Row) -> bool:
    return not row.block.layout.names_gpus


def number_rows(rows: Iterator[Row], given: int | None, facts: LogFacts) -> Iterable[Row]:
    """The rows, each with its GPU's index added to its identity."""
    sample = list(islice(rows, _SAMPLE_ROWS))
    times = [time for row in sample if (time := _time(row)) is not None]
    pause, seen = _bursts(times)
    count = given or _count(sample, times, seen, facts)
    everything = chain(sample, rows)
    if count > 1 and seen == count:
        return Bursts(everything, pause, count, facts)
    return (_numbered(row, row.position % count) for row in everything)


def _count(sample: Sequence[Row], times: Sequence[float], seen: int, facts: LogFacts) -> int:
    if seen > 1 and any(time % 1 for time in times):
        facts.note(
            f"The log has no index column. Its rows come in bursts of {seen}, and are read as "
            f"{seen} GPUs; --gpu-count overrides that."
        )
        return seen
    if seen == 1 and len(times) < len(sample):
        blocks = [len(list(rows)) for _, rows in groupby(sample, key=lambda row: id(row.block))]
        seen = _steady_size(blocks) if len(blocks) > 1 else 1
    if seen > 1:
        raise InputError(
            f"{facts.name}: there is no index column, and rows come in groups of {seen}: that may "
            f"be {seen} GPUs or one. Say which with --gpu-count {seen} or --gpu-count 1"
        )
    if columns.MODEL in sample[0].block.layout.identity:
        place = sample[0].block.layout.identity.index(columns.MODEL)
        if len({row.identity[place].strip() for row in sample if not _other(row, sample)}) > 1:
            raise InputError(
                f"{facts.name}: there is no index column, and rows name different models; "
                "say how many GPUs take turns with --gpu-count"
            )
    if len(times) < len(sample) > 1:
        facts.note(
            "The log has no index column, so all rows are read as one GPU. "
            "If several take turns, give --gpu-count."
        )
    return 1


def _other(row: Row, sample: Sequence[Row]) -> bool:
    return row.block.layout is not sample[0].block.layout


def _time(row: Row) -> float | None:
    try:
        return None if row.stamp is None else row.block.layout.stamp(row.stamp).seconds
    except ValueError:
        return None


def _bursts(times: Sequence[float]) -> tuple[float, int]:
    """The pause that sets one query's rows off from the next's, and how many rows a query has."""
    steps = [abs(later - earlier) for earlier, later in pairwise(times)]
    if not steps:
        return 0.0, 1
    short = sorted(steps)[len(steps) // 4]
    if short > _LONGEST_QUERY_SECONDS:
        return 0.0, 1
    if len(times) <= _MOST_GPUS and max(steps) <= _SURELY_ONE_QUERY_SECONDS:
        return _SURELY_ONE_QUERY_SECONDS, len(times)
    # Within a query the steps vary much, so the pause is set by the long steps between queries.
    long = sorted(steps)[-1 - len(steps) // (2 * _MOST_GPUS)]
    pause = max(long / 2, 3 * short)
    ends = [0, *(place for place, step in enumerate(steps, 1) if step > pause), len(times)]
    sizes = [end - start for start, end in pairwise(ends)]
    return pause, _steady_size(sizes) if len(sizes) > 1 else 1


def _steady_size(sizes: Sequence[int]) -> int:
    """The size that nearly all groups have; the last may be cut off."""
    size, times = Counter(sizes[:-1]).most_common(1)[0]
    return size if size <= _MOST_GPUS and times >= 0.8 * (len(sizes) - 1) else 1


@dataclass
class Bursts:
    """Numbers the rows that come together, between two pauses."""

    rows: Iterable[Row]
    pause: float
    count: int
    facts: LogFacts

    def __iter__(self) -> Iterator[Row]:
        burst: list[Row] = []
        before = None
        for row in self.rows:
            time = _time(row)
            if time and before and abs(time - before) > self.pause:
                self._skip(burst)
                burst = []
            burst.append(row)
            before = time or before
            if len(burst) == self.count:
                yield from map(_numbered, burst, range(self.count))
                burst = []
        self._skip(burst)

    def _skip(self, burst: Sequence[Row]) -> None:
        for row in burst:
            why = "a row beside it is missing, so its GPU cannot be told"
            self.facts.skip(row.line, row.text, why)


def _numbered(row: Row, index: int) -> Row:
    return Row(*row[:3], (*row.identity, str(index)), *row[4:])
