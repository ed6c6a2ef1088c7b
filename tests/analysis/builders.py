"""Short ways to say what a GPU did and who held it."""

from gpueff.analysis.ledger import Ledger
from gpueff.model import Claim, Device, Holder, Process, Reading, Tick

H100 = "NVIDIA H100 80GB HBM3"
CARD = Device("GPU-a", 0, H100)
IDLE = {
    "utilization": 0.0,
    "engine_active": 0.0,
    "sm_active": 0.0,
    "tensor_active": 0.0,
    "dram_active": 0.0,
    "fp32_active": 0.0,
    "fp64_active": 0.0,
    "pcie_receive_bytes_per_second": 1e6,
    "sm_clock_hertz": 1830e6,
}
TRAINING = IDLE | {
    "utilization": 1.0,
    "engine_active": 1.0,
    "sm_active": 0.9,
    "tensor_active": 0.6,
    "dram_active": 0.3,
}
SPINNING = IDLE | {"utilization": 1.0, "engine_active": 1.0, "sm_active": 0.12}


def in_use(device=CARD, **values):
    return Reading(device, **{"processes": (Process(1),), **values})


def empty(device=CARD, **values):
    return Reading(device, **{**IDLE, "processes": (), "memory_used_bytes": 0.0, **values})


def pod(name, workload=None, kind="job", **claim):
    holder = Holder(workload or name, kind, team="ns", namespace="ns", pod=name)
    return Claim(holder, **{"scheduled": True, **claim})


def book(ledger, readings, claims=None, ticks=1):
    """Book ticks of one second; `claims` is by device. Returns the first reading's account."""
    by_key = {device.key: tuple(held) for device, held in (claims or {}).items()}
    for _ in range(ticks):
        ledger.book(Tick(1000.0 + ledger.now, 1.0, tuple(readings), by_key))
    return ledger.accounts[readings[0].device.key]


def state_after(reading, ticks=10):
    return book(Ledger(), [reading], ticks=ticks).state.name
