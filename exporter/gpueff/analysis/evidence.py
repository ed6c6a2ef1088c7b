"""The figures behind a state, as a sentence that a person can check."""

from __future__ import annotations

from gpueff.analysis import states
from gpueff.analysis.states import State
from gpueff.analysis.utilization import Activity
from gpueff.model import Reading


def as_percent(value: float | None) -> str:
    if value is None:
        return "not measured"
    return f"{value:.1%}" if 0.0005 <= value < 0.1 else f"{value:.0%}"


def evidence(state: State, mean: Activity, reading: Reading) -> str:
    if not reading.up:
        return f"The GPU does not answer: {reading.error or 'no reading'}."
    if reading.device.partitioned:
        if state is states.UNKNOWN:
            return "MIG is on, and gpueff lacks the right to list all instances."
        return "MIG is on. This stands for the slices outside every instance."
    if state is states.UNKNOWN and mean.kernel is not None:
        return "Nothing runs, and with no memory or process figures it may be held or free."
    if state is states.UNKNOWN:
        return "The GPU answers, but gives no measure of its activity."
    if state is states.FREE:
        return "No scheduler has given it out, and no process is on it."
    if state is states.IDLE_NO_PROCESS:
        return "A scheduler has given it out, and no process is on it."
    kernels = f"Kernels run {as_percent(mean.kernel)} of the time"
    if mean.kernel is None:
        kernels = "Kernel time is not measured"
    link = f"{(mean.link_bytes_per_second or 0) / 1e9:.1f} GB/s"
    if state is states.IDLE_WITH_PROCESS:
        held = reading.memory_used_bytes
        return f"{kernels}, with {held / 2**30:.1f} GiB held." if held else f"{kernels}."
    if state is states.TRANSFER_BOUND:
        if mean.link_bytes_per_second is None:
            return f"{kernels}, yet utilization.gpu is {as_percent(mean.utilization)}."
        return f"{kernels}, while {link} cross the links."
    if (
        state in (states.STARVED, states.LAUNCH_BOUND)
        and mean.kernel
        and mean.sm_active is not None
    ):
        fill = as_percent(min(1.0, mean.sm_active / mean.kernel))
        return f"{kernels}, and fill {fill} of the SMs while they do."
    units = {
        "SMs": mean.sm_active,
        "tensor cores": mean.tensor_active,
        "DRAM": mean.dram_active,
        "FP pipes": mean.plain_math,
    }
    measured = [f"{name} {as_percent(value)}" for name, value in units.items() if value is not None]
    sentence = f"{kernels}; {', '.join(measured)}" if measured else kernels
    if state is states.COMMUNICATION_BOUND:
        sentence += f"; {link} cross the links"
    if mean.codec_utilization:
        sentence += f"; video engines {as_percent(mean.codec_utilization)}"
    missing = [name for name, value in units.items() if value is None]
    if state is states.BUSY and missing:
        sentence += f". Not measured: {', '.join(missing)}"
    return sentence + "."
