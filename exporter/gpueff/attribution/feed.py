"""The last good answer of a source of holders, and a thread that keeps asking."""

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

# Longer than the deadline of any call. A hung network file system has none.
_HUNG_SECONDS = 15.0
# How long a name is waited for, when its source works and is a moment behind.
SETTLE_SECONDS = 5.0


class Feed(Generic[T]):
    """Written by one thread, read by others. An answer is never changed once it is given."""

    def __init__(
        self, name: str, grace: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.name = name
        self._grace, self._clock = grace, clock
        self._value: T | None = None
        self._failing_since: float | None = None
        self._problem = ""
        self._errors = 0
        # When the question that was last answered was asked.
        self._asked = float("-inf")
        self._tried = threading.Event()
        self.closed = threading.Event()

    @property
    def up(self) -> bool:
        return self._value is not None and self._failing_since is None

    def value(self) -> T | None:
        """None before the first answer, and once the source has failed for the whole grace."""
        since = self._failing_since
        return None if since is not None and self._clock() - since >= self._grace else self._value

    def succeed(self, value: T, asked: float = 0.0) -> None:
        if self._problem:
            log.info("Attribution through %s works again.", self.name)
        # Readers notice a change by identity.
        if value != self._value:
            self._value = value
        self._failing_since, self._problem, self._asked = None, "", asked
        self._tried.set()

    def fail(self, error: Exception) -> None:
        expected = isinstance(error, SourceError)
        problem = str(error) if expected else f"Attribution through {self.name} failed: {error!r}."
        log.warning("%s", problem, exc_info=None if expected else error)
        if self._failing_since is None:
            self._failing_since = self._clock()
        self._problem = problem
        self._errors += 1
        self._tried.set()

    def status(self, unresolved: int = 0) -> Status:
        return Status(self.name, self.up, self._errors, self._problem, unresolved)

    def wait_for_answer(self, deadline: float) -> None:
        """Until the first answer or failure, or until the monotonic clock reaches `deadline`."""
        self._tried.wait(max(0.0, deadline - time.monotonic()))

    def awaits_news_of(self, since: float, now: float) -> bool:
        """Whether its answer is older than something seen at `since`, and worth waiting for."""
        if not self.up or self._asked >= since or now - since >= SETTLE_SECONDS:
            return False
        self.hurry()
        return True

    def hurry(self) -> None:
        """Ask now, if it is asked only now and then."""

    def close(self) -> None:
        self.closed.set()


class Poller(Feed[T]):
    def __init__(
        self,
        name: str,
        read: Callable[[], T],
        interval: float,
        grace: float,
        release: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(name, grace)
        self._read, self._interval, self._release = read, interval, release
        self._reading_since: float | None = None
        self._woken = threading.Event()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def value(self) -> T | None:
        since = self._reading_since
        if since is not None and self._clock() - since > _HUNG_SECONDS:
            self._reading_since = None
            self.fail(SourceError(f"Attribution through {self.name} hangs."))
        return super().value()

    def hurry(self) -> None:
        self._woken.set()

    def close(self) -> None:
        super().close()
        self._woken.set()

    def _run(self) -> None:
        while not self.closed.is_set():
            self._woken.clear()
            asked = self._reading_since = self._clock()
            try:
                self.succeed(self._read(), asked)
            except Exception as error:
                self.fail(error)
            self._reading_since = None
            if not self.closed.is_set():
                self._woken.wait(self._interval)
        self._release()
