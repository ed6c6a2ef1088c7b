"""What the sampling loop asks of a source."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from gpueff.model import Reading, Status


class Source(Protocol):
    def read(self) -> Sequence[Reading]:
        """The newest reading of each device; a MIG card comes with its instances.

        It never waits long and never raises for a sick driver or peer: it gives down readings or
        none, and says why in `status`. A slower source repeats its values until they are stale.
        """

    def status(self) -> Sequence[Status]: ...

    def close(self) -> None: ...
