"""Puts together the live sources that the settings ask for."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gpueff.config.settings import Settings
from gpueff.model import Claims
from gpueff.sources.base import Source


class LiveSources(NamedTuple):
    source: Source
    # The holders that a source itself names, such as dcgm-exporter's pod labels.
    reported_claims: Callable[[], Claims] | None = None


def build_sources(settings: Settings) -> LiveSources:
    from gpueff.sources.nvml.source import NvmlSource

    return LiveSources(NvmlSource(settings.interval))
