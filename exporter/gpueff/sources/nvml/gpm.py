"""GPU Performance Monitoring: the profiling counters of Hopper and newer, without DCGM or root."""

from __future__ import annotations

import ctypes
import struct
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pynvml

from gpueff.model import MAX_BYTES_PER_SECOND, MEBIBYTE, bounded, percent
from gpueff.sources.nvml.problems import GPU_DOWN, NEVER

ENGINE_ID = 1
# GPM metric ids, by the field of Reading that each fills.
SHARE_IDS = {
    "sm_active": 2,
    "sm_occupancy": 3,
    "integer_active": 4,
    "tensor_active": 5,
    "dram_active": 10,
    "fp64_active": 11,
    "fp32_active": 12,
    "fp16_active": 13,
}
TRAFFIC_IDS = {
    "pcie_transmit_bytes_per_second": 20,
    "pcie_receive_bytes_per_second": 21,
    "nvlink_receive_bytes_per_second": 60,
    "nvlink_transmit_bytes_per_second": 61,
}
# Samples closer than 100 ms give zeros and NaN, with a success code.
MIN_GAP_SECONDS = 0.11

_METRIC_BYTES = ctypes.sizeof(pynvml.c_nvmlGpmMetric_t)
_METRICS_OFFSET = pynvml.c_nvmlGpmMetricsGet_t.metrics.offset
# A metric is its id, its return code and its value; then pointers, which we skip.
_METRIC_FORMAT = f"4xId{_METRIC_BYTES - 16}x"


class Query:
    """A set of metrics, to be worked out between any two samples."""

    def __init__(self, ids: Sequence[int]) -> None:
        self._request = pynvml.c_nvmlGpmMetricsGet_t()
        self._request.version = pynvml.NVML_GPM_METRICS_GET_VERSION
        self._request.numMetrics = len(ids)
        for position, metric_id in enumerate(ids):
            self._request.metrics[position].metricId = metric_id
        # The binding's attribute access is Python code, and would cost more than the call.
        self._layout = struct.Struct("=" + _METRIC_FORMAT * len(ids))

    def between(self, older: Any, newer: Any) -> list[float | None]:
        """In the order of the ids and in GPM's units, unchecked; None where a metric failed."""
        request = self._request
        request.sample1, request.sample2 = older, newer
        pynvml.nvmlGpmMetricsGet(request)
        raw = self._layout.unpack_from(request, _METRICS_OFFSET)
        return [None if code else value for code, value in zip(raw[::2], raw[1::2], strict=True)]


class Gpm:
    """The samples of one card or MIG instance. Only ever used by one thread at a time."""

    def __init__(self, card: Any, instance: int | None = None) -> None:
        self._card, self._instance = card, instance
        self.supported = _claims_support(card)
        # Links belong to the card, so an instance is not asked for their traffic.
        self._traffic: Mapping[str, int] = TRAFFIC_IDS if instance is None else {}
        self._query = Query([*SHARE_IDS.values(), *self._traffic.values()])
        self._engine_query = Query([ENGINE_ID])
        self._buffers: list[Any] = []
        self._latest: Any = None
        self._engine_since: Any = None
        self._sampled_at = 0.0
        self._values: dict[str, float | None] = {}

    def read(self) -> dict[str, float | None]:
        """Means since the call before, by field of Reading. Empty when there are none."""
        if not self.supported or time.monotonic() - self._sampled_at < MIN_GAP_SECONDS:
            return self._values
        try:
            older, self._latest = self._latest, self._sample()
            self._sampled_at = time.monotonic()
            if older is None:
                self._engine_since = self._latest
            else:
                self._values = self._checked(self._query.between(older, self._latest))
        except pynvml.NVMLError as error:
            self._failed(error)
        return self._values

    @property
    def engine_ready(self) -> bool:
        return self._engine_since is not self._latest

    def engine_active(self) -> float | None:
        """The mean since this was last asked. It costs ten times the other metrics together."""
        older, self._engine_since = self._engine_since, self._latest
        try:
            return percent(self._engine_query.between(older, self._latest)[0])
        except pynvml.NVMLError as error:
            self._failed(error)
            return None

    def release(self) -> None:
        """Free the samples. A later `read` starts afresh."""
        self._latest = self._engine_since = None
        self._values = {}
        while self._buffers:
            with suppress(pynvml.NVMLError):
                pynvml.nvmlGpmSampleFree(self._buffers.pop())

    def _sample(self) -> Any:
        for buffer in self._buffers:
            if buffer is not self._latest and buffer is not self._engine_since:
                break
        else:
            buffer = pynvml.nvmlGpmSampleAlloc()
            self._buffers.append(buffer)
        if self._instance is None:
            return pynvml.nvmlGpmSampleGet(self._card, buffer)
        return pynvml.nvmlGpmMigSampleGet(self._card, self._instance, buffer)

    def _checked(self, raw: list[float | None]) -> dict[str, float | None]:
        values = dict(zip(SHARE_IDS, map(percent, raw), strict=False))
        for field, rate in zip(self._traffic, raw[len(SHARE_IDS) :], strict=True):
            values[field] = None if rate is None else bounded(rate * MEBIBYTE, MAX_BYTES_PER_SECOND)
        return values

    def _failed(self, error: Any) -> None:
        self.release()
        if error.value in GPU_DOWN:
            raise error
        # Some virtual GPUs claim support and then refuse every sample.
        if error.value in NEVER:
            self.supported = False


def _claims_support(card: Any) -> bool:
    try:
        return bool(pynvml.nvmlGpmQueryDeviceSupport(card).isSupportedDevice)
    except pynvml.NVMLError as error:
        if error.value in GPU_DOWN:
            raise
        # After a passing error, the first sample decides.
        return error.value not in NEVER
