"""The fake library, seen through the real pynvml in another process."""

import csv
import ctypes
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import pynvml
import pytest

from tests.fakes import nvml as package
from tests.fakes.nvml import FakeNvml
from tests.fakes.nvml.workload import RECORDINGS

CLIENT = """
import sys, threading, time
from pynvml import *

def card(index=0):
    return nvmlDeviceGetHandleByIndex(index)

def sample(instance_id=None):
    new = nvmlGpmSampleAlloc()
    if instance_id is None:
        return nvmlGpmSampleGet(card(), new)
    return nvmlGpmMigSampleGet(card(), instance_id, new)

def metrics(older, newer, *ids):
    request = c_nvmlGpmMetricsGet_t(version=1, numMetrics=len(ids), sample1=older, sample2=newer)
    for metric, metric_id in zip(request.metrics, ids):
        metric.metricId = metric_id
    nvmlGpmMetricsGet(request)
    asked = request.metrics[:len(ids)]
    return [f"error {m.nvmlReturn}" if m.nvmlReturn else m.value for m in asked]

for line in sys.stdin:
    try:
        answer = eval(line)
    except NVMLError as error:
        answer = f"error {error.value}"
    print(repr(answer), flush=True)
"""


@pytest.fixture
def fake(tmp_path):
    return FakeNvml(tmp_path)


