"""What the sampling loop asks of attribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from gpueff.model import Claims, Reading, Status


class Attributor(Protocol):
    def claims(self, readings: Sequence[Reading]) -> Claims:
        """Who holds each device now. Called on every tick: it never waits and never raises."""

    def status(self) -> Sequence[Status]: ...

    def close(self) -> None: ...
