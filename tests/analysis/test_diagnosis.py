"""Cases that no recording shows."""

import pytest

from gpueff.analysis.ledger import Ledger
from gpueff.analysis.peaks import Peak, find_peak, model_key
from gpueff.model import Device, Reading
from tests.analysis.builders import (
    CARD,
    IDLE,
    SPINNING,
    TRAINING,
    book,
    empty,
    in_use,
    pod,
    state_after,
)

GIB = 2.0**30


@pytest.mark.parametrize(
    ("values", "state"),
    [
        (
            SPINNING | {"nvlink_transmit_bytes_per_second": 1e11, "dram_active": 0.1},
            "communication_bound",
        ),
        (TRAINING | {"nvlink_transmit_bytes_per_second": 1e11}, "compute_bound"),
        (SPINNING | {"sm_active": 1.0, "integer_active": 0.8}, "integer_bound"),
        (SPINNING | {"sm_active": 0.0076, "fp32_active": 0.006}, "few_sms"),
        (
            SPINNING | {"sm_active": 0.001, "pcie_receive_bytes_per_second": 4e8},
            "communication_bound",
        ),
        (SPINNING, "stalled"),
        (SPINNING | {"fp32_active": None}, "busy"),
        (SPINNING | {"fp64_active": None}, "busy"),
        (SPINNING | {"sm_active": 0.95, "fp64_active": 0.7}, "no_tensor_cores"),
        (IDLE | {"codec_utilization": 0.6}, "busy"),
        (IDLE | {"utilization": 0.9, "dram_active": 0.7}, "busy"),
        ({"utilization": 0.26}, "busy"),
        ({"utilization": 0.0}, "idle_with_process"),
        ({}, "unknown"),
    ],
)
def test_state(values, state):
    assert state_after(in_use(**values)) == state


@pytest.mark.parametrize(
    ("kernel", "sms", "tensor", "dram", "nvlink", "state"),
    [
        pytest.param(0.4, 0.37, 0.25, 0.12, 1e10, "starved", id="starved data parallel"),
        pytest.param(1.0, 0.25, 0.0, 0.4, 4.6e11, "communication_bound", id="all-reduce"),
        pytest.param(0.4, 0.08, 0.0, 0.1, 2.8e11, "communication_bound", id="all-reduce, gaps"),
        pytest.param(0.0, 0.0, 0.0, 0.05, 2e11, "transfer_bound", id="peer copies"),
        pytest.param(0.3, 0.195, 0.02, 0.17, 0.0, "starved", id="decoding, light traffic"),
        pytest.param(0.85, 0.55, 0.05, 0.48, 0.0, "memory_bound", id="decoding"),
    ],
)
def test_collectives_and_decoding(kernel, sms, tensor, dram, nvlink, state):
    values = {"engine_active": kernel, "sm_active": sms, "tensor_active": tensor}
    values |= {"dram_active": dram, "nvlink_transmit_bytes_per_second": nvlink}
    assert state_after(in_use(**IDLE | values)) == state


@pytest.mark.parametrize(
    ("sms", "fp32", "tensor", "integer"),
    [
        pytest.param(0.00268, 3.11e-5, 0, 8.57e-5, id="add to 1,024 floats"),
        pytest.param(0.0403, 0.000471, 0, 0.00129, id="add to 16,384 floats"),
        pytest.param(0.291, 0.00316, 0, 0.0087, id="add to 131,072 floats"),
        pytest.param(0.0339, 0, 0.000224, 0.00246, id="64 by 64 matmul"),
    ],
)
def test_a_cuda_graph_of_tiny_kernels_is_not_stalled(sms, fp32, tensor, integer):
    """Measured on an H100: a graph has neither gaps nor launch traffic to give it away."""
    values = {"sm_active": sms, "fp32_active": fp32, "tensor_active": tensor}
    assert state_after(in_use(**SPINNING | values, integer_active=integer)) == "few_sms"


def test_less_than_one_sm_is_not_a_spinning_kernel():
    assert state_after(in_use(**SPINNING | {"sm_active": 0.00268})) == "busy"


