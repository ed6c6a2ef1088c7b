"""What a report needs of a device besides the ledger's counters, gathered tick by tick."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpueff.analysis.accounts import Account, Finding, HolderAccount
from gpueff.analysis.states import STALLED, STARVED, UNKNOWN, State
from gpueff.analysis.utilization import Activity, sample_misses_work
from gpueff.model import Holder, Reading
from gpueff.reporting.totals import Timeline

if TYPE_CHECKING:
    from gpueff.formats.blocks import Floats

SIGNS_OF_ACTIVITY = ("utilization", "engine_active", "sm_active", "tensor_active", "dram_active")


class Means:
    """Time-weighted means by name, each over the time in which it was measured."""

    def __init__(self) -> None:
        self._sums: dict[str, list[float]] = {}

    def add(self, seconds: float, values: Iterable[tuple[str, float | None]]) -> None:
        sums = self._sums
        for name, value in values:
            if value is not None:
                entry = sums.get(name) or sums.setdefault(name, [0.0, 0.0])
                entry[0] += value * seconds
                entry[1] += seconds

    def add_columns(self, seconds: Floats, columns: Mapping[str, Floats]) -> None:
        for name, column in columns.items():
            # Only NaN differs from itself.
            weights = seconds[known := column == column]
            if total := float(weights.sum()):
                self.add(total, [(name, float(column[known] @ weights) / total)])

    def result(self) -> dict[str, float]:
        return {name: total / seconds for name, (total, seconds) in self._sums.items()}


@dataclass
class TimeInState:
    """All the time that a device spent in one state."""

    # The last one.
    reading: Reading
    activity: Means = field(default_factory=Means)
    # Kept only where it tells the cause.
    host: Means = field(default_factory=Means)


@dataclass
class DeviceHistory:
    account: Account
    seconds: float = 0.0
    # Nothing ran, and the log cannot tell whether anything held the device.
    undecided_seconds: float = 0.0
    # The device answered, and the log has no sign of use or rest.
    blank_seconds: float = 0.0
    down_seconds: float = 0.0
    # utilization.gpu read 0, though SM activity or power shows work.
    missed_seconds: float = 0.0
    spells: dict[State, TimeInState] = field(default_factory=dict)
    # By name: the last evidence, and how long it held.
    findings: dict[str, tuple[Finding, float]] = field(default_factory=dict)
    course: Timeline = field(default_factory=Timeline)
    _allocated: float = 0.0
    # By holder and cause: what the host showed when time was last lost to it.
    host_evidence: dict[Holder, dict[str, str]] = field(default_factory=dict)
    # The last that was measured: a GPU that has fallen off the bus gives none.
    memory_total_bytes: float | None = None
    # For each holder: the GPU-seconds of the device while it was there, alone or not.
    present_seconds: defaultdict[Holder, float] = field(default_factory=lambda: defaultdict(float))
    # For each holder that has stalled: how long it has worked since.
    work_since_stall: dict[Holder, float] = field(default_factory=dict)

    # The two fields keep the names under which they were released.
    @property
    def in_states(self) -> dict[State, TimeInState]:
        return self.spells

    @property
    def timeline(self) -> Timeline:
        return self.course

    def observe(
        self, seconds: float, findings: Iterable[Finding], host: Mapping[str, float] | None
    ) -> None:
        """Call once after each tick that the ledger booked for this device."""
        self.count(seconds, host)
        for finding in findings:
            self.note(finding, seconds)
        self.timeline.observe(self.seconds, self.account.seconds)

    def note(self, finding: Finding, seconds: float) -> None:
        _, so_far = self.findings.get(finding.name, (finding, 0.0))
        self.findings[finding.name] = finding, so_far + seconds

    def count(self, seconds: float, host: Mapping[str, float] | None) -> None:
        account, reading = self.account, self.account.reading
        self.seconds += seconds
        self.memory_total_bytes = reading.memory_total_bytes or self.memory_total_bytes
        # Whether this very tick showed the device to be in use, or empty.
        told = account.allocated is False or account.seconds.allocated > self._allocated
        self._allocated = account.seconds.allocated
        if not reading.up:
            self.down_seconds += seconds
        elif not told and _shows_activity(reading):
            self.undecided_seconds += seconds
        elif not told or (reading.device.partitioned and account.state is UNKNOWN):
            self.blank_seconds += seconds
        if sample_misses_work(reading):
            self.missed_seconds += seconds
        in_state = self.in_states.get(account.state)
        if in_state is None:
            in_state = self.in_states[account.state] = TimeInState(reading)
        in_state.reading = reading
        in_state.activity.add(seconds, zip(Activity._fields, account.mean, strict=True))
        if host and account.state is STARVED:
            in_state.host.add(seconds, host.items())
        for holder in account.current:
            self._follow(holder, seconds)
            if (shown := holder.host.cause) and holder.cause and holder.cause.name == shown.name:
                self.host_evidence.setdefault(holder.claim.holder, {})[shown.name] = shown.evidence

    def _follow(self, booked: HolderAccount, seconds: float) -> None:
        holder = booked.claim.holder
        self.present_seconds[holder] += seconds * self.account.share
        if booked.state is STALLED:
            self.work_since_stall[holder] = 0.0
        # Without profiling counters, a hang looks like work.
        elif holder in self.work_since_stall and self.account.judged_on.tensor_active is not None:
            self.work_since_stall[holder] += 0.0 if booked.phases.rest_seconds else seconds


def _shows_activity(reading: Reading) -> bool:
    return any(getattr(reading, name) is not None for name in SIGNS_OF_ACTIVITY)
