"""Which rows of a block make each tick. The order of work and rest is kept."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from gpueff.analysis.phases import Doing
from gpueff.analysis.thresholds import Thresholds
from gpueff.formats.blocks import Block, Flags, Floats, Places, changes, running, spans
from gpueff.formats.row_kinds import NOT_KNOWN, SAVING, WORK, Kinds
from gpueff.formats.steady import Signals
from gpueff.formats.tick_lengths import Follower
from gpueff.model import TRAFFIC_FIELDS, Pressure

# The longer a stretch, the larger the changes that hide in its noise.
_MOST_ROWS, _MOST_WINDOWS = 256, 60
# The host's causes, and the pauses of a sharer, are not followed: ticks are kept short instead.
_WINDOWS_WITH_PRESSURES, _WINDOWS_WITH_SHARERS = 3, 12
_DOINGS = {NOT_KNOWN: None, **{now.value: now for now in Doing}}


class TickPlan:
    """For devices that share their ticks. `block` has only those."""

    def __init__(
        self,
        block: Block,
        kinds: Sequence[Kinds],
        followers: Sequence[Follower],
        limits: Thresholds,
    ) -> None:
        self._block, self._kinds, self._followers, self._limits = block, kinds, followers, limits
        elapsed = running(block.seconds)
        self._elapsed: list[float] = elapsed.tolist()
        kernels = np.nan_to_num(np.stack([own.kernel for own in kinds], axis=1))
        self._kernel_seconds = running(kernels * block.seconds[:, None])
        self._signals = Signals(self._shares(kernels), elapsed, limits.window_seconds)
        # A gap within work counts as that work.
        gaps = np.stack([_gaps(own, elapsed, limits) for own in kinds], axis=1)
        self._gaps = gaps
        self._gaps_before = running(np.logical_or.reduce(gaps, axis=1))
        self._doing = np.where(gaps, WORK, np.stack([own.doing for own in kinds], axis=1))
        self._allocated = np.where(gaps, 1, np.stack([own.allocated for own in kinds], axis=1))
        self._marks = np.stack([own.marks for own in kinds], axis=1)
        self._marks_before = running(changes(self._marks))

    def ticks(self) -> Iterator[range | Places]:
        """Each row is in exactly one."""
        starts = changes(self._doing) | changes(self._allocated) | (self._block.gaps > 0)
        self._cut_around_waiting(starts)
        longest = self._cut_for_holders(starts)
        for start, end in spans(starts):
            doings = [_DOINGS[now] for now in self._doing[start].tolist()]
            for follower, held in zip(
                self._followers, self._allocated[start].tolist(), strict=True
            ):
                follower.found_empty(held == 0)
            at_rest = all(now is Doing.NOTHING for now in doings)
            for part in [(start, end)] if at_rest else self._steady_parts(start, end):
                yield from self._followed(*part, doings, longest)

    def _cut_around_waiting(self, starts: Flags) -> None:
        """The least work in a mean rules out a hang, so no row of work may join one."""
        block, limits = self._block, self._limits
        if not {"tensor_active", "dram_active"}.issubset(block.fields):
            return
        for place, own in enumerate(self._kinds):
            columns = dict(zip(block.fields, block.values[:, place].T, strict=True))
            plain_math = [columns[n] for n in ("fp32_active", "fp64_active") if n in columns]
            math = np.fmax.reduce([columns["tensor_active"], *plain_math])
            waiting = (own.kernel >= limits.steady_kernel) & (math <= limits.stalled_math)
            waiting &= columns["dram_active"] < limits.stalled_dram
            for start, end in spans(changes(waiting)) if waiting.any() else ():
                seconds = self._elapsed[end] - self._elapsed[start]
                if waiting[start] and seconds >= limits.window_seconds:
                    starts[start] = True
                    starts[end : end + 1] = True

    def _cut_for_holders(self, starts: Flags) -> float:
        """Cuts where a sharer starts or stops. Gives the longest tick that the holders allow."""
        windows = np.inf
        for side, column in self._block.sides.items():
            if side.name in Pressure._fields:
                windows = min(windows, _WINDOWS_WITH_PRESSURES)
            elif side.name == "utilization" and len(self._block.claims[side.device]) > 1:
                windows = min(windows, _WINDOWS_WITH_SHARERS)
                read = np.flatnonzero(~np.isnan(column))
                turns = read[changes(column[read] > 0)]
                starts[turns] = starts[np.minimum(turns + 1, len(starts) - 1)] = True
        return windows * self._limits.window_seconds

    def _shares(self, kernels: Floats) -> Floats:
        """Roots, because a hang differs from light work by a few percent."""
        block = self._block
        columns = [kernels]
        for place, name in enumerate(block.fields):
            if name.endswith("_active") and name != "engine_active":
                columns.append(np.sqrt(block.values[..., place]))
            elif name in TRAFFIC_FIELDS:
                copying = block.values[..., place] / self._limits.copy_speed_bytes_per_second
                columns.append(np.sqrt(np.minimum(copying, 1.0)))
        return np.nan_to_num(np.concatenate(columns, axis=1), copy=False)

    def _steady_parts(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        while start < end:
            by_time = self._row_after(start, _MOST_WINDOWS * self._limits.window_seconds)
            stop = min(end, max(start + _MOST_ROWS, by_time))
            yield from self._signals.steady_parts(start, stop)
            start = stop

    def _followed(
        self, start: int, end: int, doings: Sequence[Doing | None], longest: float
    ) -> Iterator[range | Places]:
        if self._mixed(start, end):
            # Kinds that take turns are told apart within a window, which the ledger sees whole.
            longest = min(longest, self._limits.window_seconds)
        levels = self._kernels(start, end)
        while start < end:
            allowed = min(map(Follower.longest_tick, self._followers, doings, levels))
            stop = min(end, self._row_after(start, min(longest, allowed)))
            kernels = self._kernels(start, stop)
            seconds = self._elapsed[stop] - self._elapsed[start]
            for follower, now, kernel in zip(self._followers, doings, kernels, strict=True):
                follower.advance(now, kernel, seconds)
            faint = self._gaps_before[stop] > self._gaps_before[start] and any(
                now is Doing.WORK and kernel < self._limits.idle_kernel
                for now, kernel in zip(doings, kernels, strict=True)
            )
            if faint or self._mixed(start, stop):
                yield from self._by_kind(start, stop)
            else:
                yield range(start, stop)
            start = stop

    def _by_kind(self, start: int, end: int) -> Sequence[range | Places]:
        places: dict[tuple[int, ...], list[int]] = {}
        for place, marks in enumerate(self._marks[start:end].tolist(), start):
            places.setdefault(tuple(marks), []).append(place)
        groups = [np.array(group) for group in places.values()]
        if all(map(self._stays_work, groups)):
            return groups
        # Its gaps, put together, would read as a pause.
        turns = changes(self._marks[start:end]) | changes(self._gaps[start:end])
        return [range(start + first, start + last) for first, last in spans(turns)]

    def _stays_work(self, rows: Places) -> bool:
        gappy = self._gaps[rows].any(axis=0)
        if not gappy.any():
            return True
        kernel_seconds = (self._kernel_seconds[rows + 1] - self._kernel_seconds[rows]).sum(axis=0)
        least = self._limits.idle_kernel * self._block.seconds[rows].sum()
        return bool((kernel_seconds[gappy] > least).all())

    def _mixed(self, start: int, end: int) -> bool:
        return bool(self._marks_before[end] > self._marks_before[start + 1])

    def _kernels(self, start: int, end: int) -> list[float]:
        seconds = self._elapsed[end] - self._elapsed[start]
        return list(((self._kernel_seconds[end] - self._kernel_seconds[start]) / seconds).tolist())

    def _row_after(self, start: int, seconds: float) -> int:
        """The end of the rows from `start` that fit into that time; one row always does."""
        return max(
            start + 1, bisect_right(self._elapsed, self._elapsed[start] + seconds + 1e-6) - 1
        )


def _gaps(kinds: Kinds, elapsed: Floats, limits: Thresholds) -> Flags:
    """The rows of each rest that has work on both sides, and is too short to be a pause."""
    resting = kinds.doing != WORK
    starts = np.flatnonzero(changes(resting))
    ends = np.append(starts[1:], len(resting))
    unusual = (kinds.doing == SAVING) | (kinds.doing == NOT_KNOWN) | (kinds.allocated == 0)
    short = resting[starts] & (elapsed[ends] - elapsed[starts] <= limits.pause_seconds)
    short &= ~np.logical_or.reduceat(unusual, starts)
    short[[0, -1]] = False
    return np.repeat(short, ends - starts)
