"""The memory that the controller shares with the library. build.py turns it into `state.h`."""

import re
from ctypes import Structure, c_char, c_double, c_int64
from pathlib import Path

SOURCES = sorted(Path(__file__).parent.glob("*.c"))
CALLS = [
    name
    for source in SOURCES
    for name in re.findall(r"^[A-Z_]*(?:CALL|GETTER)\((nvml\w+)", source.read_text(), re.MULTILINE)
]
"""Every NVML function that the library exports."""

LIMITS = {
    "MAX_GPUS": 16,
    "MAX_INSTANCES": 7,
    "MAX_PROCESSES": 1024,
    "MAX_SEGMENTS": 256,
    "MAX_XIDS": 1024,
    "MAX_ROWS": 32768,
    "MAX_METRIC_ID": 64,
}

IDLE = {
    "gpu_util": 0,
    "mem_util": 0,
    "sm_clock_mhz": 345,
    "mem_clock_mhz": 2619,
    "power_w": 70,
    "power_instant_w": 70,
    "temp_c": 32,
    "clock_reasons": 1,
    "mem_used_mib": 0,
    "gr_active": 0,
    "sm_active": 0,
    "sm_occupancy": 0,
    "int_active": 0,
    "tensor_active": 0,
    "dfma_active": 0,
    "hmma_active": 0,
    "dmma_active": 0,
    "imma_active": 0,
    "dram_active": 0,
    "fp64_active": 0,
    "fp32_active": 0,
    "fp16_active": 0,
    "pcie_tx_mib_s": 0,
    "pcie_rx_mib_s": 0,
    "nvlink_tx_mib_s": 0,
    "nvlink_rx_mib_s": 0,
}
"""The columns of a workload, with the values of an idle, empty H100."""

RATE_COUNTERS = {
    "energy_mj": ("power_w", 1000),
    "nvlink_tx_kib": ("nvlink_tx_mib_s", 1024),
    "nvlink_rx_kib": ("nvlink_rx_mib_s", 1024),
    "pcie_tx_bytes": ("pcie_tx_mib_s", 2**20),
    "pcie_rx_bytes": ("pcie_rx_mib_s", 2**20),
}
REASON_COUNTERS = {
    "power_cap_ns": 0x4,
    "sync_boost_ns": 0x10,
    "sw_thermal_ns": 0x20,
    "hw_thermal_ns": 0x40,
    "power_brake_ns": 0x80,
}
COUNTERS = [*RATE_COUNTERS, *REASON_COUNTERS]
COLUMNS = [*COUNTERS, *IDLE]
"""A row holds each counter's growth per second, then the workload's columns."""

HEALTHY = {
    "pcie_gen": 5,
    "pcie_width": 16,
    "pcie_max_gen": 5,
    "pcie_gpu_max_gen": 5,
    "pcie_max_width": 16,
    "pcie_replays": 0,
    "ecc_mode": 1,
    "ecc_corrected": 0,
    "ecc_uncorrected": 0,
    "ecc_corrected_earlier": 0,  # aggregate count = this + the volatile count
    "ecc_uncorrected_earlier": 0,
    "remapped_corrected": 0,
    "remapped_uncorrected": 0,
    "remapped_pending": 0,
    "remapped_failed": 0,
    "retired_corrected": None,
    "retired_uncorrected": None,
    "retired_pending": None,
    "recovery_action": 0,
    "encoder": 0,
    "decoder": 0,
    "fan": None,
    "pstate": 0,
    "memory_temp_c": 40,
    "shutdown_temp_c": 92,
    "slowdown_temp_c": 89,
    "memory_max_temp_c": 95,
    "gpu_max_temp_c": 87,
    "memory_total_mib": 81559,
    "memory_reserved_mib": 480,
    "power_limit_w": 700,
    "enforced_power_limit_w": 700,
    "default_power_limit_w": 700,
    "min_power_limit_w": 200,
    "max_power_limit_w": 700,
    "max_sm_clock_mhz": 1980,
    "max_mem_clock_mhz": 2619,
    "cores": 16896,
    "compute_major": 9,
    "compute_minor": 0,
    "persistence_mode": 1,
    "compute_mode": 0,
    "numa_node": 0,
    "pcie_switch": 0,
    "nvlinks": 18,
    "nvlinks_down": 0,  # the first so many links are inactive
    "nvlink_crc_flit_errors": 0,
    "nvlink_crc_data_errors": 0,
    "nvlink_replay_errors": 0,
    "nvlink_recovery_errors": 0,
    "energy_offset_mj": 0,  # added to the energy counter, to make it jump or fall
}
"""What `Gpu.health` can change, with a healthy H100's values. None is NOT_SUPPORTED."""

VOLATILE = [name for name in HEALTHY if name.endswith("_errors")] + [
    "pcie_replays",
    "ecc_corrected",
    "ecc_uncorrected",
    "energy_offset_mj",
]
TALLIES = [
    "inits",
    "shutdowns",
    "gpm_allocs",
    "gpm_frees",
    "gpm_misuse",
    "event_sets_created",
    "event_sets_freed",
    "hanging",
]
STRUCTS: list[type[Structure]] = []


def _struct(name: str, /, **fields: type) -> type[Structure]:
    STRUCTS.append(type(name, (Structure,), {"_fields_": list(fields.items())}))
    return STRUCTS[-1]


Text = c_char * 96
Row = _struct("Row", end=c_double, value=c_double * len(COLUMNS))
# One workload, from `start` until the next segment: a loop over State.rows, or `constant`.
Segment = _struct(
    "Segment",
    start=c_double,
    first_row=c_int64,
    row_count=c_int64,
    constant=Row,
    counted_before=c_double * len(COUNTERS),
)
Process = _struct("Process", pid=c_int64, memory_bytes=c_int64, sm=c_int64, graphics=c_int64)
# A whole card or a MIG instance.
Device = _struct(
    "Device",
    name=Text,
    uuid=Text,
    instance_id=c_int64,
    slices=c_int64,
    memory_eighths=c_int64,
    process_count=c_int64,
    process_memory_mib=c_double,
    segment_count=c_int64,
    segments=Segment * LIMITS["MAX_SEGMENTS"],
    processes=Process * LIMITS["MAX_PROCESSES"],
)
Fault = _struct("Fault", code=c_int64, hang=c_int64, delay=c_double)
Xid = _struct("Xid", code=c_int64, instance_id=c_int64)
Health = _struct("Health", **dict.fromkeys(HEALTHY, c_double))
Card = _struct(
    "Card",
    minor=c_int64,
    gpm=c_int64,
    mig_enabled=c_int64,
    slicing=c_int64,
    health=Health,
    every_call=Fault,
    faults=Fault * len(CALLS),
    metric_codes=c_int64 * LIMITS["MAX_METRIC_ID"],
    xid_count=c_int64,
    whole=Device,
    instances=Device * LIMITS["MAX_INSTANCES"],
    xids=Xid * LIMITS["MAX_XIDS"],
)
State = _struct(
    "State",
    sequence=c_int64,  # odd while the controller writes
    driver_load=c_int64,
    driver_error=c_int64,
    driver_start=c_double,
    driver_version=Text,
    wall_clock_offset=c_double,
    card_count=c_int64,
    **dict.fromkeys(TALLIES, c_int64),
    calls=c_int64 * len(CALLS),
    faults=Fault * len(CALLS),
    cards=Card * LIMITS["MAX_GPUS"],
    rows=Row * LIMITS["MAX_ROWS"],
)
