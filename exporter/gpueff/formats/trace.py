"""The project's own GPU traces: a CSV of NVML values, eight rows a second, in NVML's units."""

from __future__ import annotations

import csv
from bisect import bisect_left
from collections.abc import Iterable

from gpueff.model import MEBIBYTE, Device, Health, Reading, bounded, percent

# Means since the row before. Every other column is a point reading.
_SHARES = {
    "gr_active": "engine_active",
    "sm_active": "sm_active",
    "sm_occupancy": "sm_occupancy",
    "tensor_active": "tensor_active",
    "dram_active": "dram_active",
    "fp16_active": "fp16_active",
    "fp32_active": "fp32_active",
    "fp64_active": "fp64_active",
    "int_active": "integer_active",
}
_TRAFFIC = {
    "pcie_tx_mib_s": "pcie_transmit_bytes_per_second",
    "pcie_rx_mib_s": "pcie_receive_bytes_per_second",
}


class Trace:
    def __init__(self, lines: Iterable[str]) -> None:
        self._rows = [
            {column: float(cell or "nan") for column, cell in row.items()}
            for row in csv.DictReader(lines)
        ]
        self._ends = [row["time"] for row in self._rows]
        self.seconds = self._ends[-1]

    def reading(self, device: Device, start: float, end: float) -> Reading:
        """What NVML would have given for that span. Past its end the trace begins again."""
        parts = self._parts(start, end)
        last = parts[-1][0]
        means = {field: percent(_mean(parts, column)) for column, field in _SHARES.items()}
        for column, field in _TRAFFIC.items():
            rate = _mean(parts, column)
            means[field] = None if rate is None else rate * MEBIBYTE
        return Reading(
            device,
            # As from the driver's sample buffer: one point a second aliases with a job's steps.
            utilization=percent(_mean(parts, "gpu_util")),
            memory_utilization=percent(last["mem_util"]),
            sm_clock_hertz=last["sm_clock_mhz"] * 1e6,
            clock_reasons=int(last["clock_reasons"]),
            power_watts=last["power_w"],
            memory_used_bytes=last["mem_used_mib"] * MEBIBYTE,
            health=Health(
                temperature_celsius=last["temp_c"], memory_clock_hertz=last["mem_clock_mhz"] * 1e6
            ),
            **means,  # type: ignore[arg-type]
        )

    def _parts(self, start: float, end: float) -> list[tuple[dict[str, float], float]]:
        """The rows that the span touches, each with its seconds of overlap."""
        left = min(end - start, self.seconds)
        position = (end - left) % self.seconds
        index = bisect_left(self._ends, position)
        parts = []
        while True:
            overlap = min(left, self._ends[index] - position)
            parts.append((self._rows[index], overlap))
            left -= overlap
            if left <= 1e-9:
                return parts
            index = (index + 1) % len(self._rows)
            position = self._ends[index - 1] if index else 0.0


def _mean(parts: list[tuple[dict[str, float], float]], column: str) -> float | None:
    total = seconds = 0.0
    for row, overlap in parts:
        if bounded(row[column], 1e9) is not None:
            total += row[column] * overlap
            seconds += overlap
    return total / seconds if seconds else None
