"""A block as few ticks, from which the ledger books what it would have from every row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gpueff.analysis.accounts import Account
from gpueff.analysis.peaks import Peak, find_peak
from gpueff.analysis.phases import doing
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import activity_of, is_allocated
from gpueff.formats.blocks import Block, Floats, pressures_of, with_nones, with_sides
from gpueff.formats.folding import HIGHEST
from gpueff.formats.rounds import Host, with_numbers
from gpueff.formats.row_groups import RowGroups
from gpueff.formats.row_kinds import KindFinder
from gpueff.formats.tick_lengths import Follower
from gpueff.formats.tick_plan import TickPlan
from gpueff.model import UNATTRIBUTED, DeviceKey, Tick


class Folder:
    """Takes each device's blocks in order. A card's instances, and a holder's GPUs, share ticks."""

    def __init__(self, limits: Thresholds, peaks: Mapping[str, Peak] | None = None) -> None:
        self._limits, self._peaks = limits, peaks
        self._known_peaks: dict[str, Peak | None] = {}
        self._finder = KindFinder(limits)
        self._followers: dict[DeviceKey, Follower] = defaultdict(lambda: Follower(limits))

    def ticks(self, block: Block) -> Iterator[tuple[Tick, Host]]:
        for places in judged_together(block):
            yield from self._ticks(block.of_devices(places))

    def follow(self, tick: Tick) -> None:
        """Tell it of a tick that goes to the ledger without it, before or between its own."""
        for reading in tick.readings:
            follower, activity = self._followers[reading.device.key], activity_of(reading, None)
            follower.held_by(tick.claims.get(reading.device.key, ()))
            follower.found_empty(is_allocated(reading, activity, self._limits) is False)
            now = None if activity.kernel is None else doing(activity, self._limits)
            follower.advance(now, activity.kernel or 0.0, tick.seconds)

    def take_over(self, account: Account) -> None:
        """Tell it where a device stands after rows that it was not shown."""
        follower = self._followers[account.device.key] = Follower(self._limits)
        follower.take_over(account)

    def _peak(self, model: str) -> Peak | None:
        if model not in self._known_peaks:
            self._known_peaks[model] = find_peak(model, self._peaks)
        return self._known_peaks[model]

    def _ticks(self, block: Block) -> Iterator[tuple[Tick, Host]]:
        peaks = [self._peak(base.device.model) for base in block.bases]
        kinds, followers = [], []
        for place, (base, peak) in enumerate(zip(block.bases, peaks, strict=True)):
            kinds.append(self._finder.kinds(base, block.fields, block.values[:, place], peak))
            followers.append(self._followers[base.device.key])
            followers[-1].held_by(block.claims.get(base.device.key, ()))
        fold = RowGroups(
            list(TickPlan(block, kinds, followers, self._limits).ticks()), block.seconds
        )
        sides = {
            side: with_nones(fold.highest(own) if side.name == "memory_bytes" else fold.mean(own))
            for side, own in block.sides.items()
        }
        hosts = {name: with_nones(fold.mean(own)) for name, own in block.host.items()}
        rows = with_nones(_device_means(block, fold, peaks), block.fields)
        times = np.nan_to_num(block.times[fold.last_rows])
        clocks = zip(times.tolist(), fold.seconds.tolist(), strict=True)
        for place, (time, seconds) in enumerate(clocks):
            readings = tuple(
                with_numbers(base, dict(zip(block.fields, row, strict=True)))
                for base, row in zip(block.bases, rows[place], strict=True)
            )
            numbers = {side: own[place] for side, own in sides.items()}
            claims = with_sides(block.claims, numbers)
            host = {name: own[place] for name, own in hosts.items() if own[place] is not None}
            yield Tick(time, seconds, readings, claims, pressures_of(numbers)), host or None


def _device_means(block: Block, fold: RowGroups, peaks: Sequence[Peak | None]) -> Floats:
    columns = {name: block.values[..., place] for place, name in enumerate(block.fields)}
    means = {n: (fold.highest if n in HIGHEST else fold.mean)(own) for n, own in columns.items()}
    if "sm_active" in columns:
        # The ledger raises each row's kernel time to its SM activity.
        counted = means.get("engine_active", np.nan)
        for name in columns.keys() & {"engine_active", "utilization"}:
            raised = fold.mean(np.fmax(columns[name], columns["sm_active"]))
            is_kernel = np.isnan(counted) | (name == "engine_active")
            means[name] = np.where(is_kernel & (means[name] > 0), raised, means[name])
    if "tensor_active" in columns and "sm_clock_hertz" in columns:
        # The clock that counts is the one at which the tensor cores worked, up to their peak.
        most = np.array([peak.quote_clock_mhz * 1e6 if peak else np.inf for peak in peaks])
        work = fold.mean(np.minimum(columns["tensor_active"] * columns["sm_clock_hertz"], most))
        clock = means["sm_clock_hertz"]
        np.divide(work, means["tensor_active"], out=clock, where=means["tensor_active"] > 0)
    return np.stack(list(means.values()), axis=2) if means else block.values[fold.last_rows]


def judged_together(block: Block) -> list[list[int]]:
    """The places of the devices that are judged beside each other."""
    groups: list[tuple[set[object], list[int]]] = []
    for place, base in enumerate(block.bases):
        holders = {claim.holder for claim in block.claims.get(base.device.key, ())} - {UNATTRIBUTED}
        ties: set[object] = {(h.workload, h.namespace, h.hpc_job) for h in holders}
        ties.add(base.device.uuid)
        joined = [group for group in groups if group[0] & ties]
        groups = [group for group in groups if not group[0] & ties]
        places = sorted([place, *(other for _, others in joined for other in others)])
        groups.append((ties.union(*(others for others, _ in joined)), places))
    return [places for _, places in groups]
