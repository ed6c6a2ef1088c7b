"""A device's state after each row, as analysis/judging.py finds it for one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpueff.analysis import states
from gpueff.analysis.accounts import Account
from gpueff.analysis.diagnosis import diagnose
from gpueff.analysis.hangs import shows_clear_work
from gpueff.analysis.judging import WITH_GAPS
from gpueff.analysis.phases import PHASES, Doing, Phase, doing, sends_to_host
from gpueff.analysis.states import STATES, State
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import Activity, activity_of, is_allocated, sample_misses_work
from gpueff.formats.blocks import Block, Flags, Floats, Places, changes, spans
from gpueff.formats.rounds import with_numbers
from gpueff.reporting.by_column.arrays import carried, latest, previous
from gpueff.reporting.by_column.episodes import BLIND, UNTOLD, Course, Followed, follow
from gpueff.reporting.by_column.many import for_each_row
from gpueff.reporting.by_column.windows import WindowColumns

# A state is given as its place here.
ALL_STATES = tuple(STATES.values())
_PLACES = {state.name: place for place, state in enumerate(ALL_STATES)}
_WIDTH = len(Activity._fields)


def place_of(state: State) -> int:
    return _PLACES[state.name]


def column_of(name: str, activity: Floats) -> Floats:
    column: Floats = activity[Activity._fields.index(name)]
    return column


class Shown(NamedTuple):
    """What each row shows by itself."""

    # By field of Activity.
    activity: Floats
    # 1, 0, or NaN where it cannot be told.
    allocated: Floats
    doing: Places
    sending: Flags
    stuck: Flags
    missed: Flags


class Judged(NamedTuple):
    """The attributes of an Account after each row."""

    allocated: Floats
    mean: Floats
    judged_on: Floats
    state: Floats
    windows: WindowColumns
    followed: Followed


def read(account: Account, block: Block, limits: Thresholds) -> Shown:
    """`block` has that one device."""

    def rule(numbers: Sequence[Any]) -> Sequence[Any]:
        reading = with_numbers(block.bases[0], dict(zip(block.fields, numbers, strict=True)))
        activity = activity_of(reading, account.peak)
        return (
            *activity,
            is_allocated(reading, activity, limits),
            BLIND if activity.kernel is None else doing(activity, limits).value,
            sends_to_host(activity, limits),
            reading.profiling_stuck,
            sample_misses_work(reading),
        )

    found = for_each_row(rule, [*map(block.column, block.fields)], _WIDTH + 5)
    allocated, now, *flags = found[_WIDTH:]
    return Shown(found[:_WIDTH], allocated, now.astype(np.intp), *(own > 0 for own in flags))


def judge(account: Account, block: Block, shown: Shown, limits: Thresholds) -> Judged:
    """Moves the account's window, phases and working power on to the block's end."""
    allocated = _in_use(account, block.seconds, shown, limits)
    in_use = allocated == 1
    turned = in_use != previous(in_use, bool(account.allocated))
    windows = WindowColumns(account.window, block.seconds, shown.activity, turned)
    windows.move_on(Activity._make)

    told = in_use & (shown.doing != BLIND)
    watched = ~np.isnan(previous(allocated, account.allocated))
    course = Course(
        np.where(told, shown.doing, UNTOLD),
        column_of("kernel", shown.activity),
        block.seconds,
        np.nan_to_num(block.times),
        np.zeros(len(in_use)),
        np.where(turned & in_use, watched, np.nan),
    )
    followed = follow(account.phases, course, limits)
    account.phases, phases = followed.after, followed.standing
    works, in_episode = course.doing == Doing.WORK.value, phases.phase == PHASES.index(Phase.WORK)
    steady = works & in_episode & (phases.ended == PHASES.index(None))
    begins, gap = works & ~steady, told & ~works & in_episode

    young = np.flatnonzero(steady & (phases.work_seconds < windows.seconds - 1e-6))
    mean, of_episode = windows.means_and_newest(young, phases.work_seconds[young])
    judged_on, alone = mean.copy(), np.flatnonzero(told & ~steady)
    judged_on[:, young], judged_on[:, alone] = of_episode, shown.activity[:, alone]
    watts = _working_watts(account, judged_on, steady, allocated == 0)
    state = _diagnosed(judged_on, np.where(works, watts, np.nan), in_use & ~told | works, limits)
    empty = states.IDLE_NO_PROCESS if any(block.claims.values()) else states.FREE
    for rows, found in (
        (np.isnan(allocated), states.UNKNOWN),
        (allocated == 0, empty),
        (course.doing == Doing.NOTHING.value, states.IDLE_WITH_PROCESS),
        (course.doing == Doing.SAVING.value, states.TRANSFER_BOUND),
        (begins & np.isin(state, [*map(place_of, WITH_GAPS)]), states.BUSY),
        (
            steady & (state == place_of(states.LAUNCH_BOUND)) & _in_bursts(windows, limits),
            states.STARVED,
        ),
    ):
        state[rows] = place_of(found)
    state = carried(state, ~gap, place_of(account.state))
    judged_on = carried(judged_on, ~gap, account.judged_on)
    return Judged(allocated, mean, judged_on, state, windows, followed)


def _in_use(account: Account, seconds: Floats, shown: Shown, limits: Thresholds) -> Floats:
    """Where neither memory nor processes are seen, a pause within a window is the job's."""
    unknown = np.isnan(shown.allocated)
    if not unknown.any():
        return shown.allocated
    before = max(account.mean.kernel or 0.0, account.mean.sm_active or 0.0)
    windows = WindowColumns(account.window, seconds, shown.activity, np.zeros(len(seconds), bool))
    kernel, sms = (windows.mean_of(column_of(n, windows.values)) for n in ("kernel", "sm_active"))
    works = shown.allocated == 1
    # Before each row, and after the last.
    in_use = [bool(account.allocated), *works.tolist()]
    began, rests = None, latest(~works).tolist()
    # Row by row: the window starts again with each use, which moves the end of that use.
    for row in np.flatnonzero(unknown).tolist():
        if in_use[row]:
            work_start = rests[row - 1] + 1 if row else 0
            began = began if in_use[work_start] else work_start
            recent = max(kernel(row - 1, began), sms(row - 1, began)) if row else before
            in_use[row + 1] = recent >= limits.idle_kernel
    return np.where(in_use[1:], 1.0, shown.allocated)


