"""An example node: real H100 traces in a loop, held by made-up workloads."""

from __future__ import annotations

import pkgutil
import time
from collections.abc import Sequence

from gpueff.formats.trace import Trace
from gpueff.model import MEBIBYTE, Claim, Claims, Device, Health, Holder, Reading, Status

EXAMPLE_PRICES = {"default": 3.0}

_MODEL = "NVIDIA H100 80GB HBM3"
_MEMORY_BYTES = 81559.0 * MEBIBYTE
_POWER_LIMIT_WATTS = 700.0


def _pod(workload: str, kind: str, workload_class: str, team: str, suffix: str) -> Holder:
    return Holder(workload, kind, workload_class, team, team, f"{workload}-{suffix}", "main")


_GPUS = (
    ("train_big", _pod("llm-pretrain", "pytorchjob", "training", "research", "worker-0")),
    ("train_big", _pod("llm-pretrain", "pytorchjob", "training", "research", "worker-1")),
    ("train_starved", _pod("image-finetune", "job", "training", "vision", "x7k2p")),
    ("hung_poll", _pod("reward-model", "job", "training", "research", "m4q9z")),
    ("held_idle", _pod("notebook", "statefulset", "interactive", "data-science", "0")),
    ("train_unfused", _pod("long-context", "job", "training", "language", "b8w5t")),
    ("decode_b1", _pod("chat-api", "deployment", "inference", "serving", "6d9f7c5b8-r2x4n")),
    (None, None),
)


class Demo:
    """Both the source and the attribution."""

    def __init__(self) -> None:
        self._traces = {name: _load(name) for name, _ in _GPUS if name}
        self._devices = [
            Device(
                f"GPU-de300000-0000-0000-0000-00000000000{index}",
                index,
                _MODEL,
                source="demo",
                replayed=True,
            )
            for index in range(len(_GPUS))
        ]
        self._start = time.monotonic()
        self._position = 0.0

    def read(self) -> Sequence[Reading]:
        start, self._position = self._position, time.monotonic() - self._start
        readings = []
        for device, (name, _) in zip(self._devices, _GPUS, strict=True):
            if name is None:
                reading = _empty(device)
            else:
                # The offset skips the start-up in a trace's first rows, and sets twins apart.
                offset = 0.5 + device.index
                reading = self._traces[name].reading(
                    device, start + offset, self._position + offset
                )
            health = reading.health._replace(power_limit_watts=_POWER_LIMIT_WATTS)
            readings.append(reading._replace(memory_total_bytes=_MEMORY_BYTES, health=health))
        return readings

    def claims(self, readings: Sequence[Reading]) -> Claims:
        memory = {reading.device.key: reading.memory_used_bytes for reading in readings}
        return {
            device.key: (
                Claim(holder, scheduled=True, running=True, memory_bytes=memory.get(device.key)),
            )
            for device, (_, holder) in zip(self._devices, _GPUS, strict=True)
            if holder
        }

    def status(self) -> Sequence[Status]:
        return (Status("demo", up=True),)

    def close(self) -> None:
        """There is nothing to release."""


def _load(name: str) -> Trace:
    content = pkgutil.get_data(__name__, f"demo_recordings/{name}.csv") or b""
    return Trace(content.decode().splitlines())


def _empty(device: Device) -> Reading:
    """What the recorded H100 showed before its first workload."""
    zeros = ("utilization", "engine_active", "sm_active", "tensor_active", "dram_active")
    return Reading(
        device,
        sm_clock_hertz=345e6,
        clock_reasons=0,
        power_watts=70.0,
        memory_used_bytes=0.0,
        processes=(),
        health=Health(temperature_celsius=36.0, memory_clock_hertz=2619e6),
        **dict.fromkeys(zeros, 0.0),  # type: ignore[arg-type]
    )
