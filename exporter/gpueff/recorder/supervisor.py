"""Waits for signals and for the recorded command, and passes the one on to the other."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP)
# Slurm warns a job of its end with these.
_ONLY_PASSED_ON = (signal.SIGUSR1, signal.SIGUSR2)
# Python ignores these, and a command must not inherit that.
_RESTORED = (signal.SIGPIPE, signal.SIGXFSZ)


class Supervisor:
    """Create it before any thread, which then inherits the blocked signals."""

    def __init__(self) -> None:
        watched = {*_ENDING, *_ONLY_PASSED_ON, signal.SIGCHLD}
        if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
            # Under nohup.
            watched.remove(signal.SIGHUP)
        self._watched = watched
        # Inherited as ignored, it would have the kernel throw the command's exit code away.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._mask_before = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
        self.pid: int | None = None
        # The command's, as a shell gives it: 128 + N after signal N.
        self.exit_code: int | None = None
        # The signal that asked for the end, while there was no command to pass it to.
        self.interrupted: int | None = None

    def spawn(self, command: Sequence[str]) -> None:
        """Raises OSError."""
        self.pid = os.posix_spawnp(
            command[0], list(command), os.environ, setsigmask=self._mask_before, setsigdef=_RESTORED
        )

    def wait(self, seconds: float) -> None:
        """Returns after that time, or sooner when something has happened."""
        received = signal.sigtimedwait(self._watched, max(0.0, seconds))
        if self.pid is None:
            if received and received.si_signo in _ENDING:
                self.interrupted = received.si_signo
            return
        if received and received.si_signo != signal.SIGCHLD and not self._has_had(received):
            os.kill(self.pid, received.si_signo)
        ended, status = os.waitpid(self.pid, os.WNOHANG)
        if ended:
            code = os.waitstatus_to_exitcode(status)
            self.exit_code = code if code >= 0 else 128 - code

    def release(self) -> None:
        """From here on, Ctrl-C ends gpueff itself."""
        while signal.sigtimedwait(self._watched, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask_before)

    def _has_had(self, received: signal.struct_siginfo) -> bool:
        """The terminal sends Ctrl-C to the whole group, and a second one would abort a clean-up."""
        from_kernel = received.si_code > 0
        typed = from_kernel and received.si_signo in (signal.SIGINT, signal.SIGQUIT)
        return typed and self.pid is not None and os.getpgid(self.pid) == os.getpgrp()