def _working_watts(account: Account, judged_on: Floats, steady: Flags, empty: Flags) -> Floats:
    def rule(numbers: Sequence[Any]) -> Sequence[Any]:
        mean = Activity._make(numbers)
        return (mean.power_watts if shows_clear_work(mean) else None,)

    (watts,) = for_each_row(rule, [*judged_on], 1, steady)
    if not empty[0] and account.working_watts is not None:
        watts[0] = np.fmax(watts[0], account.working_watts)
    for start, end in spans(changes(empty)):
        np.fmax.accumulate(watts[start:end], out=watts[start:end])
    account.working_watts = None if np.isnan(watts[-1]) else float(watts[-1])
    return np.asarray(watts)


def _diagnosed(judged_on: Floats, watts: Floats, where: Flags, limits: Thresholds) -> Floats:
    def rule(numbers: Sequence[Any]) -> Sequence[Any]:
        return (place_of(diagnose(Activity._make(numbers[:-1]), limits, numbers[-1])),)

    state: Floats = for_each_row(rule, [*judged_on, watts], 1, where)[0]
    return state


def _in_bursts(windows: WindowColumns, limits: Thresholds) -> Flags:
    exact = ~np.isnan(column_of("engine_active", windows.values))
    kernels = np.where(exact, column_of("kernel", windows.values), 0.0)
    full = windows.totals(kernels * (kernels >= limits.steady_kernel))
    has_empty = windows.totals(exact & (kernels < limits.idle_kernel)) > 0
    return has_empty & (2 * full > windows.totals(kernels))
