"""The ledger: every tick's seconds, followed down the funnel and charged to a holder."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping, Sequence

from gpueff.analysis import states
from gpueff.analysis.accounts import Account, HolderAccount
from gpueff.analysis.capped_instances import CappedInstances
from gpueff.analysis.charging import charge
from gpueff.analysis.health import book_health
from gpueff.analysis.host_causes import HostWatch
from gpueff.analysis.judging import judge_device
from gpueff.analysis.lost_time import book_lost_time
from gpueff.analysis.peaks import Peak, find_peak
from gpueff.analysis.phases import Phases, doing
from gpueff.analysis.sharing import divide, merge_claims
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import SIGNALS, Activity, activity_of, is_allocated
from gpueff.analysis.window import Window
from gpueff.model import UNATTRIBUTED, Claim, DeviceKey, Holder, Reading, Tick

HISTORY_POINTS = 300
_NOTHING = Activity()
# Holders of one card, ended ones included, that get series of their own. The others share one.
_MOST_HOLDERS = 48
OVERFLOW = Holder(workload="overflow", workload_kind="overflow")
# They sit on every GPU of a workstation, and keep no job from using it.
_DISPLAY_SERVERS = frozenset(
    ("Xorg", "X", "Xwayland", "gnome-shell", "kwin_wayland", "kwin_x11", "plasmashell")
)


class Ledger:
    """Books ticks in order. Live data, the demo and old logs all pass through here."""

    def __init__(
        self,
        limits: Thresholds | None = None,
        peaks: Mapping[str, Peak] | None = None,
        linger_seconds: float = 300.0,
        workload_class: str = "",
    ) -> None:
        # Of the work that nobody claims.
        self.workload_class = workload_class
        self.limits = limits or Thresholds()
        self.accounts: dict[DeviceKey, Account] = {}
        # The seconds booked so far: the only clock that the analysis knows.
        self.now = 0.0
        self._peaks = peaks
        self._capped = CappedInstances()
        self._linger = linger_seconds

    def book(self, tick: Tick) -> None:
        if not tick.seconds > 0:
            return
        self.now += tick.seconds
        instances: dict[str, list[Account]] = {}
        cards: list[Account] = []
        for reading in self._capped.withhold(tick.readings, self.now):
            account = self._account_for(reading)
            if reading.device.mig is None:
                cards.append(account)
            else:
                instances.setdefault(reading.device.uuid, []).append(account)
        for card in cards:
            self._book_card(card, instances.pop(card.device.uuid, ()), tick)
        for orphans in instances.values():
            self._book_instances(orphans, None, tick)
        self._forget()

    def present(self) -> list[Account]:
        """The accounts of the devices in the last tick, each card before its instances."""
        found = [account for account in self.accounts.values() if account.last_seen == self.now]
        return sorted(found, key=lambda a: (a.device.index, a.device.mig is not None, a.device.mig))

    def unattributed(self) -> Claim:
        return Claim(UNATTRIBUTED._replace(workload_class=self.workload_class))

    def _account_for(self, reading: Reading) -> Account:
        device = reading.device
        account = self.accounts.get(device.key)
        if account is None:
            span = self.limits.window_seconds
            peak = find_peak(device.model, self._peaks)
            account = Account(
                reading, peak, Window(span), Window(span), deque(maxlen=HISTORY_POINTS)
            )
            self.accounts[device.key] = account
        elif account.device.model != device.model:
            account.peak = find_peak(device.model, self._peaks)
        if (repeated := reading.health_repeated) is None:
            repeated = reading.health is account.reading.health
        if not repeated or not account.last_seen:
            account.link_load = min(reading.utilization or 0.0, account.reading.utilization or 0.0)
        account.reading, account.last_seen = reading, self.now
        return account

    def _book_card(self, card: Account, instances: Sequence[Account], tick: Tick) -> None:
        reading = card.reading
        book_health(card, tick, self.now)
        if instances or reading.device.partitioned:
            self._book_instances(instances, reading, tick)
            self._book_unpartitioned_rest(card, instances, tick)
        else:
            card.share = 1.0
            self._book_device(card, reading.power_watts, tick)

    def _book_instances(
        self, instances: Sequence[Account], card: Reading | None, tick: Tick
    ) -> None:
        total = sum(instance.device.share for instance in instances)
        # A list read during re-slicing may hold old and new instances. The card stays one GPU.
        if not _fill_the_card(instances, card):
            total = max(1.0, total)
        for instance in instances:
            instance.share = instance.device.share / total
            self._book_device(instance, card.power_watts if card else None, tick)

    def _book_unpartitioned_rest(
        self, card: Account, instances: Sequence[Account], tick: Tick
    ) -> None:
        """Slices outside every instance are paid for and can run nothing."""
        card.share = max(0.0, round(1.0 - sum(instance.share for instance in instances), 12))
        # Without the right to list them all, there may be instances that we do not see.
        known = card.reading.up and card.reading.processes is not None
        card.state = states.FREE if known else states.UNKNOWN
        card.mean, card.current, card.allocated = _NOTHING, (), False
        seconds = tick.seconds * card.share
        card.seconds.capacity += seconds
        card.seconds.states[card.state.name] += seconds
        zeros = (
            0.0 if known and any(getattr(i.mean, signal) is not None for i in instances) else None
            for signal in SIGNALS
        )
        card.seconds.book(Activity(*zeros), seconds, 0.0, reserved=False)

    def _book_device(self, account: Account, card_watts: float | None, tick: Tick) -> None:
        reading = account.reading
        claims = merge_claims(tick.claims.get(reading.device.key, ()))
        if reading.up:
            account.last_up = tick.time
            activity = activity_of(reading, account.peak)
            allocated = is_allocated(reading, activity, self.limits)
        else:
            activity, allocated = _NOTHING, None
        if any(map(is_desktop, claims)):
            claims = [claim for claim in claims if not is_desktop(claim)]
            if not claims and (activity.kernel or 0.0) < self.limits.loaded:
                allocated = False
        in_use = allocated
        if allocated is None and account.allocated and reading.up:
            # Where neither memory nor processes are seen, a pause within a window is the job's.
            recent = max(account.mean.kernel or 0.0, account.mean.sm_active or 0.0)
            in_use = recent >= self.limits.idle_kernel or None
        if in_use and not claims:
            # A process that ended during this tick did the work, if there was one just before.
            ended = account.current if _had_processes(account) else ()
            claims = [holder.claim._replace(running=None) for holder in ended] or [
                self.unattributed()
            ]
        claims = self._within_limit(account, claims)
        now = doing(activity, self.limits)
        # Whoever turns up after we have seen the device was seen from the start.
        watched = account.seconds.capacity > 0 and account.state is not states.UNKNOWN
        state = judge_device(
            account, activity, now, in_use, claims, tick, self.limits, watched=watched
        )
        account.current = tuple(
            self._holder_for(account, claim, arrives=watched) for claim in claims
        )
        if claims:
            divide(account.current, state, tick.seconds, self.limits)
        charge(account, activity, tick.seconds, card_watts, allocated=bool(allocated))
        if not claims:
            return
        if activity.kernel is None:
            for holder in account.current:
                holder.cause = None
                holder.phases.skip(tick.seconds)
        else:
            book_lost_time(account, activity, now, tick, self.limits)

    def _within_limit(self, account: Account, claims: Sequence[Claim]) -> Sequence[Claim]:
        """Anybody can start processes under ever new names, and each would cost memory."""
        most = max(_MOST_HOLDERS * account.share, 8)
        known, account.overflowing = len(account.holders), 0
        if known + len(claims) <= most or self._linger == math.inf:
            return claims
        within = []
        for claim in claims:
            # What a scheduler gave out must not be crowded out by processes.
            if claim.holder in account.holders:
                within.append(claim)
            elif known < most * (2 if claim.scheduled else 1):
                known += 1
                within.append(claim)
            else:
                account.overflowing += 1
                within.append(claim._replace(holder=OVERFLOW, info=()))
        return merge_claims(within)

    def _holder_for(self, account: Account, claim: Claim, *, arrives: bool) -> HolderAccount:
        # Reinserted, so that the dict stays ordered by when each was last seen.
        holder = account.holders.pop(claim.holder, None) or HolderAccount(claim, self.now, self.now)
        account.holders[claim.holder] = holder
        holder.claim, holder.last_seen = claim, self.now
        if not any(holder is other for other in account.current):
            holder.phases, holder.host = Phases(seen_from_start=arrives), HostWatch()
        return holder

    def _forget(self) -> None:
        cutoff = self.now - self._linger
        for key, account in list(self.accounts.items()):
            holders = account.holders
            while holders and next(iter(holders.values())).last_seen < cutoff:
                del holders[next(iter(holders))]
            if account.last_seen < cutoff:
                del self.accounts[key]


def is_desktop(claim: Claim) -> bool:
    return claim.holder.workload in _DISPLAY_SERVERS and claim.holder.workload_kind == "process"


def _fill_the_card(instances: Sequence[Account], card: Reading | None) -> bool:
    """Whether they take all eight parts of its memory, so that no further instance fits."""
    if sum(round(instance.device.share * 7, 1) == 3 for instance in instances) == 2:
        return True
    taken = sum(instance.reading.memory_total_bytes or 0.0 for instance in instances)
    installed = card.memory_total_bytes if card else None
    return installed is not None and 15 / 16 * installed < taken <= installed


def _had_processes(account: Account) -> bool:
    return any(holder.claim.running for holder in account.current)
