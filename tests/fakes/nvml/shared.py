"""The state file, as the controller sees it."""

import contextlib
import ctypes
import mmap
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from . import layout


class SharedState:
    def __init__(self, path: Path) -> None:
        with path.open("x+b") as file:
            file.truncate(ctypes.sizeof(layout.State))  # sparse
            self.state = layout.State.from_buffer(mmap.mmap(file.fileno(), 0))
        self.recordings: dict[Path, range] = {}
        self.rows_used = 0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def change(self) -> Iterator[float]:
        """Holds NVML calls back until the change is whole. Yields the time at which it happens."""
        with self._lock:
            self.state.sequence += 1
            try:
                yield time.clock_gettime(time.CLOCK_MONOTONIC)
            finally:
                self.state.sequence += 1


def call_ids(call: str) -> list[int]:
    """The functions that a name means: one with `_vN`, all its versions without."""
    ids = [i for i, name in enumerate(layout.CALLS) if call in (name, re.sub(r"_v\d$", "", name))]
    if not ids:
        raise ValueError(f"the fake NVML has no function {call!r}")
    return ids


def clear(value: ctypes.Structure | ctypes.Array) -> None:
    ctypes.memset(ctypes.addressof(value), 0, ctypes.sizeof(value))