@pytest.fixture
def ask(fake):
    """Evaluates an expression in a process that has initialized NVML."""
    with subprocess.Popen(
        [sys.executable, "-c", CLIENT],
        env={**os.environ, **fake.env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as client:

        def evaluate(expression):
            print(expression, file=client.stdin, flush=True)
            return eval(client.stdout.readline(), {"nan": math.nan})

        assert evaluate("nvmlInit()") is None
        yield evaluate
        client.kill()


def test_structs_are_as_large_as_pynvmls():
    binding = {
        "PciInfo": pynvml.nvmlPciInfo_t,
        "Utilization": pynvml.c_nvmlUtilization_t,
        "Memory": pynvml.c_nvmlMemory_t,
        "MemoryV2": pynvml.c_nvmlMemory_v2_t,
        "Temperature": pynvml.c_nvmlTemperature_v1_t,
        "Violation": pynvml.c_nvmlViolationTime_t,
        "ProcessInfo": pynvml.c_nvmlProcessInfo_v3_t,
        "ProcessSample": pynvml.c_nvmlProcessUtilizationSample_t,
        "Sample": pynvml.c_nvmlSample_t,
        "Field": pynvml.c_nvmlFieldValue_t,
        "Event": pynvml.c_nvmlEventData_t,
        "Attributes": pynvml.c_nvmlDeviceAttributes,
        "GpmSupport": pynvml.c_nvmlGpmSupport_t,
        "GpmMetric": pynvml.c_nvmlGpmMetric_t,
    }
    sizes = {name: ctypes.sizeof(struct) for name, struct in binding.items()}
    sizes["GpmRequest"] = pynvml.c_nvmlGpmMetricsGet_t.metrics.offset
    checks = "".join(f'_Static_assert(sizeof({n}) == {size}, "{n}");' for n, size in sizes.items())
    header = Path(package.__file__).with_name("abi.h")
    command = ["cc", "-fsyntax-only", "-include", header, "-xc", "-"]
    result = subprocess.run(command, input=checks, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_readings_and_health(fake, ask):
    gpu = fake.add_gpu(minor=6, gpm=False)
    gpu.set(gpu_util=2**32 - 1, power_w=210.5, temp_c=None, mem_used_mib=1000)
    gpu.health(pcie_width=8, ecc_uncorrected=2, recovery_action=1)
    assert ask("nvmlDeviceGetUUID(card()), nvmlDeviceGetMinorNumber(card())") == (gpu.uuid, 6)
    assert ask("nvmlDeviceGetUtilizationRates(card()).gpu") == 2**32 - 1
    assert ask("nvmlDeviceGetPowerUsage(card())") == 210_500
    assert ask("nvmlDeviceGetTemperatureV(card(), 0)") == "error 3"
    assert ask("nvmlDeviceGetMemoryInfo(card(), nvmlMemory_v2).used >> 20") == 1000
    assert ask("nvmlDeviceGetMemoryInfo(card()).used >> 20") == 1480
    assert ask("nvmlDeviceGetCurrPcieLinkWidth(card())") == 8
    assert ask("nvmlGpmQueryDeviceSupport(card()).isSupportedDevice") == 0
    fields = "nvmlDeviceGetFieldValues(card(), [4, 230, 9999])"
    assert ask(f"[(f.nvmlReturn, f.value.uiVal) for f in {fields}]") == [(0, 2), (0, 1), (3, 0)]


def test_gpm_and_energy_weigh_each_workload_by_its_time(fake, ask):
    gpu = fake.add_gpu()
    gpu.set(sm_active=math.nan, power_w=1e18)
    gpu.set(power_w=0)
    ask("bool(a := sample())")
    before = ask("nvmlDeviceGetTotalEnergyConsumption(card())")
    start = time.monotonic()
    gpu.set(sm_active=80, tensor_active=math.nan, power_w=500, dram_active=40)
    time.sleep(0.2)
    gpu.set(power_w=0)
    longest = time.monotonic() - start
    time.sleep(0.2)
    gpu.fail_metric(3, 3)
    sm, dram, tensor, occupancy, cycles = ask("metrics(a, sample(), 2, 10, 5, 3, 248)")
    assert 0 < sm < 80
    assert sm == pytest.approx(2 * dram)
    assert math.isnan(tensor)
    assert (occupancy, cycles) == ("error 3", "error 2")
    joules = (ask("nvmlDeviceGetTotalEnergyConsumption(card())") - before) / 1000
    assert 0.199 <= joules / 500 <= longest
    assert ask("metrics(a, a, 1, 2)") == pytest.approx([0, math.nan], nan_ok=True)


def test_replay_loops_and_energy_carries_over(fake, ask, tmp_path):
    path = tmp_path / "quick.csv"
    path.write_text("time,sm_active,power_w\n0.001,100,400\n0.004,20,0\n")
    gpu = fake.add_gpu()
    gpu.replay(path)
    ask("bool(a := sample())")
    time.sleep(0.4)
    assert ask("metrics(a, sample(), 2)") == pytest.approx([40], abs=0.5)
    during = ask("nvmlDeviceGetTotalEnergyConsumption(card())")
    gpu.set(power_w=0)
    assert ask("nvmlDeviceGetTotalEnergyConsumption(card())") >= during > 39_000


def test_utilization_samples_come_from_the_recording(fake, ask):
    with (RECORDINGS / "train_big.csv").open() as file:
        recorded = {int(row["gpu_util"]) for row in csv.DictReader(file)}
    fake.add_gpu().replay("train_big")
    since = int(time.time() * 1e6)
    time.sleep(0.6)
    read = f"nvmlDeviceGetSamples(card(), 1, {since})[1]"
    times, values = zip(*ask(f"[(s.timeStamp, s.sampleValue.uiVal) for s in {read}]"), strict=True)
    assert set(values) <= recorded
    assert times[2] - times[1] == pytest.approx(1e6 / 6, abs=2)
    assert ask("nvmlDeviceGetSamples(card(), 1, 2**62)") == "error 6"


def test_processes(fake, ask):
    gpu = fake.add_gpu()
    assert ask("nvmlDeviceGetProcessUtilization(card(), 0)") == "error 6"
    gpu.processes([(11, 1, 90), (12, None, 0)])
    gpu.processes([(13, 5, 0)], graphics=True)
    fake.hide("nvmlDeviceGetComputeRunningProcesses_v3")
    assert ask("nvmlDeviceGetComputeRunningProcesses_v3(card())") == "error 13"
    listed = "[(p.pid, p.usedGpuMemory) for p in nvmlDeviceGetComputeRunningProcesses_v2(card())]"
    assert ask(listed) == [(11, 2**20), (12, None)]
    assert ask("[p.pid for p in nvmlDeviceGetGraphicsRunningProcesses(card())]") == [13]
    busy = "[(p.pid, p.smUtil) for p in nvmlDeviceGetProcessUtilization(card(), 0)]"
    assert ask(busy) == [(11, 90)]


def test_mig(fake, ask):
    gpu = fake.add_gpu()
    large, small = gpu.mig([3, 1])
    small.set(sm_active=100)
    small.processes([(7, 100, 50)])
    assert ask("nvmlDeviceGetMigDeviceHandleByIndex(card(), 1)") == "error 6"
    ask("bool(m := nvmlDeviceGetMigDeviceHandleByIndex(card(), 3))")
    assert ask("nvmlDeviceGetName(m)") == "NVIDIA H100 80GB HBM3 MIG 1g.10gb"
    assert ask("nvmlDeviceGetAttributes(m).gpuInstanceSliceCount") == 1
    assert ask("nvmlDeviceGetComputeRunningProcesses(card())[0].gpuInstanceId") == small.id
    assert ask("nvmlDeviceGetUtilizationRates(card())") == "error 3"
    assert ask(f"metrics(sample({small.id}), time.sleep(0.11) or sample({small.id}), 2)") == [100]
    again, _ = gpu.mig([3, 1])
    assert again.id == large.id
    assert again.uuid != large.uuid
    assert ask("nvmlDeviceGetUUID(m)") == "error 2"


def test_xids_reach_a_registered_set_even_from_a_lost_card(fake, ask):
    gpu = fake.add_gpu()
    gpu.xid(13)
    ask("nvmlDeviceRegisterEvents(card(), 8, events := nvmlEventSetCreate())")
    gpu.xid(79)
    gpu.fail(15)
    assert ask("card()") == "error 15"
    assert [ask("nvmlEventSetWait(events, 0).eventData") for _ in range(2)] == [79, "error 10"]


def test_a_hang_blocks_one_card_and_misuse_is_counted(fake, ask):
    sick, well = fake.add_gpu(), fake.add_gpu()
    ask("bool(a := sample())")
    sick.hang("nvmlGpmSampleGet")
    ask("(thread := threading.Thread(target=nvmlGpmSampleGet, args=(card(), a))).start()")
    while not fake.counts.hanging:
        time.sleep(0.01)
    assert ask("nvmlDeviceGetUUID(card(1))") == well.uuid
    ask("nvmlGpmSampleFree(a)")
    sick.heal()
    ask("thread.join()")
    assert ask("nvmlGpmSampleGet(card(), a)") == "error 2"
    counts = fake.counts
    assert (counts.gpm_allocs, counts.gpm_frees, counts.gpm_misuse, counts.hanging) == (1, 1, 2, 0)
    assert counts.calls["nvmlGpmSampleGet"] == 3


def test_a_driver_restart(fake, ask):
    gpu = fake.add_gpu()
    gpu.health(ecc_uncorrected=2)
    ask("bool(old := card())")
    gpu.set(power_w=0)
    fake.stop_driver()
    assert ask("nvmlDeviceGetName(old)") == ask("nvmlInit()") == "error 9"
    fake.start_driver(version="590.1")
    assert ask("nvmlDeviceGetName(old)") == "error 1"
    assert ask("nvmlShutdown(), nvmlInit(), nvmlSystemGetDriverVersion()") == (None, None, "590.1")
    assert ask("nvmlDeviceGetName(old)") == "error 2"
    assert ask("nvmlDeviceGetTotalEnergyConsumption(card())") == 0
    assert ask("[nvmlDeviceGetTotalEccErrors(card(), 1, kind) for kind in (0, 1)]") == [0, 2]
    assert (fake.counts.inits, fake.counts.shutdowns) == (2, 1)
