"""Adds judged seconds to the counters of a device and of its holders."""

from __future__ import annotations

from gpueff.analysis import states
from gpueff.analysis.accounts import Account
from gpueff.analysis.utilization import Activity


def charge(
    account: Account,
    activity: Activity,
    tick_seconds: float,
    card_watts: float | None,
    *,
    allocated: bool,
) -> None:
    """By the account's present state and holders."""
    if (used := account.reading.memory_used_bytes) is not None:
        account.peak_memory_bytes = max(used, account.peak_memory_bytes or 0.0)
    seconds = tick_seconds * account.share
    booked = account.seconds
    booked.capacity += seconds
    booked.states[account.state.name] += seconds
    if allocated:
        booked.allocated += seconds
    if not account.current:
        # The noise that an empty card shows belongs to nobody, and would lift efficiency.
        booked.book(activity, seconds, 0.0, reserved=False)
        return
    booked.reserved += seconds
    booked.book(activity, seconds, 1.0, reserved=True)
    _charge_holders(account, activity, seconds, card_watts, allocated=allocated)


def _charge_holders(
    account: Account,
    activity: Activity,
    seconds: float,
    card_watts: float | None,
    *,
    allocated: bool,
) -> None:
    replicas = sum(holder.claim.replicas for holder in account.current)
    working = account.state.group is not states.Group.WASTED and account.state is not states.UNKNOWN
    users = [holder for holder in account.current if holder.claim.running is not False]
    alone = users[0] if len(users) == 1 else None
    for holder in account.current:
        held = holder.claim.replicas / replicas
        booked = holder.seconds
        booked.reserved += seconds * held
        booked.states[holder.state.name] += seconds * held
        if allocated and holder.state is not states.IDLE_NO_PROCESS:
            booked.allocated += seconds * held
        booked.book(activity, seconds, holder.part, reserved=True)
        holder.memory_bytes = holder.claim.memory_bytes
        if holder.memory_bytes is None and holder is alone:
            holder.memory_bytes = account.reading.memory_used_bytes
        if holder.memory_bytes is not None:
            holder.peak_memory_bytes = max(holder.memory_bytes, holder.peak_memory_bytes or 0.0)
        if card_watts is not None:
            joules = card_watts * seconds * (holder.part if working else held)
            holder.energy_joules = (holder.energy_joules or 0.0) + joules
