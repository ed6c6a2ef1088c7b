"""The ledger: every tick's seconds, followed down the funnel and charged to a holder."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence

from gpueff.analysis import states
from gpueff.analysis.accounts import Account, HolderAccount, Moment
from gpueff.analysis.diagnosis import diagnose
from gpueff.analysis.health import book_health
from gpueff.analysis.peaks import Peak, find_peak
from gpueff.analysis.sharing import divide, merge_claims
from gpueff.analysis.states import State
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import SIGNALS, Activity, activity_of, is_allocated
from gpueff.analysis.window import Window
from gpueff.model import UNATTRIBUTED, Claim, DeviceKey, Reading, Tick

HISTORY_POINTS = 300
_NOTHING = Activity()
_NOBODY = (Claim(UNATTRIBUTED),)


class Ledger:
    """Books ticks in order. Live data, the demo and old logs all pass through here."""

    def __init__(
        self,
        limits: Thresholds | None = None,
        peaks: Mapping[str, Peak] | None = None,
        linger_seconds: float = 300.0,
    ) -> None:
        self.limits = limits or Thresholds()
        self.accounts: dict[DeviceKey, Account] = {}
        # The seconds booked so far: the only clock that the analysis knows.
        self.now = 0.0
        self._peaks = peaks
        self._linger = linger_seconds

    def book(self, tick: Tick) -> None:
        if not tick.seconds > 0:
            return
        self.now += tick.seconds
        instances: dict[str, list[Account]] = {}
        cards: list[Account] = []
        for reading in tick.readings:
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
        # A source hands on the same Health until it reads a new one.
        if account.reading.health is not reading.health or not account.last_seen:
            account.link_load = min(reading.utilization or 0.0, account.reading.utilization or 0.0)
        account.reading, account.last_seen = reading, self.now
        return account

    def _book_card(self, card: Account, instances: Sequence[Account], tick: Tick) -> None:
        reading = card.reading
        book_health(card, tick, self.now)
        if instances or reading.device.partitioned:
            self._book_instances(instances, reading.power_watts, tick)
            self._book_unpartitioned_rest(card, instances, tick)
        else:
            card.share = 1.0
            self._book_device(card, reading.power_watts, tick)

    def _book_instances(
        self, instances: Sequence[Account], watts: float | None, tick: Tick
    ) -> None:
        # A list read during re-slicing may hold old and new instances. The card stays one GPU.
        total = max(1.0, sum(instance.device.share for instance in instances))
        for instance in instances:
            instance.share = instance.device.share / total
            self._book_device(instance, watts, tick)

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
            0.0 if known and any(each.mean[column] is not None for each in instances) else None
            for column in range(len(SIGNALS))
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
        in_use = allocated
        if allocated is None and account.allocated and reading.up:
            # Where neither memory nor processes are seen, a pause within a window is the job's.
            recent = max(account.mean.kernel or 0.0, account.mean.sm_active or 0.0)
            in_use = recent >= self.limits.idle_kernel or None
        if in_use and not claims:
            # A process that ended during this tick did the work, if there was one just before.
            ended = account.current if _had_processes(account) else ()
            claims = [holder.claim._replace(running=None) for holder in ended] or _NOBODY
        state = self._judge(account, activity, in_use, claims, tick)

        seconds = tick.seconds * account.share
        booked = account.seconds
        booked.capacity += seconds
        booked.states[state.name] += seconds
        if allocated:
            booked.allocated += seconds
        if not claims:
            # The noise that an empty card shows belongs to nobody, and would lift efficiency.
            booked.book(activity, seconds, 0.0, reserved=False)
            account.current = ()
            return
        booked.reserved += seconds
        booked.book(activity, seconds, 1.0, reserved=True)
        account.current = tuple(self._holder_for(account, claim) for claim in claims)
        divide(account.current, state, tick.seconds, self.limits)
        _charge_holders(account, activity, seconds, card_watts, allocated=bool(allocated))

    def _judge(
        self,
        account: Account,
        activity: Activity,
        allocated: bool | None,
        claims: Sequence[Claim],
        tick: Tick,
    ) -> State:
        up = account.reading.up
        # A job is judged on its own seconds, not on the empty ones or another job's before it.
        if not up or bool(allocated) != bool(account.allocated) or _changed_hands(account, claims):
            account.window.clear()
        account.allocated = allocated
        account.window.add(tick.seconds, activity)
        mean = account.mean = Activity._make(account.window.means())
        if allocated:
            state = diagnose(mean, self.limits)
        elif allocated is None:
            state = states.UNKNOWN
        else:
            state = states.IDLE_NO_PROCESS if claims else states.FREE
        account.state = state
        history = account.history
        # One point a second is enough for the chart, however short the interval.
        if not history or not 0 <= tick.time - history[-1].time < 0.9:
            history.append(Moment(tick.time, state, mean.utilization, *mean[:3]))
        return state

    def _holder_for(self, account: Account, claim: Claim) -> HolderAccount:
        # Reinserted, so that the dict stays ordered by when each was last seen.
        holder = account.holders.pop(claim.holder, None) or HolderAccount(claim, self.now, self.now)
        account.holders[claim.holder] = holder
        holder.claim, holder.last_seen = claim, self.now
        return holder

    def _forget(self) -> None:
        cutoff = self.now - self._linger
        for key, account in list(self.accounts.items()):
            holders = account.holders
            while holders and next(iter(holders.values())).last_seen < cutoff:
                del holders[next(iter(holders))]
            if account.last_seen < cutoff:
                del self.accounts[key]


def _changed_hands(account: Account, claims: Sequence[Claim]) -> bool:
    if not claims or not account.current or claims[0].holder == account.current[0].claim.holder:
        return False
    return {held.claim.holder for held in account.current}.isdisjoint(c.holder for c in claims)


def _had_processes(account: Account) -> bool:
    return any(holder.claim.running for holder in account.current)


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
    for holder in account.current:
        held = holder.claim.replicas / replicas
        booked = holder.seconds
        booked.reserved += seconds * held
        booked.states[holder.state.name] += seconds * held
        if allocated and holder.state is not states.IDLE_NO_PROCESS:
            booked.allocated += seconds * held
        booked.book(activity, seconds, holder.part, reserved=True)
        if card_watts is not None:
            joules = card_watts * seconds * (holder.part if working else held)
            holder.energy_joules = (holder.energy_joules or 0.0) + joules