def test_a_steady_value_on_a_threshold_is_not_rounded_under_it():
    at_the_limit = {"utilization": 0.8, "engine_active": 0.8, "sm_active": 0.75}
    assert state_after(in_use(**TRAINING | at_the_limit), ticks=30) == "compute_bound"


def test_counters_stuck_at_zero_are_missing_not_idle():
    account = book(Ledger(), [in_use(**IDLE | {"utilization": 0.99})], ticks=10)
    assert account.state.name == "busy"
    assert account.mean.sm_active is None
    assert account.seconds.active == {"kernel": pytest.approx(9.9)}


def test_a_job_is_not_judged_on_the_empty_seconds_before_it():
    ledger = Ledger()
    book(ledger, [empty()], ticks=20)
    assert book(ledger, [in_use(**TRAINING)]).state.name == "compute_bound"
    assert book(ledger, [empty()]).state.name == "free"


def test_a_new_holder_is_not_judged_on_the_work_of_the_one_before():
    ledger = Ledger()
    book(ledger, [in_use(**TRAINING)], {CARD: [pod("busy")]}, ticks=20)
    account = book(ledger, [in_use(**IDLE)], {CARD: [pod("idle")]}, ticks=9)
    assert account.current[0].seconds.states["idle_with_process"] == 9


@pytest.mark.parametrize("claims", [[], [pod("a")]])
def test_a_pause_that_nothing_proves_to_be_held_is_still_the_jobs(claims):
    ledger = Ledger()
    for values in (TRAINING, IDLE, IDLE) * 4:
        account = book(ledger, [Reading(CARD, **values)], {CARD: claims})
    [holder] = account.holders.values()
    assert account.seconds.efficiency("sm_active") == pytest.approx(0.3)
    assert holder.seconds.states == account.seconds.states
    assert holder.seconds.allocated == account.seconds.allocated == 4


def test_a_scheduled_card_with_nothing_on_it_is_reserved_but_not_allocated():
    account = book(Ledger(), [empty()], {CARD: [pod("a")]}, ticks=5)
    assert account.state.name == "idle_no_process"
    assert (account.seconds.reserved, account.seconds.allocated) == (5, 0)


def test_memory_stands_in_for_processes_that_cannot_be_seen():
    account = book(Ledger(), [empty(memory_used_bytes=60 * GIB)])
    assert account.state.name == "idle_with_process"
    assert account.current[0].claim.holder.workload_kind == "unattributed"
    assert state_after(empty(memory_used_bytes=4 * 2.0**20)) == "free"


def test_memory_proves_nothing_where_the_os_manages_it():
    grace = Device("GPU-g", 0, "NVIDIA GH200 480GB")
    assert state_after(empty(grace, memory_used_bytes=20 * GIB)) == "free"


def test_a_card_that_tells_nothing_is_unknown_not_free():
    assert state_after(Reading(CARD, power_watts=438.0)) == "unknown"


@pytest.mark.parametrize(
    ("model", "tflops"),
    [
        ("NVIDIA A10", 125),
        ("NVIDIA A10G", 70),
        ("A100-SXM4-40GB", 312),
        ("NVIDIA A100-PG509-200", 312),
        ("NVIDIA H800 PCIe", 756),
        ("NVIDIA L40", 181),
        ("NVIDIA L40S", 362),
        ("NVIDIA-H100-80GB-HBM3", 989.4),
        ("NVIDIA H20", None),
        ("NVIDIA H100", None),
        ("NVIDIA A10-24Q", None),
        ("NVIDIA GeForce RTX 4090 D", None),
    ],
)
def test_peaks_match_whole_names(model, tflops):
    peak = find_peak(model)
    assert (peak and peak.tflops) == tflops


def test_an_unknown_model_has_no_mfu_proxy_until_it_is_configured():
    reading = in_use(Device("GPU-a", 0, "NVIDIA X1"), **TRAINING)
    assert "mfu_proxy" not in book(Ledger(), [reading]).seconds.active
    configured = Ledger(peaks={model_key("NVIDIA X1"): Peak(100, 3660)})
    assert book(configured, [reading]).seconds.active["mfu_proxy"] == pytest.approx(0.3)
