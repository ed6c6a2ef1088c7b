"""Counts a block's rows. Those that were judged alike count as one tick, with their means."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpueff.analysis import states
from gpueff.analysis.accounts import HolderAccount, Seconds
from gpueff.analysis.charging import charge
from gpueff.analysis.health import count_time
from gpueff.analysis.lost_time import charge_lost_time
from gpueff.analysis.utilization import SIGNALS, Activity
from gpueff.formats.blocks import Block, Floats, Places, Side, with_nones
from gpueff.formats.rounds import fill
from gpueff.formats.row_groups import RowGroups
from gpueff.reporting.by_column.arrays import alike, latest, row_of
from gpueff.reporting.by_column.holding import ALL_CAUSES, Held, pose
from gpueff.reporting.by_column.judging import ALL_STATES, Judged, Shown, column_of, place_of
from gpueff.reporting.history import SIGNS_OF_ACTIVITY, DeviceHistory
from gpueff.reporting.totals import Totals

_MEMORY = "memory_used_bytes"


def charge_block(
    history: DeviceHistory,
    holder: HolderAccount,
    block: Block,
    shown: Shown,
    judged: Judged,
    held: Held,
) -> None:
    """Leaves the account and its holder as the last row does."""
    account, phases, host, claim = history.account, holder.phases, holder.host, holder.claim
    _add_to_timeline(history, block.seconds, shown, judged, held)
    used = block.column(_MEMORY)
    own = block.sides.get(Side(account.device.key, claim.holder, "memory_bytes"), used * np.nan)
    groups = RowGroups(_judged_alike(block, shown, judged, held, own), block.seconds)
    activities, means = (
        with_nones(np.stack([groups.mean(column) for column in columns], axis=1))
        for columns in (shown.activity, judged.mean)
    )
    rows = with_nones(block.values[groups.last_rows, 0], block.fields)
    most_used, most_own = with_nones(groups.highest(used)), with_nones(groups.highest(own))
    for place, last in enumerate(groups.last_rows.tolist()):
        seconds = float(groups.seconds[place])
        activity, account.mean = Activity._make(activities[place]), Activity._make(means[place])
        reading = fill(block.bases[0], block.fields, rows[place])
        account.reading = reading._replace(memory_used_bytes=most_used[place])
        holder.claim = claim._replace(memory_bytes=most_own[place])
        account.allocated = None if np.isnan(in_use := judged.allocated[last]) else bool(in_use)
        account.current = (holder,) if held.there[last] else ()
        pose(account, holder, judged.state[last], row_of(held.situations, last))
        holder.cause = None if np.isnan(cause := held.cause[last]) else ALL_CAUSES[int(cause)]

        count_time(account.health, activity.power_watts, account.reading.clock_reasons, seconds)
        allocated = bool(shown.allocated[last] == 1)
        charge(account, activity, seconds, activity.power_watts, allocated=allocated)
        if holder.cause:
            charge_lost_time(account, activity.kernel or 0.0, seconds)
        account.reading = reading
        history.count(seconds, None)
    if starved := history.in_states.get(states.STARVED):
        starving = judged.state == place_of(states.STARVED)
        starved.host.add_columns(block.seconds * starving, block.host)
    account.mean = Activity._make(row_of(judged.mean, -1))
    holder.phases, holder.host = phases, host


def _judged_alike(
    block: Block, shown: Shown, judged: Judged, held: Held, own_memory: Floats
) -> list[Places]:
    """Rows over which all that is counted is linear, in the order in which they last occur."""
    stall = latest(judged.state == place_of(states.STALLED))
    measures = (_MEMORY, "memory_total_bytes", *SIGNS_OF_ACTIVITY)
    columns = [
        *(judged.state, judged.allocated, shown.allocated == 1, shown.missed),
        *(held.cause, held.saves_again, block.column("clock_reasons")),
        *np.isnan(shown.activity),
        *np.isnan(judged.mean),
        *np.isnan([own_memory, *map(block.column, measures)]),
        # These tell whether a job went back to work after its last stall.
        stall == stall[-1],
        held.standing.rest_seconds > 0,
        np.isnan(column_of("tensor_active", judged.judged_on)),
    ]
    return sorted(alike(columns, len(block.seconds)), key=lambda rows: rows[-1])


def _add_to_timeline(
    history: DeviceHistory, seconds: Floats, shown: Shown, judged: Judged, held: Held
) -> None:
    lengths: Any = seconds
    signals: dict[str, Any] = dict(zip(SIGNALS, shown.activity, strict=False))
    # Seconds only adds up what it is given, so it can hold a column for each counter.
    each_row = Seconds(
        lengths,
        lengths * held.there,
        lengths * (shown.allocated == 1),
        {name: np.nan_to_num(own) * lengths * held.there for name, own in signals.items()},
        {name: ~np.isnan(own) * lengths for name, own in signals.items()},
        states={each.name: lengths * (judged.state == place_of(each)) for each in ALL_STATES},
    )
    moments = history.seconds + seconds.cumsum()

    def totals_at(rows: Sequence[int]) -> Iterable[Totals]:
        starts = np.append(0, np.array(rows[:-1], np.intp) + 1)
        columns: Any = Totals.of(each_row).values
        steps = [np.add.reduceat(column[: rows[-1] + 1], starts) for column in columns]
        totals = np.cumsum(steps, axis=1).T + Totals.of(history.account.seconds).values
        return map(Totals, totals.tolist())

    history.timeline.observe_many(moments.tolist(), totals_at)
