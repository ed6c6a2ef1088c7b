"""A deadline for calls that may never return.

Python cannot cancel a C call. Tasks run one after another on one worker thread; when one overruns,
that thread is left to it, a new one does the rest, and the task is not started again until its
call returns. So there is at most one thread for each key, and normally one in all.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class HungError(Exception):
    def __str__(self) -> str:
        return "a driver call does not return"


class _Worker:
    def __init__(self, lock: threading.Lock, hung: set[Any]) -> None:
        self.batches: SimpleQueue[tuple[deque[Any], dict[Any, Any]] | None] = SimpleQueue()
        self.done: SimpleQueue[None] = SimpleQueue()
        # The key of the task in progress, and when it began.
        self.current: tuple[Any, float] | None = None
        self.abandoned = False
        self._lock, self._hung = lock, hung
        threading.Thread(target=self._work, name="driver", daemon=True).start()

    def _work(self) -> None:
        while (batch := self.batches.get()) is not None:
            tasks, results = batch
            while tasks:
                key, task = tasks.popleft()
                self.current = key, time.monotonic()
                try:
                    result = task()
                except Exception as error:
                    result = error
                with self._lock:
                    self.current = None
                    if self.abandoned:
                        self._hung.discard(key)
                        return
                    results[key] = result
            self.done.put(None)


class Guard:
    """For use from one thread at a time."""

    def __init__(self, deadline: float = 2.0) -> None:
        self._deadline = deadline
        self._lock = threading.Lock()
        self._hung: set[Any] = set()
        self._worker: _Worker | None = None

    @property
    def hung(self) -> bool:
        """Whether any call is still out."""
        return bool(self._hung)

    def run(self, tasks: Mapping[K, Callable[[], T]]) -> dict[K, T | Exception]:
        """Each task's result, or what it raised, or HungError."""
        results: dict[K, T | Exception] = {}
        waiting: deque[tuple[K, Callable[[], T]]] = deque()
        for key, task in tasks.items():
            if key in self._hung:
                results[key] = HungError()
            else:
                waiting.append((key, task))
        while waiting:
            if self._worker is None:
                self._worker = _Worker(self._lock, self._hung)
            self._worker.batches.put((waiting, results))
            self._wait(self._worker, results)
        return results

    def call(self, key: Hashable, task: Callable[[], T]) -> T:
        """One task's result. Raises what it raised, or HungError."""
        result = self.run({key: task})[key]
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        if self._worker is not None:
            self._worker.batches.put(None)
            self._worker = None

    def _wait(self, worker: _Worker, results: dict[Any, Any]) -> None:
        left = self._deadline
        while True:
            try:
                worker.done.get(timeout=left)
                return
            except Empty:
                pass
            with self._lock:
                key, began = worker.current or (None, time.monotonic())
                left = began + self._deadline - time.monotonic()
                if left <= 0:
                    worker.abandoned = True
                    self._hung.add(key)
                    results[key] = HungError()
                    self._worker = None
                    return
