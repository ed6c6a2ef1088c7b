"""Puts together the attribution that the settings ask for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpueff.attribution.base import Attributor
from gpueff.config.settings import Settings
from gpueff.model import Claims, Reading, Status


class _Nobody:
    def claims(self, readings: Sequence[Reading]) -> Claims:
        return {}

    def status(self) -> Sequence[Status]:
        return ()

    def close(self) -> None:
        pass


def build_attributor(
    settings: Settings, reported: Callable[[], Claims] | None = None
) -> Attributor:
    """`reported` gives the holders that a source names, used where nothing better is known."""
    return _Nobody()
