"""What a check says."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from gpueff.model import Device


class Level(IntEnum):
    OK = 0
    # Worth knowing, and no fault.
    NOTE = 1
    # Jobs will run, but slower than they could, or not where they were meant to.
    WARNING = 2
    # A job started now is likely to fail, or no GPU can be read.
    FAILURE = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Result(NamedTuple):
    level: Level
    message: str
    fix: str = ""
    # Empty for what concerns the whole node.
    devices: tuple[Device, ...] = ()


def merged(results: Iterable[Result]) -> list[Result]:
    """The worst first, and what several devices have in common said once."""
    devices: dict[Result, list[Device]] = {}
    for result in results:
        devices.setdefault(result._replace(devices=()), []).extend(result.devices)
    alike = (result._replace(devices=tuple(found)) for result, found in devices.items())
    return sorted(alike, key=lambda result: -result.level)


def device_ids(devices: Iterable[Device]) -> list[str]:
    return [str(d.index) if d.mig is None else f"{d.index}/{d.mig}" for d in devices]
