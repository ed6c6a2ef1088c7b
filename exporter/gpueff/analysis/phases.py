"""The episodes of a job's life on one device: start-up, work, pauses and checkpoints."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import Enum
from typing import Any, NamedTuple

from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import Activity

# Loading a model runs a few kernels too. This much without a pause is the job itself.
_REAL_WORK_KERNEL_SECONDS = 0.5
# How far back a job's usual kernel time looks: long enough that one short pause is not the rule.
_USUAL_WINDOWS, _USUAL_TICKS = 3, 4
# After longer without a reading, the job may have worked unseen.
_MOST_BLIND_SECONDS = 300.0
# Even slow storage writes this fast, so a small copy explains only a short pause.
_WRITTEN_BYTES_PER_SECOND = 1e7


class Phase(str, Enum):
    START_UP = "start_up"
    WORK = "work"
    PAUSE = "pause"
    CHECKPOINT = "checkpoint"


class Doing(Enum):
    """What one tick shows."""

    NOTHING = 0
    # Data leaves for the host, and no kernel runs.
    SAVING = 1
    # Kernels, video, or any other copy.
    WORK = 2


def sends_to_host(activity: Activity, limits: Thresholds) -> bool:
    sent = activity.pcie_transmit_bytes_per_second or 0.0
    received = activity.pcie_receive_bytes_per_second or 0.0
    return sent >= limits.checkpoint_bytes_per_second and sent > 2 * received


def doing(activity: Activity, limits: Thresholds) -> Doing:
    if (activity.without_copies or 0.0) >= limits.idle_kernel or activity.missed:
        return Doing.WORK
    if sends_to_host(activity, limits):
        return Doing.SAVING
    # utilization.gpu counts copies, also where no link is measured.
    copying = (
        activity.link_bytes_per_second is None and (activity.utilization or 0) >= limits.dominant
    )
    others = max(
        activity.kernel or 0.0, activity.codec_utilization or 0.0, activity.dram_active or 0.0
    )
    traffic = activity.link_bytes_per_second or 0.0
    if copying or others >= limits.idle_kernel or traffic >= limits.transfer_bytes_per_second:
        return Doing.WORK
    return Doing.NOTHING


class Standing(NamedTuple):
    """What Phases shows to others, in numbers. A phase is its place in PHASES."""

    phase: Any
    ended: Any
    seen_from_start: Any
    resting: Any
    checkpoints: Any
    rest_seconds: Any
    work_seconds: Any
    worked_seconds: Any
    usual_kernel: Any


PHASES = (None, *Phase)


class Phases:
    """Follows one holder, or one device, tick by tick. It knows nothing of what comes later."""

    def __init__(self, *, seen_from_start: bool = False) -> None:
        # False where the job was there before us, so that its past is not known.
        self.seen_from_start = seen_from_start
        self.phase = Phase.START_UP
        # Whether it is past being a gap. The first seconds of a save are not, yet.
        self.resting = True
        # How long it has been without work, and since when on the wall clock.
        self.rest_seconds = 0.0
        self.rest_began: float | None = None
        # The episode that ended within the last tick, which is thus only partly work.
        self.ended: Phase | None = None
        # Of the present stretch of work with its gaps, without the tick in which it began.
        self.work_seconds = 0.0
        self.checkpoints = 0
        self._since_save = math.inf
        # Whether the last tick of work sent data to the host, and the present rest was counted.
        self._sent = self._counted = False
        self._saved_bytes = 0.0
        self._began_seconds = self._began_kernel_seconds = self._worked_seconds = 0.0
        self._kernel = self._earlier_kernel = self._blind_seconds = 0.0

    @classmethod
    def showing(cls, standing: Standing) -> Phases:
        """One to look at, and not to advance."""
        own = cls(seen_from_start=standing.seen_from_start)
        own.phase = PHASES[int(standing.phase)] or Phase.START_UP
        own.ended, own.resting = PHASES[int(standing.ended)], standing.resting
        own.checkpoints, own.rest_seconds = standing.checkpoints, standing.rest_seconds
        own.work_seconds, own._worked_seconds = standing.work_seconds, standing.worked_seconds
        own._kernel = own._earlier_kernel = standing.usual_kernel
        return own

    def standing(self) -> tuple[float, ...]:
        """The fields of a Standing."""
        return (
            PHASES.index(self.phase), PHASES.index(self.ended), self.seen_from_start, self.resting,
            self.checkpoints, self.rest_seconds, self.work_seconds, self._worked_seconds,
            max(self._kernel, self._earlier_kernel),
        )  # fmt: skip

    @property
    def usual_kernel(self) -> float | None:
        """Kernel time, pauses aside. The last tick never lowers it: a pause may begin there."""
        return max(self._kernel, self._earlier_kernel) if self._worked_seconds else None

    def gappy(self, limits: Thresholds) -> bool:
        usual = self.usual_kernel
        # One burst is no measure of a job: the gap after it may be longer than all that was seen.
        outlasted = not self.resting and self.rest_seconds > self._worked_seconds
        return usual is not None and (usual < limits.starved_kernel or outlasted)

    def advance(
        self, now: Doing, kernel: float, seconds: float, time: float, limits: Thresholds
    ) -> None:
        self.ended, self._blind_seconds = None, 0.0
        if now is Doing.WORK:
            self._work(kernel, seconds, time, limits)
        else:
            self._rest(now is Doing.SAVING, seconds, time, limits)

    def same_for(self, now: Doing, limits: Thresholds) -> float:
        """For how long ticks that do this would move only its clocks and its usual kernel time."""
        if now is Doing.WORK:
            at_work = self.phase is Phase.WORK and not self.rest_seconds
            return math.inf if at_work else 0.0
        if now is Doing.SAVING or self.phase is Phase.CHECKPOINT or self._may_be_writing(limits):
            return 0.0
        left = limits.pause_seconds - self.rest_seconds
        return math.inf if left < 0 else left

    def keep_working(self, ticks: Iterable[tuple[float, float]], limits: Thresholds) -> list[float]:
        """`advance` by the kernel time and seconds of each, in work that `same_for` has no end to.

        Gives the usual kernel time after each.
        """
        self.ended, self._blind_seconds, self._since_save = None, 0.0, math.inf
        return self._learn(ticks, limits)

    def see_sending(self, now: Doing, sent_bytes: float) -> None:
        """Call after `advance`. A save may begin within work, and leave no traffic after it."""
        if now is Doing.SAVING:
            self._saved_bytes += sent_bytes
        elif now is Doing.WORK:
            # Work that sends its results all the time saves nothing.
            if sent_bytes and not self._sent:
                self._since_save = 0.0
            self._sent, self._saved_bytes = bool(sent_bytes), sent_bytes

    def skip(self, seconds: float) -> None:
        """Time without a measure of work. The clock of a pause stands still, or starts again."""
        self._blind_seconds += seconds
        if self._blind_seconds > _MOST_BLIND_SECONDS:
            self.rest_seconds, self.rest_began = 0.0, None

    def _work(self, kernel: float, seconds: float, time: float, limits: Thresholds) -> None:
        never_rested = self.rest_began is None
        if self.phase is Phase.START_UP and (self.seen_from_start or not never_rested):
            self._began_kernel_seconds += kernel * seconds
            self._began_seconds += seconds + self.rest_seconds * bool(self._began_seconds)
            self.rest_seconds = 0.0
            self.rest_began = time - seconds
            if (
                self._began_kernel_seconds < _REAL_WORK_KERNEL_SECONDS
                and self._began_seconds < limits.window_seconds
            ):
                return
            self.ended = self.phase
        elif self.resting and not never_rested:
            self.ended = self.phase
        else:
            with_gap = seconds + self.rest_seconds
            self._learn([(kernel * (seconds / with_gap), with_gap)], limits)
        self.phase, self.resting, self._counted = Phase.WORK, False, False
        self.rest_seconds, self.rest_began, self._since_save = 0.0, None, math.inf

    def _learn(self, ticks: Iterable[tuple[float, float]], limits: Thresholds) -> list[float]:
        """Take ticks of work, each with the gap before it, into the running mean."""
        # It runs for most rows of a log, so it calls nothing.
        mean, earlier, worked = self._kernel, self._earlier_kernel, self._worked_seconds
        least, usual = _USUAL_WINDOWS * limits.window_seconds, []
        for kernel, seconds in ticks:
            worked += seconds
            memory = _USUAL_TICKS * seconds if _USUAL_TICKS * seconds > least else least
            earlier = mean
            mean += (kernel - mean) * (seconds / (worked if worked < memory else memory))
            usual.append(mean if mean > earlier else earlier)
        self.work_seconds += worked - self._worked_seconds
        self._kernel, self._earlier_kernel, self._worked_seconds = mean, earlier, worked
        return usual

    def _rest(self, saving: bool, seconds: float, time: float, limits: Thresholds) -> None:
        if self.rest_began is None:
            self.rest_began = time - seconds
        self.rest_seconds += seconds
        self._since_save = 0.0 if saving else self._since_save + seconds
        if self.rest_seconds > limits.pause_seconds:
            self._began_seconds = self._began_kernel_seconds = self.work_seconds = 0.0
            if not self.resting:
                # The pause began within the last tick of work.
                self.resting, self._kernel = True, max(self._kernel, self._earlier_kernel)
                self.phase = Phase.PAUSE
        # A job that seldom has gaps is saving from the first second; another may just be copying.
        if self._may_be_writing(limits):
            if self.resting or not self.gappy(limits):
                self.phase = Phase.CHECKPOINT
            self.checkpoints += self.resting and not self._counted
            self._counted = self.resting
        elif self.phase is Phase.CHECKPOINT:
            self.phase = Phase.PAUSE

    def _may_be_writing(self, limits: Thresholds) -> bool:
        writing = max(limits.pause_seconds, self._saved_bytes / _WRITTEN_BYTES_PER_SECOND)
        return self._since_save <= min(writing, limits.checkpoint_tail_seconds)
