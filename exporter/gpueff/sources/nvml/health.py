"""A card's slow-moving values, and its XID events."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import pynvml

from gpueff.model import MAX_CELSIUS, MAX_HERTZ, MAX_WATTS, Health, bounded
from gpueff.sources.nvml.calls import Calls, count

_MOST_EVENTS_AT_ONCE = 256
_MOST_ECC_ERRORS = 2**48
_HIGHEST_XID = 999
_NO_INSTANCE = 0xFFFFFFFF


def hertz(megahertz: int | None) -> float | None:
    return None if megahertz is None else bounded(megahertz * 1e6, MAX_HERTZ, 1)


def watts(milliwatts: int | None) -> float | None:
    # No running card draws nothing, so zero is a sensor that has stopped.
    return None if milliwatts is None else bounded(milliwatts / 1000, MAX_WATTS, 0.001)


def read_limits(calls: Calls) -> Health:
    """The values that never change."""
    return Health(
        max_sm_clock_hertz=hertz(calls.ask("nvmlDeviceGetMaxClockInfo", pynvml.NVML_CLOCK_SM)),
        pcie_max_generation=count(calls.ask("nvmlDeviceGetMaxPcieLinkGeneration"), 16),
        pcie_max_width=count(calls.ask("nvmlDeviceGetMaxPcieLinkWidth"), 32),
    )


def read_health(calls: Calls, limits: Health) -> Health:
    ask = calls.ask
    core = calls.first(
        "nvmlDeviceGetTemperatureV", "nvmlDeviceGetTemperature", pynvml.NVML_TEMPERATURE_GPU
    )
    corrected, uncorrected = (
        count(ask("nvmlDeviceGetTotalEccErrors", kind, pynvml.NVML_VOLATILE_ECC), _MOST_ECC_ERRORS)
        for kind in (
            pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED,
            pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
        )
    )
    rows = ask("nvmlDeviceGetRemappedRows") or (None,) * 4
    pending, failed = (None if count(flag, 1) is None else bool(flag) for flag in rows[2:])
    return limits._replace(
        power_limit_watts=watts(ask("nvmlDeviceGetEnforcedPowerLimit")),
        temperature_celsius=bounded(core, MAX_CELSIUS, 1),
        memory_temperature_celsius=_memory_temperature(calls),
        memory_clock_hertz=hertz(ask("nvmlDeviceGetClockInfo", pynvml.NVML_CLOCK_MEM)),
        pcie_generation=count(ask("nvmlDeviceGetCurrPcieLinkGeneration"), 16),
        pcie_width=count(ask("nvmlDeviceGetCurrPcieLinkWidth"), 32),
        pcie_replays=count(ask("nvmlDeviceGetPcieReplayCounter")),
        ecc_corrected=corrected,
        ecc_uncorrected=uncorrected,
        remapped_rows_correctable=count(rows[0]),
        remapped_rows_uncorrectable=count(rows[1]),
        row_remap_pending=pending,
        row_remap_failed=failed,
    )


def _memory_temperature(calls: Calls) -> float | None:
    values = calls.ask("nvmlDeviceGetFieldValues", [pynvml.NVML_FI_DEV_MEMORY_TEMP])
    if values is None or values[0].nvmlReturn != pynvml.NVML_SUCCESS:
        return None
    return bounded(values[0].value.uiVal, MAX_CELSIUS, 1)


class XidEvents:
    """One card's XID events from now on. Where the driver has none to give, there are none."""

    def __init__(self, handle: Any) -> None:
        self._events: Any = None
        try:
            self._events = pynvml.nvmlEventSetCreate()
            pynvml.nvmlDeviceRegisterEvents(
                handle, pynvml.nvmlEventTypeXidCriticalError, self._events
            )
        except pynvml.NVMLError:
            self.release()

    def take(self) -> tuple[int, ...]:
        return tuple(code for code, _ in self.take_with_instances() or ())

    def take_with_instances(self) -> list[tuple[int, int | None]] | None:
        """Each code, with the MIG instance that it befell. None if the driver tells of none."""
        if self._events is None:
            return None
        events: list[Any] = []
        # An empty queue shows as a time-out.
        with suppress(pynvml.NVMLError):
            while self._events is not None and len(events) < _MOST_EVENTS_AT_ONCE:
                events.append(pynvml.nvmlEventSetWait_v2(self._events, 0))
        # Each code is a series, so garbage must not make new ones.
        return [
            (event.eventData, None if event.gpuInstanceId == _NO_INSTANCE else event.gpuInstanceId)
            for event in events
            if 0 < event.eventData <= _HIGHEST_XID
        ]

    def release(self) -> None:
        events, self._events = self._events, None
        if events is not None:
            with suppress(pynvml.NVMLError):
                pynvml.nvmlEventSetFree(events)
