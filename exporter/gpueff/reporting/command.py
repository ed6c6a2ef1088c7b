"""Which holders of which GPUs are the command that a recording followed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import activity_of, is_allocated
from gpueff.formats import recording
from gpueff.formats.rounds import LogFacts, Part, first_round
from gpueff.model import UNATTRIBUTED, Claims, DeviceKey, Holder, Reading, Tick

# Without the class, which --class may change.
HolderKey = tuple[DeviceKey, Holder]


def hold_of(key: DeviceKey, holder: Holder) -> HolderKey:
    return key, holder._replace(workload_class="")


def follows_a_command(facts: LogFacts) -> bool:
    return facts.wall_seconds is not None or "around" in facts.run


class CommandWatch:
    """Marks tell for certain. Without any, the command is what came after the first tick.

    There are none in older recordings, where PIDs are hidden, or if a daemon such as Docker's
    starts the processes.
    """

    def __init__(self, limits: Thresholds) -> None:
        self._limits = limits
        self._marked: set[HolderKey] = set()
        self._there_before: set[HolderKey] = set()
        self._first_pids: dict[DeviceKey, set[int]] | None = None
        self._claims: Claims | None = None

    def watch(self, rounds: Iterable[Part], facts: LogFacts) -> Iterator[Part]:
        for each in rounds:
            # Other logs have no command, and their rounds are many.
            if facts.format == recording.FORMAT and each.claims is not self._claims:
                self.see(first_round(each).tick())
            yield each

    def see(self, tick: Tick) -> None:
        self._claims = tick.claims
        if self._first_pids is None:
            self._first_pids = {reading.device.key: _pids(reading) for reading in tick.readings}
            self._there_before = {hold for r in tick.readings for hold in self._running(r, tick)}
        for reading in tick.readings:
            key = reading.device.key
            claims = tick.claims.get(key, ())
            marked = (claim for claim in claims if recording.OF_COMMAND in claim.info)
            self._marked.update(hold_of(key, claim.holder) for claim in marked)
            # One holder stands for all that a user runs under one name.
            if len(claims) == 1 and _pids(reading) - self._first_pids.get(key, set()):
                self._there_before.discard(hold_of(key, claims[0].holder))

    def among(self, used: Collection[HolderKey]) -> set[HolderKey]:
        """`used` are the holds in which something ran."""
        if self._marked:
            return self._marked.intersection(used)
        arrived = set(used) - self._there_before
        # Work can show a moment before its process is listed.
        return {hold for hold in arrived if hold[1] != UNATTRIBUTED} or arrived

    def _running(self, reading: Reading, tick: Tick) -> Iterator[HolderKey]:
        key = reading.device.key
        if is_allocated(reading, activity_of(reading, None), self._limits):
            yield key, UNATTRIBUTED
            claims = tick.claims.get(key, ())
            yield from (hold_of(key, c.holder) for c in claims if c.running is not False)


def _pids(reading: Reading) -> set[int]:
    return {process.pid for process in reading.processes or ()}
