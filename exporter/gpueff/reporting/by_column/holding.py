"""The one holder of a device after each row: its phases, its host, and its cause of lost time."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from gpueff.analysis.accounts import Account, HolderAccount
from gpueff.analysis.causes import CAUSES
from gpueff.analysis.host_causes import HostWatch
from gpueff.analysis.lost_time import cause_of, saves_again
from gpueff.analysis.phases import Phases, Standing
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import Activity
from gpueff.analysis.window import Window
from gpueff.formats.blocks import Block, Flags, Floats, Side
from gpueff.model import Pressure
from gpueff.reporting.by_column.episodes import BLIND, DOINGS, UNTOLD, Course, follow
from gpueff.reporting.by_column.hosts import watch_host
from gpueff.reporting.by_column.judging import ALL_STATES, Judged, Shown, column_of
from gpueff.reporting.by_column.many import for_each_row

# A cause is given as its place here.
ALL_CAUSES = tuple(CAUSES.values())
_PLACES = {cause.name: place for place, cause in enumerate(ALL_CAUSES)}
_JUDGED, _PHASES = len(Activity._fields), len(Activity._fields) + len(Standing._fields)


class Held(NamedTuple):
    there: Flags
    # NaN where it is not there, or kernel time was not measured.
    cause: Floats
    saves_again: Flags
    standing: Standing
    # What `pose` takes.
    situations: Sequence[Floats]


def hold(
    account: Account,
    holder: HolderAccount,
    block: Block,
    shown: Shown,
    judged: Judged,
    limits: Thresholds,
) -> Held:
    """Moves the holder's phases and host on to the block's end."""
    # Without a claim, the holder is whoever uses the device, and each use is another's.
    claimed = any(block.claims.values())
    there = claimed | (judged.allocated == 1)
    sent = np.nan_to_num(column_of("pcie_transmit_bytes_per_second", shown.activity))
    course = judged.followed.course._replace(
        doing=np.where(there, shown.doing, UNTOLD),
        sent_bytes=shown.sending * sent * block.seconds,
        restarts=np.where(claimed, np.nan, judged.followed.course.restarts),
    )
    followed = follow(holder.phases, course, limits, like=judged.followed)
    holder.phases, standing = followed.after, followed.standing
    told = there & (shown.doing != BLIND)
    situations = [
        *judged.judged_on,
        *standing,
        *_host(account, holder, block, course, standing, told),
    ]
    kernels = np.nan_to_num(column_of("kernel", judged.windows.values))
    posed, posed_holder = copy(account), copy(holder)
    posed.window = Window(np.inf)

    def rule(numbers: Sequence[Any]) -> Sequence[Any]:
        state, now, kernel, sending, seconds, mean, lowest, count, *situation = numbers
        pose(posed, posed_holder, state, situation)
        # Of the window, the rules ask only for its mean, its lowest row, and whether it has three.
        posed.mean = Activity(mean)
        posed.window.clear()
        for _ in range(int(count)):
            posed.window.add(1.0, Activity(lowest))
        cause = cause_of(posed, posed_holder, DOINGS[int(now)], kernel, sending, seconds, limits)
        return _PLACES[cause.name], saves_again(posed_holder)

    columns = (
        *(judged.state, shown.doing, course.kernel, shown.sending, block.seconds),
        column_of("kernel", judged.mean),
        judged.windows.lowest(kernels),
        np.minimum(judged.windows.totals(np.ones(len(kernels))), 3),
    )
    cause, again = for_each_row(rule, [*columns, *situations], 2, told)
    return Held(there, cause, again > 0, standing, situations)


def pose(account: Account, holder: HolderAccount, state: Any, situation: Sequence[Any]) -> None:
    """Makes both look as they did after a row."""
    account.state = holder.state = ALL_STATES[int(state)]
    account.judged_on = Activity._make(situation[:_JUDGED])
    holder.phases = Phases.showing(Standing._make(situation[_JUDGED:_PHASES]))
    window = Window(np.inf)
    *means, early = situation[_PHASES:]
    if early is not None:
        window.add(1.0, means)
    holder.host = HostWatch.resumed(window, 0.0, early=early)


def _host(
    account: Account,
    holder: HolderAccount,
    block: Block,
    course: Course,
    standing: Standing,
    told: Flags,
) -> Floats:
    nothing = np.full(len(told), np.nan)
    sides = [Side(account.device.key, holder.claim.holder, name) for name in Pressure._fields]
    if not (holder.host.window.seconds or block.sides.keys() & sides):
        return nothing[None]
    pressures = np.stack([block.sides.get(side, nothing) for side in sides])
    restarts = ~np.isnan(course.restarts)
    holder.host, found = watch_host(
        holder.host, pressures, block.seconds * told, standing.work_seconds, restarts
    )
    return found
