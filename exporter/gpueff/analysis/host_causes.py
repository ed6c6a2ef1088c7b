"""Why a GPU waited, as far as the host tells.

A job's own waiting counts, not the machine's load, which may be a neighbour's. Only recordings
without figures by holder are judged by the machine.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from gpueff.analysis import causes
from gpueff.analysis.causes import Cause
from gpueff.analysis.evidence import as_percent
from gpueff.analysis.window import Window
from gpueff.model import MEBIBYTE, Pressure

WINDOW_SECONDS = 15.0
_SWAPPING_BYTES_PER_SECOND = 4 * MEBIBYTE
_SWAPPING_FAULTS_PER_SECOND = 50.0
# Of the time. A stall much rarer than this cannot be what leaves a fifth of the GPU's time empty.
_OFTEN = 0.2
# In tasks, on average. On many cores one blocked loader is a tiny share of all CPU time.
_WAITING_FOR_DISK = 0.3
_FULL = 0.85
# A process that takes less of a CPU feeds no GPU.
_AT_WORK = 0.05


class HostCause(NamedTuple):
    # One of causes.HOST_CAUSES.
    name: str
    evidence: str
    advice: str
    # All that shows is the GPU's own process at work, as it also is when it launches kernels.
    may_be_launches: bool = False


class HostWatch:
    """What the host has lately said of one holder's gaps."""

    __slots__ = ("_cause", "_judged", "age", "early", "window")

    def __init__(self) -> None:
        self.window = Window(WINDOW_SECONDS)
        # Of the latest look.
        self.age = 0.0
        self._cause: HostCause | None = None
        self._judged = True
        # The latest look reaches back into a start-up or a pause, in which workers rest.
        self.early = False

    @classmethod
    def resumed(cls, window: Window, age: float, *, early: bool) -> HostWatch:
        watch = cls()
        watch.window, watch.age, watch.early, watch._judged = window, age, early, not window.seconds
        return watch

    def means(self) -> Pressure:
        return Pressure._make(self.window.means()) if self.window.seconds else Pressure()

    def observe(self, pressure: Pressure | None, seconds: float, work_seconds: float) -> None:
        """Call for every tick. `work_seconds` is the length of the present stretch of work."""
        if pressure is not None:
            early = self.age + seconds > work_seconds + 1e-6
            if early or self.early:
                self.window.clear()
            self.early = early
            self.window.add(self.age + seconds, pressure)
            self.age, self._judged = 0.0, False
        elif self.window.seconds:
            self.age += seconds
            if self.age > WINDOW_SECONDS:
                self.window.clear()
                self.age, self._cause, self._judged = 0.0, None, True

    @property
    def cause(self) -> HostCause | None:
        if not self._judged:
            self._cause, self._judged = host_cause(self.means()), True
        waits = self._cause is not None and self._cause.name == causes.WAITING.name
        return None if waits and self.early else self._cause


def starvation_cause(host: Mapping[str, float]) -> HostCause | None:
    """The same from means by name."""
    return host_cause(Pressure._make(map(host.get, Pressure._fields)))


def host_cause(host: Pressure) -> HostCause | None:
    """From the means during a job's gaps; None where they do not tell."""
    if (host.throttled or 0.0) >= _OFTEN:
        limit = "" if host.allowed_cpus is None else f" of {host.allowed_cpus:.3g} CPUs"
        throttled = f"Its quota{limit} throttles it in {as_percent(host.throttled)} of the periods."
        return _because(causes.CPU_LIMIT, throttled)
    if host.cpus is None or host.busy_cpus is None:
        return None
    allowed = host.allowed_cpus or host.cpus
    free = host.free_cpus
    if free is None:
        free = max(0.0, min(host.cpus - host.busy_cpus, allowed - (host.job_cpus or 0.0)))
    return _memory(host) or _disk(host) or _full_cpus(host, allowed, free) or _work(host, free)


def _because(cause: Cause, evidence: str, *, may_be_launches: bool = False) -> HostCause:
    return HostCause(cause.name, evidence, cause.advice, may_be_launches)


def _memory(host: Pressure) -> HostCause | None:
    if (host.memory_wait or 0.0) >= _OFTEN:
        waits = f"It waits for host memory {as_percent(host.memory_wait)} of the time."
        return _because(causes.SWAPPING, waits)
    swap, faults = host.swap_bytes_per_second or 0.0, host.major_faults_per_second
    own = host.memory_wait is None and (faults is None or faults >= _SWAPPING_FAULTS_PER_SECOND)
    if own and swap >= _SWAPPING_BYTES_PER_SECOND:
        return _because(causes.SWAPPING, f"The host swaps {swap / MEBIBYTE:.0f} MiB/s.")
    return None


def _disk(host: Pressure) -> HostCause | None:
    if host.disk_wait is None:
        if (waiting := host.io_wait_cpus or 0.0) >= _WAITING_FOR_DISK:
            return _because(causes.SLOW_DISK, f"On average {waiting:.1f} CPUs wait for I/O.")
    elif host.disk_wait >= _WAITING_FOR_DISK and (host.busiest_worker_cpus or 0.0) < _FULL:
        waits = f"It waits for a disk {as_percent(host.disk_wait)} of the time."
        return _because(causes.SLOW_DISK, waits)
    return None


def _full_cpus(host: Pressure, allowed: float, free: float) -> HostCause | None:
    if free > (1 - _FULL) * allowed:
        return None
    # A job that sleeps beside busy neighbours would gain nothing from their CPUs.
    busiest = host.busiest_process_cpus or 0.0
    if host.cpu_wait is not None and host.cpu_wait < _OFTEN and busiest < _FULL:
        return None
    evidence = f"{allowed - free:.1f} of the {allowed:.3g} CPUs that it may use are busy"
    if host.job_cpus is not None and host.job_cpus < (allowed - free) / 2:
        evidence += f"; other processes take {allowed - free - host.job_cpus:.1f} of them"
    return _because(causes.CPUS_SATURATED, f"{evidence}.")


def _work(host: Pressure, free: float) -> HostCause | None:
    busiest, worker = host.busiest_process_cpus, host.busiest_worker_cpus
    if busiest is None or host.job_cpus is None:
        return None
    # The GPU's own process spins while it waits for CUDA, so where there are workers, they tell.
    alone = host.job_cpus - busiest < 4 * _AT_WORK if worker is None else worker < _AT_WORK
    cpus = busiest if alone or worker is None else worker
    who = "worker" if worker is not None and not alone else "process"
    takes = f"Its busiest {who} takes {as_percent(cpus)} of a CPU"
    if cpus >= _FULL:
        spare = f"{takes}, while {free:.0f} more are free."
        return _because(causes.CPU_BOUND_PROCESS, spare, may_be_launches=alone)
    if (host.cpu_wait or 0.0) >= _OFTEN:
        # It queues for a CPU though some are free, as when its threads are pinned.
        return None
    return _because(causes.WAITING, f"{takes}, and waits for no local disk.")
