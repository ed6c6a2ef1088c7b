"""The rules and the MFU proxy against real traces whose work was counted."""

import csv
from statistics import mean

import pytest

from gpueff.analysis.ledger import Ledger
from gpueff.formats.trace import Trace
from gpueff.model import Device, Tick
from tests.support import RECORDINGS

TRUTH = {
    row["name"]: row for row in csv.DictReader((RECORDINGS / "truth.csv").read_text().splitlines())
}


def replay(name, phase=0.0, without=()):
    """The account after the trace, and the state of each second after the first window."""
    trace = Trace((RECORDINGS / f"{name}.csv").read_text().splitlines())
    device, ledger, seen = Device("GPU-a", 0, TRUTH[name]["model"]), Ledger(), []
    for second in range(int(trace.seconds - phase)):
        reading = trace.reading(device, phase + second, phase + second + 1)
        ledger.book(Tick(second, 1.0, (reading._replace(**dict.fromkeys(without)),)))
        if ledger.now >= ledger.limits.window_seconds:
            seen.append(ledger.accounts[device.key].state.name)
    return ledger.accounts[device.key], seen


@pytest.mark.parametrize("phase", [0.0, 0.3, 0.7])
@pytest.mark.parametrize("name", TRUTH)
def test_each_workload_is_in_its_listed_state(name, phase):
    _, seen = replay(name, phase)
    assert mean(state in TRUTH[name]["state"].split("|") for state in seen) >= 0.8, seen


@pytest.mark.parametrize("phase", [0.0, 0.3, 0.7])
def test_mfu_proxy_is_near_counted_mfu(phase):
    errors = [
        abs(replay(name, phase)[0].seconds.efficiency("mfu_proxy") - float(row["mfu"]))
        for name, row in TRUTH.items()
        if row["mfu"] and name != "train_recompute"
    ]
    assert len(errors) == 18
    assert mean(errors) <= 0.033


PIPES = ("fp16_active", "fp32_active", "fp64_active", "integer_active")
LINKS = ("pcie_transmit_bytes_per_second", "pcie_receive_bytes_per_second")


@pytest.mark.parametrize(
    "without",
    [
        PIPES,
        (*PIPES, "sm_active"),
        (*PIPES, *LINKS, "engine_active"),
        (*PIPES, *LINKS, "engine_active", "sm_active", "tensor_active", "dram_active"),
        ("dram_active",),
        ("tensor_active",),
        ("engine_active",),
        ("engine_active", "utilization"),
    ],
    ids="-".join,
)
def test_fewer_signals_give_the_right_state_or_none_never_a_wrong_one(without):
    for name, row in TRUTH.items():
        _, seen = replay(name, without=without)
        assert set(seen) <= {*row["state"].split("|"), "busy", "unknown"}, name


def test_one_spinning_sm_is_fully_utilized_and_under_one_percent_efficient():
    account, _ = replay("one_sm")
    assert account.mean.utilization > 0.99
    assert account.seconds.efficiency("sm_active") < 0.01
