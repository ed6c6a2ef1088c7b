"""Remembers who each PID on a GPU is, and finds that out without holding up the sampling."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from gpueff.attribution import procfs
from gpueff.attribution.naming import Named
from gpueff.attribution.procfs import Identity

log = logging.getLogger(__name__)

# How long a tick waits for look-ups, which as a rule take well under a millisecond each.
_WAIT_SECONDS = 0.1
# How long a directory service may take before the uid has to do as a name.
_USER_SECONDS = 5.0
# How often a PID that stays listed is checked for being the same process.
_RECHECK_SECONDS = 10.0
_MOST_THREADS = 16


@dataclass(eq=False)
class Seen:
    """A PID, for as long as the driver lists it."""

    pid: int
    since: float
    # None until it is known, and for a PID that names no process here.
    identity: Identity | None = None
    # The pod or job that it was last known to belong to.
    named: Named | None = None
    # Known but for its user's name.
    nameless: Identity | None = None
    checked: float | None = None
    checking: bool = False


class ProcessTable:
    def __init__(
        self,
        root: Path,
        *,
        in_pods: bool = False,
        clock: Callable[[], float] = time.monotonic,
        user_name: Callable[[int], str] = procfs.user_name,
    ) -> None:
        self._root, self._in_pods = root, in_pods
        self._clock, self._user_name = clock, user_name
        self._threads: list[threading.Thread] = []
        self._users: dict[int, str] = {}
        self._hinted = False
        self.seen: dict[int, Seen] = {}
        # Counts changes of identity.
        self.version = 0
        # When `update` has work to do even if the PIDs stay the same.
        self.due = 0.0

    def update(self, pids: Collection[int]) -> None:
        now = self._clock()
        self.seen = {pid: self.seen.get(pid) or Seen(pid, now) for pid in pids}
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        new = [seen for seen in self.seen.values() if seen.checked is None]
        if now >= self.due:
            self.due = now + _RECHECK_SECONDS
            old = [s for s in self.seen.values() if s.checked is not None and not s.checking]
            self._start(old, now)
        # A thread each, so that one that blocks keeps no other from being named.
        deadline = time.monotonic() + _WAIT_SECONDS
        for seen in new:
            if thread := self._start([seen], now):
                thread.join(max(0.0, deadline - time.monotonic()))
        for seen in self.seen.values():
            if (nameless := seen.nameless) and now - seen.since >= _USER_SECONDS:
                self._settle(seen, nameless._replace(user=str(nameless.uid)))
            if seen.checked is None or seen.nameless:
                self.due = min(self.due, now + 1.0)

    def _start(self, batch: list[Seen], now: float) -> threading.Thread | None:
        if not batch or len(self._threads) >= _MOST_THREADS:
            return None
        for seen in batch:
            seen.checked, seen.checking = now, True
        thread = threading.Thread(target=self._check, args=(batch,), name="pids", daemon=True)
        thread.start()
        self._threads = [*(other for other in self._threads if other.is_alive()), thread]
        return thread

    def _check(self, batch: list[Seen]) -> None:
        for seen in batch:
            try:
                self._look_up(seen)
            finally:
                seen.checking = False

    def _look_up(self, seen: Seen) -> None:
        if known := seen.identity:
            # The driver lists a process for a while after it has ended.
            if procfs.start_time(self._root, seen.pid) in (known.started, None):
                return
            seen.identity = seen.named = None
            self.version += 1
        found = procfs.identify(self._root, seen.pid, in_pods=self._in_pods)
        if found is None:
            self._hint(seen)
            return
        user = self._users.get(found.uid)
        if user is None:
            seen.nameless = found
            user = self._user_name(found.uid)
            # A uid without a name is asked about again: the directory may have been down.
            if user != str(found.uid):
                self._users[found.uid] = user
        self._settle(seen, found._replace(user=user))

    def _settle(self, seen: Seen, identity: Identity) -> None:
        seen.identity, seen.nameless = seen.identity or identity, None
        self.version += 1

    def _hint(self, seen: Seen) -> None:
        # At first sight it may simply have ended.
        if not self._hinted and self._clock() - seen.since >= _RECHECK_SECONDS:
            self._hinted = True
            log.info(
                "A process on a GPU is not to be found in %s, so it cannot be named. In a "
                "container, share the host's PID namespace or give --proc-root.",
                self._root,
            )
