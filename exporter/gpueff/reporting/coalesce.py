"""A log as what is booked: a tick for each round of a short one, and blocks of a long one."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from gpueff.analysis.peaks import Peak, find_peak
from gpueff.analysis.thresholds import Thresholds
from gpueff.formats.folding import Rows
from gpueff.formats.rounds import Host, Part, Round, as_rounds
from gpueff.model import Tick
from gpueff.reporting.runs import count_rounds, runs

if TYPE_CHECKING:
    from gpueff.formats.blocks import Block

__all__ = ["FULL_RESOLUTION_ROWS", "Coalescer", "Host"]

# No row is folded before so many were booked one by one: 20 minutes of 8 GPUs at 1 Hz.
FULL_RESOLUTION_ROWS = 10_000
# The ledger's cost for a tick grows with the number of ticks in its window.
_SHORTEST_SECONDS = 0.04
# Fewer rounds are booked faster one by one than as a block.
_FEWEST_ROUNDS = 50
# A run of parts ends only between two, so none may be large.
_PIECE_ROUNDS = 1000


class Step(NamedTuple):
    tick: Tick
    host: Host


class Coalescer:
    def __init__(
        self,
        limits: Thresholds,
        peaks: Mapping[str, Peak] | None = None,
        full_resolution_rows: int = FULL_RESOLUTION_ROWS,
    ) -> None:
        self._limits, self._peaks = limits, peaks
        self._rows_left = full_resolution_rows

    def ticks(self, rounds: Iterable[Round]) -> Iterator[Step]:
        for each in self.ticks_and_blocks(rounds):
            yield from [each] if isinstance(each, Step) else self._steps([each])

    def ticks_and_blocks(self, parts: Iterable[Part]) -> Iterator[Step | Block]:
        for run in runs(_taking_time(parts)):
            first = self._rounds_before_a_block(run)
            if sum(map(count_rounds, run)) < first + _FEWEST_ROUNDS:
                yield from self._steps(run)
                continue
            # Only a long log is worth the time that numpy takes to load.
            from gpueff.formats.blocks import Block

            block = Block.joined(run)
            run.clear()
            if first:
                yield from self._steps([block.part(slice(first))])
                block = block.part(slice(first, None))
            yield block
            del block

    def _rounds_before_a_block(self, run: Sequence[Part]) -> int:
        """None need go first if a reader has made a block already, and no card of it is folded."""
        if self._rows_left <= 0:
            return 0
        if block := next((part for part in run if not isinstance(part, Round)), None):
            from gpueff.reporting.by_column.booking import plain_places

            if len(plain_places(block)) == len(block.bases):
                return 0
        return math.ceil(self._rows_left / (len(run[0].bases) or 1))

    def _steps(self, parts: Iterable[Part]) -> Iterator[Step]:
        for run in runs(as_rounds(parts), _SHORTEST_SECONDS):
            self._rows_left -= len(run) * (len(run[0].bases) or 1)
            yield from self._instant(run)

    def _instant(self, run: Sequence[Round]) -> Iterator[Step]:
        """Rounds within so short a time that their order says nothing."""
        first = run[0]
        if len(run) == 1:
            yield Step(first.tick(), first.host)
            return
        by_device = zip(first.bases, zip(*(each.rows for each in run), strict=True), strict=True)
        devices = [Rows(base, first.fields, rows) for base, rows in by_device]
        kinds = [
            rows.kinds(find_peak(base.device.model, self._peaks), self._limits) or [None] * len(run)
            for base, rows in zip(first.bases, devices, strict=True)
        ]
        places: dict[Hashable, list[int]] = {}
        for place, kind in enumerate(zip(*kinds, strict=True)):
            places.setdefault(kind, []).append(place)
        for part in places.values():
            weights, last = [run[place].seconds for place in part], run[part[-1]]
            readings = tuple(rows.part(part).mean(weights) for rows in devices)
            pressures = {k: own for place in part for k, own in run[place].pressures.items()}
            tick = Tick(last.time or 0.0, sum(weights), readings, last.claims, pressures)
            yield Step(tick, _mean_host(run))


def _taking_time(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        if not isinstance(part, Round):
            block = part if part.seconds.all() else part.part(part.seconds > 0)
            yield from block.pieces(_PIECE_ROUNDS)
        elif part.seconds > 0:
            yield part


def _mean_host(run: Sequence[Round]) -> Host:
    hosts = [each.host for each in run if each.host]
    names = {name for host in hosts for name in host}
    return {name: fmean(host[name] for host in hosts if name in host) for name in names} or None
