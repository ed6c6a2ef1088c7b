"""Which signals a log lacks, and how to log them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpueff.analysis import states
from gpueff.analysis.hardware import lacks_profiling_counters
from gpueff.formats import pmon, recording, saved_pages
from gpueff.formats.exports import headers as exports
from gpueff.formats.tables.headers import DCGMI, QUERY, SMI_DMON
from gpueff.reporting.history import DeviceHistory
from gpueff.reporting.report import GpuReport, Missing

DMON_COMMAND = "nvidia-smi dmon -s pucm -o DT --gpm-metrics 1,2,4,5,10,11,12,13,20,21,60,61"
_DCGMI = "dcgmi dmon -e 100,155,203,252,1001,1002,1004,1005,1006,1007,1009,1010"
_PROFILED = ("sm_active", "tensor_active", "dram_active")

# By format: how to add used memory, kernel time, and the profiling counters.
_HOW = {
    QUERY: (
        "Add memory.used to --query-gpu.",
        "Add utilization.gpu to --query-gpu; if it is there under another heading, name that "
        "with --columns HEADING=utilization.gpu.",
        "",
    ),
    SMI_DMON: ("Add m to dmon's -s.", "Add u to dmon's -s.", ""),
    DCGMI: ("Add field 252 to -e.", "Add field 1001 or 203 to -e.", f"Log with: {_DCGMI}"),
    saved_pages.FORMAT: (
        "Add DCGM_FI_DEV_FB_USED to the counters file.",
        "Add DCGM_FI_PROF_GR_ENGINE_ACTIVE to the counters file.",
        "The counters file needs DCGM_FI_PROF_SM_ACTIVE, _PIPE_TENSOR_ACTIVE, _DRAM_ACTIVE, "
        "_PIPE_FP32_ACTIVE and _PIPE_FP64_ACTIVE.",
    ),
    pmon.FORMAT: (
        "",
        "pmon gives none under MIG, or for processes that never ran a kernel; use dmon.",
        "",
    ),
    **dict.fromkeys(
        (exports.JSON, exports.LONG, exports.WIDE),
        (
            "Export DCGM_FI_DEV_FB_USED too.",
            "Export DCGM_FI_PROF_GR_ENGINE_ACTIVE or DCGM_FI_DEV_GPU_UTIL too.",
            'Export all of {__name__=~"DCGM_FI_(DEV|PROF)_.+"}, or use report --prometheus.',
        ),
    ),
    exports.BY_GPU: (
        "Log it as gpu0_mem_used_mib, and so on.",
        "Log it as gpu0_util, and so on.",
        "",
    ),
    recording.FORMAT: (
        "Run gpueff doctor.",
        "Run gpueff doctor.",
        "GPUs before Hopper give them only through DCGM (--dcgm); gpueff doctor tells more.",
    ),
}
_ANY_PROFILING = (
    f"Use gpueff record; or on Hopper and newer: {DMON_COMMAND}; or with DCGM: {_DCGMI}"
)


def missing_signals(
    log_format: str, gpus: Sequence[tuple[GpuReport, DeviceHistory]], fields: set[str]
) -> Iterator[Missing]:
    """`fields` are those that the log has columns for."""
    memory, kernel, profiling = _HOW.get(log_format, ("", "", ""))
    gpus = [(gpu, history) for gpu, history in gpus if history.down_seconds < history.seconds]

    def lacks(signal: str) -> bool:
        return any(gpu.figures[signal] is None for gpu, _ in gpus)

    if lacks("allocation"):
        why = "Without used memory the log cannot tell a free GPU from one that is held and idle."
        yield Missing(("allocation",), f"{why} {memory}".strip())
    if lacks("kernel"):
        if "utilization" in fields and log_format not in (recording.FORMAT, pmon.FORMAT):
            kernel = "Its column is blank, as it is under MIG; there, use gpueff record or DCGM."
        yield Missing(("kernel",), kernel)
    absent = [signal for signal in _PROFILED if lacks(signal)]
    if any(_busy_without_pipes(gpu, history) for gpu, history in gpus):
        absent.append("fp32_active")
    if absent:
        with_mfu = ["mfu_proxy"] if "tensor_active" in absent else []
        why = "Profiling counters tell why a busy GPU is slow."
        advice = f"{why} {profiling or _ANY_PROFILING}"
        if all(lacks_profiling_counters(gpu.device.model) for gpu, _ in gpus):
            advice = "This card has no profiling counters. Lost time needs none."
        yield Missing((*absent, *with_mfu), advice)
    reasons = {
        _why_no_mfu(history)
        for gpu, history in gpus
        if gpu.figures["mfu_proxy"] is None and gpu.figures["tensor_active"] is not None
    }
    yield from (Missing(("mfu_proxy",), reason) for reason in sorted(reasons))


def _busy_without_pipes(gpu: GpuReport, history: DeviceHistory) -> bool:
    in_state = history.in_states.get(states.BUSY)
    return gpu.state is states.BUSY and bool(in_state and in_state.reading.fp32_active is None)


def _why_no_mfu(history: DeviceHistory) -> str:
    account = history.account
    needs = []
    if not account.device.model:
        needs.append("the GPU's name, as in --model 'NVIDIA H100 80GB HBM3'")
    elif account.peak is None:
        needs.append(
            f"a peak rate for {account.device.model!r}: check the name against nvidia-smi -L, or "
            "add it under peaks in --config"
        )
    if not account.reading.sm_clock_hertz or not needs:
        needs.append("the SM clock (c in dmon's -s, or DCGM's field 100)")
    return f"It needs {'; and '.join(needs)}."
