"""Books each held second without useful kernels to a holder and a cause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpueff.analysis import causes, states
from gpueff.analysis.accounts import Account, HolderAccount
from gpueff.analysis.advice import INFERENCE, INTERACTIVE, class_of
from gpueff.analysis.causes import Cause
from gpueff.analysis.phases import Doing, Phase, sends_to_host
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import Activity
from gpueff.model import UNCLAIMED, Tick

# A server whose slowest recent tick reaches this share of its mean never runs out of requests.
_NEVER_WAITS = 0.8


def book_lost_time(
    account: Account, activity: Activity, now: Doing, tick: Tick, limits: Thresholds
) -> None:
    """The causes add up to held time, less kernel time, plus kernel time spent stalled."""
    holders, key, kernel = account.current, account.device.key, activity.kernel or 0.0
    sending = sends_to_host(activity, limits)
    sent_bytes = sending * (activity.pcie_transmit_bytes_per_second or 0.0) * tick.seconds
    for holder in holders:
        own = now if _takes_part(holder, limits) else Doing.NOTHING
        holder.phases.advance(own, kernel, tick.seconds, tick.time, limits)
        holder.phases.see_sending(own, sent_bytes)
        pressure = tick.pressures.get((key, holder.claim.holder))
        holder.host.observe(pressure, tick.seconds, holder.phases.work_seconds)
        holder.cause = cause_of(account, holder, own, kernel, sending, tick.seconds, limits)
    charge_lost_time(account, kernel, tick.seconds)


def cause_of(
    account: Account,
    holder: HolderAccount,
    now: Doing,
    kernel: float,
    sending: bool,
    seconds: float,
    limits: Thresholds,
) -> Cause:
    """Once the holder's phases and host have seen the tick."""
    cause = _cause(account, holder, sending, seconds, limits)
    if sending and cause is causes.OTHER and now is Doing.WORK and kernel < limits.starved_kernel:
        # A healthy job began to save within this tick, which may be a long one.
        return causes.CHECKPOINT
    return cause


def charge_lost_time(account: Account, kernel: float, tick_seconds: float) -> None:
    """To the present cause of each holder."""
    holders, seconds = account.current, tick_seconds * account.share
    stalled = account.state is states.STALLED
    card_is_idle = all(holder.cause is causes.IDLE for holder in holders)
    for holder, held, lost in _divide(holders, 1.0 if stalled else 1.0 - kernel):
        cause = holder.cause or causes.OTHER
        # The rest of a card that nobody asked for is nobody's to give back.
        frees_a_card = card_is_idle and holder.claim.holder != UNCLAIMED
        sunk = (cause is causes.IDLE and not frees_a_card) or (
            cause is causes.CHECKPOINT and not saves_again(holder)
        )
        for booked in (account.seconds, holder.seconds):
            booked.lose(cause, lost * seconds, held * seconds, recoverable=not sunk)


def _takes_part(holder: HolderAccount, limits: Thresholds) -> bool:
    return holder.part >= limits.idle_kernel or holder.split == "even"


def saves_again(holder: HolderAccount) -> bool:
    """Whether work resumed after a checkpoint before the present one."""
    phases = holder.phases
    counts_this_one = phases.resting or phases.ended is Phase.CHECKPOINT
    return phases.checkpoints > counts_this_one


def _divide(
    holders: Sequence[HolderAccount], lost: float
) -> Iterator[tuple[HolderAccount, float, float]]:
    """Each holder with the shares of the device that it held and lost. Those at rest lose first."""
    if len(holders) == 1:
        yield holders[0], 1.0, lost
        return
    replicas = sum(holder.claim.replicas for holder in holders)
    for at_rest in (True, False):
        group = [holder for holder in holders if bool(holder.phases.rest_seconds) is at_rest]
        held = sum(holder.claim.replicas for holder in group) / replicas
        part = min(lost, held)
        lost -= part
        for holder in group:
            own = holder.claim.replicas / replicas
            yield holder, own, part * own / held if held else 0.0


def _cause(
    account: Account, holder: HolderAccount, sending: bool, seconds: float, limits: Thresholds
) -> Cause:
    phases, workload_class = holder.phases, class_of(holder.claim.holder)
    if account.state is states.STALLED and _takes_part(holder, limits):
        return causes.STALL
    phase = phases.ended or phases.phase
    # Once the traffic is over, a server waits for a request and a notebook for its user.
    if phase is Phase.CHECKPOINT and (sending or workload_class not in (INFERENCE, INTERACTIVE)):
        return causes.CHECKPOINT
    if phase is Phase.WORK:
        return _cause_of_gap(account, holder, workload_class, limits)
    # A long tick belongs to the side of a limit on which most of it lies.
    rested = phases.rest_seconds - seconds / 2
    past_limit = rested > limits.idle_after_seconds
    # A GPU on which the server has loaded nothing waits for no request.
    if workload_class == INFERENCE and holder.state is not states.IDLE_NO_PROCESS:
        loading = phase is Phase.START_UP and phases.seen_from_start and not past_limit
        if not loading:
            return causes.IDLE if rested > limits.server_idle_after_seconds else causes.LOW_TRAFFIC
    if past_limit:
        return causes.IDLE
    return causes.START_UP if phase is Phase.START_UP else causes.PAUSE


def _cause_of_gap(
    account: Account, holder: HolderAccount, workload_class: str, limits: Thresholds
) -> Cause:
    phases, mean = holder.phases, account.judged_on
    usual = phases.usual_kernel
    launch_bound = (
        account.state is states.LAUNCH_BOUND and usual is not None and usual < limits.steady_kernel
    )
    if (mean.codec_utilization or 0.0) > (mean.kernel or 0.0):
        return causes.OTHER
    if workload_class == INTERACTIVE:
        return causes.PAUSE
    copying = account.state is states.TRANSFER_BOUND or (
        (mean.kernel or 0.0) < limits.idle_kernel <= (mean.dram_active or 0.0)
    )
    if workload_class == INFERENCE and not copying:
        if launch_bound and not phases.rest_seconds and _never_waits(account):
            return causes.LAUNCHES
        waits = launch_bound or phases.rest_seconds or phases.gappy(limits)
        return causes.LOW_TRAFFIC if waits else causes.OTHER
    if copying:
        return causes.TRANSFERS
    if launch_bound:
        return causes.LAUNCHES
    if not phases.gappy(limits):
        return causes.OTHER
    host = holder.host.cause
    if host is None or (host.may_be_launches and mean.sm_active is None):
        return causes.GAPS
    return causes.CAUSES[host.name]


def _never_waits(account: Account) -> bool:
    """Requests come unevenly, and launches evenly. A window of one or two means cannot tell."""
    kernels = [row.kernel or 0.0 for row in account.window.rows()]
    return len(kernels) > 2 and min(kernels) >= _NEVER_WAITS * (account.mean.kernel or 0.0)
