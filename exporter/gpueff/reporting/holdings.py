"""What each holder did on each GPU of a log: the parts that jobs are made of."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from gpueff.analysis import causes
from gpueff.analysis.accounts import Account, HolderAccount, Seconds
from gpueff.analysis.ledger import Ledger
from gpueff.analysis.phases import Phase
from gpueff.model import UNATTRIBUTED, Device, Holder, Tick
from gpueff.reporting.command import CommandWatch, HolderKey, hold_of
from gpueff.reporting.history import DeviceHistory

# Beside a named holder, less unattributed time than this is the moment before it was listed.
_STRAY_SHARE = 0.05
# Less activity than this after a stall is the job being torn down.
_RESUMED_SECONDS = 10.0


class Holding(NamedTuple):
    """One holder on one device."""

    device: Device
    holder: Holder
    seconds: Seconds
    peak_memory_bytes: float | None
    # The device's GPU-seconds while it was there. It held less of them if it shared.
    present_seconds: float
    # What the host showed, by cause.
    host_evidence: Mapping[str, str]
    of_command: bool = False
    # Whether it stalled, and never went back to work.
    ends_stalled: bool = False


def holdings_of(history: DeviceHistory, commands: Collection[HolderKey]) -> Iterator[Holding]:
    account = history.account
    for holder, booked in account.holders.items():
        hold = hold_of(account.device.key, holder)
        stray = booked.seconds.reserved < _STRAY_SHARE * account.seconds.reserved
        if not (stray and hold[1] == UNATTRIBUTED):
            yield Holding(
                account.device,
                holder,
                booked.seconds,
                booked.peak_memory_bytes,
                history.present_seconds[holder],
                history.host_evidence.get(holder, {}),
                hold in commands,
                history.work_since_stall.get(holder, math.inf) < _RESUMED_SECONDS,
            )


def rebook_endless_start_ups(account: Account) -> None:
    """A holder that rests from a log's first row to its last shows no sign of starting."""
    for holder in account.holders.values():
        if holder.phases.phase is Phase.START_UP and not holder.phases.seen_from_start:
            seconds = holder.seconds.lost.get(causes.START_UP.name, 0.0)
            for booked in (account.seconds, holder.seconds):
                booked.lose(causes.START_UP, -seconds, 0.0, recoverable=True)
                booked.lose(causes.PAUSE, seconds, 0.0, recoverable=True)


def command_holds(accounts: Iterable[Account], watch: CommandWatch) -> set[HolderKey]:
    """Those in which the command ran, and the GPUs that its job was given and nothing used."""
    held: dict[HolderKey, HolderAccount] = {
        hold_of(account.device.key, holder): booked
        for account in accounts
        for holder, booked in account.holders.items()
    }
    used = {hold for hold, booked in held.items() if booked.seconds.allocated}
    own = watch.among(used)
    holders = {holder for _, holder in own}
    return own | {
        (key, holder)
        for (key, holder), booked in held.items()
        if holder in holders and booked.claim.scheduled and (key, holder) not in used
    }


def in_class(workload_class: str) -> Callable[[Holder], Holder]:
    return lambda holder: holder._replace(workload_class=workload_class or holder.workload_class)


def book_as(ledger: Ledger, tick: Tick, workload_class: str) -> None:
    """Book the tick with every holder in that class, if one is given."""
    ledger.workload_class = workload_class
    if workload_class and (tick.claims or tick.pressures):
        classed = in_class(workload_class)
        tick = tick._replace(
            claims={
                key: tuple(claim._replace(holder=classed(claim.holder)) for claim in claims)
                for key, claims in tick.claims.items()
            },
            pressures={(key, classed(h)): each for (key, h), each in tick.pressures.items()},
        )
    ledger.book(tick)
