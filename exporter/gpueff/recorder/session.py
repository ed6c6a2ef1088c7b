"""One run of `gpueff record`, from the first reading to the last line."""

from __future__ import annotations

import errno
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpueff.errors import InputError
from gpueff.model import Reading
from gpueff.recorder.file import RecordingFile
from gpueff.recorder.sampling import Sampling
from gpueff.recorder.supervisor import Supervisor

# A driver without persistence mode takes some seconds to wake.
_START_SECONDS = 20.0
_GIVE_UP_SECONDS = 6.0
_POLL_SECONDS = 0.25


class Observer(NamedTuple):
    # Called with the seconds so far and the newest readings.
    progress: Callable[[float, Sequence[Reading]], None]
    warn: Callable[[str], None]


class Ending(NamedTuple):
    exit_code: int
    # False if it ended before anything was worth reporting.
    recorded: bool = True


def record(
    sampling: Sampling,
    supervisor: Supervisor,
    file: RecordingFile,
    until: Sequence[str] | float,
    observer: Observer,
) -> Ending:
    """Record until a command ends, or for some seconds."""
    wall_seconds = None
    sampling.start(file)
    try:
        _wait_for_a_gpu(sampling, supervisor)
        if supervisor.interrupted:
            return Ending(128 + supervisor.interrupted, recorded=False)
        began = time.monotonic()
        if isinstance(until, Sequence):
            try:
                supervisor.spawn(until)
            except OSError as error:
                observer.warn(f"cannot run {until[0]}: {error.strerror}")
                file.discard()
                return Ending(127 if error.errno == errno.ENOENT else 126, recorded=False)
            sampling.command_pid = supervisor.pid
        limit = float("inf") if isinstance(until, Sequence) else until
        whole = _follow(sampling, supervisor, file, began + limit, began, observer)
        if supervisor.exit_code is not None:
            wall_seconds = time.monotonic() - began
            return Ending(supervisor.exit_code)
        return Ending(0 if whole else 1)
    finally:
        sampling.stop(file, wall_seconds, supervisor.exit_code)
        supervisor.release()


def _wait_for_a_gpu(sampling: Sampling, supervisor: Supervisor) -> None:
    """Two readings make the first tick, so that even the shortest command leaves a recording."""
    began = time.monotonic()
    while sampling.reads_with_a_gpu < 2 and not supervisor.interrupted:
        waited = time.monotonic() - began
        if sampling.reads_with_a_gpu and waited > _GIVE_UP_SECONDS and not sampling.failed:
            return
        problems = " ".join(status.problem for status in sampling.status() if status.problem)
        if sampling.failed or waited > (_GIVE_UP_SECONDS if problems else _START_SECONDS):
            raise InputError(f"no GPU to record. {problems or 'See gpueff doctor.'}")
        supervisor.wait(0.02)


def _follow(
    sampling: Sampling,
    supervisor: Supervisor,
    file: RecordingFile,
    deadline: float,
    began: float,
    observer: Observer,
) -> bool:
    """Whether all of it was written. A command runs on even if its recording cannot."""
    whole = True
    while supervisor.exit_code is None and not supervisor.interrupted:
        now = time.monotonic()
        if whole and (file.problem or sampling.failed):
            whole = False
            why = f"cannot write {file.path}: {file.problem}" if file.problem else "sampling failed"
            observer.warn(f"{why}. What was recorded until now is kept.")
        if now >= deadline or not (whole or supervisor.pid):
            break
        if whole:
            observer.progress(now - began, sampling.latest)
        supervisor.wait(min(_POLL_SECONDS, deadline - now))
    return whole
