"""Asks a device for values that it may not have."""

from __future__ import annotations

from typing import Any

import pynvml

from gpueff.sources.nvml.problems import GPU_DOWN, NEVER

_NOT_AVAILABLE_32 = 0xFFFFFFFF


class Calls:
    """One handle's calls. What is unsupported gives None, and is not asked for again."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.last_error: Exception | None = None
        # By function, the code with which it was refused.
        self.refused: dict[str, int] = {}

    def ask(self, function: str, *arguments: object) -> Any:
        """Raises only when the GPU itself is down."""
        if function in self.refused:
            return None
        try:
            return getattr(pynvml, function)(self.handle, *arguments)
        except AttributeError:
            # The binding is older, or newer, than that function.
            self.refused[function] = pynvml.NVML_ERROR_FUNCTION_NOT_FOUND
        except pynvml.NVMLError as error:
            self.note(function, error)
        return None

    def first(self, newer: str, older: str, *arguments: object) -> Any:
        """Ask by the older name where the newer one is unknown."""
        value = self.ask(newer, *arguments)
        return self.ask(older, *arguments) if value is None and newer in self.refused else value

    def note(self, function: str, error: Any) -> None:
        if error.value in GPU_DOWN:
            raise error
        # Without its traceback, which would keep every frame alive.
        self.last_error = error.with_traceback(None)
        if error.value in NEVER:
            self.refused[function] = error.value


def count(value: int | None, highest: int = _NOT_AVAILABLE_32 - 1) -> int | None:
    """A count, unless it is the driver's "not available" or garbage."""
    return value if value is not None and 0 <= value <= highest else None
