"""Asks a slow peer on a thread of its own, and keeps the answer until it is stale."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from gpueff.errors import SourceError
from gpueff.model import Status

log = logging.getLogger(__name__)

T = TypeVar("T")

# So that a command which reads once gets an answer from a healthy peer.
_FIRST_ANSWER_SECONDS = 2.0
_CLOSE_SECONDS = 1.0


class Poller(Generic[T]):
    """`fetch` and `release` run on one thread only, so a call that hangs never piles up."""

    def __init__(
        self,
        name: str,
        fetch: Callable[[], T],
        interval: float,
        lifetime: float,
        release: Callable[[], None] = lambda: None,
    ) -> None:
        self._name, self._fetch, self._release = name, fetch, release
        self._interval, self._lifetime = interval, lifetime
        self._answer: tuple[T, float] | None = None
        self._started = self._attempt_ended = time.monotonic()
        self._problem, self._errors = "no answer yet", 0
        self._tried, self._stop = threading.Event(), threading.Event()
        self._hang_counted = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def latest(self, lifetime: float | None = None) -> T | None:
        self._tried.wait(max(0.0, self._started + _FIRST_ANSWER_SECONDS - time.monotonic()))
        answer = self._answer
        lifetime = max(lifetime or 0.0, self._lifetime)
        return answer[0] if answer and time.monotonic() - answer[1] <= lifetime else None

    def status(self) -> Status:
        if time.monotonic() - self._attempt_ended > self._lifetime and not self._hang_counted:
            self._hang_counted = True
            self._fail(f"no answer for more than {self._lifetime:g} s")
        return Status(self._name, not self._problem, self._errors, self._problem)

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        while True:
            began = time.monotonic()
            try:
                self._answer = self._fetch(), time.monotonic()
                if self._problem and self._errors:
                    log.info("%s answers again", self._name)
                self._problem = ""
            except SourceError as error:
                self._fail(str(error))
            except Exception as error:
                log.debug("%s failed", self._name, exc_info=True)
                self._fail(f"unexpected {error!r}")
            self._attempt_ended, self._hang_counted = time.monotonic(), False
            self._tried.set()
            if self._stop.wait(max(self._interval / 2, began + self._interval - time.monotonic())):
                self._release()
                return

    def _fail(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("%s: %s", self._name, problem)
        self._problem = problem
        self._errors += 1
