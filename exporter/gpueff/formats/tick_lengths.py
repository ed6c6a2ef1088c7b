"""How long a tick may be, so that the ledger tells its episodes as it does from single rows."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from copy import copy

from gpueff.analysis.accounts import Account
from gpueff.analysis.phases import Doing, Phases
from gpueff.analysis.thresholds import Thresholds
from gpueff.model import UNATTRIBUTED, Claim, Holder


class Follower:
    """Is told each tick that the ledger is, and keeps the same Phases."""

    def __init__(self, limits: Thresholds) -> None:
        self._limits = limits
        self._levels = sorted((limits.starved_kernel, limits.steady_kernel))
        self._holders: list[Holder] = []
        self._phases = Phases(seen_from_start=True)
        self._empty: bool | None = None
        # A holder's rest goes on when it loads or frees memory, and the device's starts again.
        self._holders_rest = 0.0
        self._since_save = math.inf

    def take_over(self, account: Account) -> None:
        holders = [each for each in account.current if each.claim.holder != UNATTRIBUTED]
        self._holders = [each.claim.holder for each in holders]
        self._holders_rest = max((each.phases.rest_seconds for each in holders), default=0.0)
        self._phases, self._empty = copy(account.phases), account.allocated is False

    def held_by(self, claims: Sequence[Claim]) -> None:
        holders = [claim.holder for claim in claims]
        if holders != self._holders:
            self._holders, self._holders_rest = holders, 0.0
            self._phases = Phases(seen_from_start=True)

    def found_empty(self, empty: bool) -> None:
        if empty != self._empty:
            self._empty, self._phases = empty, Phases(seen_from_start=True)

    def advance(self, now: Doing | None, kernel: float, seconds: float) -> None:
        if now is None:
            self._phases.skip(seconds)
            return
        self._phases.advance(now, kernel, seconds, 0.0, self._limits)
        self._holders_rest = 0.0 if now is Doing.WORK else self._holders_rest + seconds
        self._since_save = 0.0 if now is Doing.SAVING else self._since_save + seconds

    def longest_tick(self, now: Doing | None, kernel: float) -> float:
        """For rows that all do that, with that mean kernel time. 0 asks for a single row."""
        limits, phases = self._limits, self._phases
        if now is None or (self._empty and not self._holders):
            return math.inf
        if now is Doing.WORK:
            # The tick in which work resumes is charged to the episode before it.
            if phases.resting:
                return 0.0
            # The ledger's idea of a job's usual kernel time follows a change tick by tick.
            usual, levels = phases.usual_kernel, self._levels
            agrees = usual is not None and bisect_right(levels, usual) == bisect_right(
                levels, kernel
            )
            return math.inf if agrees else limits.window_seconds
        left = [
            limit - rested
            for rested in (phases.rest_seconds, self._holders_rest)
            for limit in (
                limits.pause_seconds,
                limits.window_seconds,
                limits.idle_after_seconds,
                limits.server_idle_after_seconds,
            )
        ]
        if now is Doing.NOTHING:
            left.append(limits.checkpoint_tail_seconds - self._since_save)
        return min((seconds for seconds in left if seconds > 1e-6), default=math.inf)
