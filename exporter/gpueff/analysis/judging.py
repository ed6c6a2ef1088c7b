"""A device's state now: judged on its present episode, so that no other smears into it."""

from __future__ import annotations

from collections.abc import Sequence

from gpueff.analysis import states
from gpueff.analysis.accounts import Account, Moment
from gpueff.analysis.diagnosis import diagnose
from gpueff.analysis.hangs import shows_clear_work
from gpueff.analysis.phases import Doing, Phase, Phases
from gpueff.analysis.states import State
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import Activity
from gpueff.model import Claim, Tick

WITH_GAPS = (states.STARVED, states.LAUNCH_BOUND)


def judge_device(
    account: Account,
    activity: Activity,
    now: Doing,
    allocated: bool | None,
    claims: Sequence[Claim],
    tick: Tick,
    limits: Thresholds,
    *,
    watched: bool,
) -> State:
    """Set the account's means and state. `watched`: the tick before showed how things stood."""
    up = account.reading.up
    # A job is judged on its own seconds, not on the empty ones or another job's before it.
    new_job = _changed_hands(account, claims)
    if new_job or not up or bool(allocated) != bool(account.allocated):
        account.window.clear()
        account.phases = Phases(seen_from_start=watched)
    if new_job or allocated is False:
        account.working_watts = None
    account.allocated = allocated
    account.window.add(tick.seconds, activity)
    mean = account.mean = Activity._make(account.window.means())
    if allocated and activity.kernel is not None:
        account.phases.advance(now, activity.kernel, tick.seconds, tick.time, limits)
        state = _state_of_episode(account, activity, now, limits)
    else:
        account.judged_on = mean
        if allocated:
            state = diagnose(mean, limits)
        elif allocated is None:
            state = states.UNKNOWN
        else:
            state = states.IDLE_NO_PROCESS if claims else states.FREE
    account.state = state
    history = account.history
    # One point a second is enough for the chart, however short the interval.
    if not history or not 0 <= tick.time - history[-1].time < 0.9:
        shown = mean.utilization, mean.kernel, mean.sm_active, mean.tensor_active
        history.append(Moment(tick.time, state, *shown))
    return state


def _state_of_episode(
    account: Account, activity: Activity, now: Doing, limits: Thresholds
) -> State:
    phases = account.phases
    if now is not Doing.WORK:
        # Whether this is a gap in the work, or the start of a pause, is not known yet.
        if phases.phase is Phase.WORK:
            return account.state
        account.judged_on = activity
        return states.TRANSFER_BOUND if now is Doing.SAVING else states.IDLE_WITH_PROCESS
    if phases.ended or phases.phase is not Phase.WORK:
        # Work began somewhere within this tick, so its gaps say nothing.
        account.judged_on = activity
        state = diagnose(activity, limits, account.working_watts)
        return states.BUSY if state in WITH_GAPS else state
    mean = account.mean
    if phases.work_seconds < account.window.seconds - 1e-6:
        mean = Activity._make(account.window.means(phases.work_seconds))
    account.judged_on = mean
    if mean.power_watts is not None and shows_clear_work(mean):
        account.working_watts = max(mean.power_watts, account.working_watts or 0.0)
    state = diagnose(mean, limits, account.working_watts)
    return states.STARVED if state is states.LAUNCH_BOUND and _in_bursts(account, limits) else state


def _in_bursts(account: Account, limits: Thresholds) -> bool:
    """Gaps between launches last microseconds: they leave no whole tick full, and none empty."""
    kernels = [row.kernel for row in account.window.rows() if row.engine_active is not None]
    full = sum(kernel for kernel in kernels if kernel >= limits.steady_kernel)
    return 2 * full > sum(kernels) and min(kernels) < limits.idle_kernel


def _changed_hands(account: Account, claims: Sequence[Claim]) -> bool:
    if not claims or not account.current or claims[0].holder == account.current[0].claim.holder:
        return False
    return {held.claim.holder for held in account.current}.isdisjoint(c.holder for c in claims)
