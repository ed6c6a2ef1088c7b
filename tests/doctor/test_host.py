"""The checks that rest on the host's files and the environment."""

import pytest

from gpueff.analysis.ledger import Ledger
from gpueff.doctor.checks import run_checks
from gpueff.doctor.examination import Examination
from gpueff.doctor.host import read_host
from gpueff.doctor.results import Level
from gpueff.model import Device, Reading, Status, Tick

H100 = "NVIDIA H100 80GB HBM3"
FIRST = Device("GPU-aa11", 0, H100, pci_bus_id="00000000:1A:00.0")
SECOND = Device("GPU-aa22", 1, H100, pci_bus_id="00000000:3B:00.0")
INSTANCE = SECOND._replace(mig=3, share=0.5, mig_uuids=("MIG-cc33",))


@pytest.fixture
def check(tmp_path):
    def run(name, files=None, environment=None, devices=(FIRST, SECOND), down=(), source="nvml"):
        for path, text in (files or {}).items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        ledger = Ledger()
        readings = (Reading(d, up=d not in down, utilization=0, processes=()) for d in devices)
        ledger.book(Tick(0, 1, tuple(readings)))
        seen = Examination(
            read_host(tmp_path, environment or {}),
            1,
            ledger.present(),
            sources=[Status(source, up=True)],
        )
        return [(result.level, result.message) for result in run_checks(seen)[name]]

    return run


@pytest.mark.parametrize(
    ("value", "level", "words"),
    [
        ("1,0", Level.OK, "GPU 1, 0"),
        (" 0, 1,", Level.OK, "GPU 0, 1"),
        ("0,-1", Level.OK, "GPU 0"),
        ("GPU-aa2", Level.OK, "GPU 1"),
        ("MIG-cc33", Level.OK, "GPU 1/3"),
        ("MIG-GPU-aa22/3/0", Level.OK, "GPU 1/3"),
        ("0,2,1", Level.WARNING, 'stops at "2"'),
        ("0,0", Level.FAILURE, "twice"),
        *(
            (hides, Level.FAILURE, "hides every")
            for hides in ("", "-1", "2", "all", "GPU-aa", '"0"')
        ),
    ],
)
def test_cuda_visible_devices(check, value, level, words):
    variable = {"CUDA_VISIBLE_DEVICES": value}
    [found] = check("environment", environment=variable, devices=(FIRST, SECOND, INSTANCE))
    assert found[0] == level
    assert words in found[1]


def test_numbers_are_unsafe_among_different_models(check):
    mixed, variable = (FIRST, SECOND._replace(model="Tesla T4")), {"CUDA_VISIBLE_DEVICES": "1"}
    assert check("environment", environment=variable, devices=mixed)[0][0] == Level.WARNING
    ordered = variable | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert check("environment", environment=ordered, devices=mixed)[0][0] == Level.OK


def test_naming_a_lost_gpu(check):
    found = check("environment", environment={"CUDA_VISIBLE_DEVICES": "1"}, down=[SECOND])
    assert found[0][0] == Level.FAILURE


KERNEL_LOG = {
    "proc/uptime": "7300.00 1.0\n",
    "dev/kmsg": "6,1,1000,-;Linux version 6.8\n"
    "4,2,50000000,-;NVRM: Xid (PCI:0000:1a:00): 48, pid=7, name=python, DBE\n"
    "4,3,100000000,-;NVRM: Xid (PCI:0000:1a:00): 48, pid=7, name=python, DBE\n"
    "4,4,7000000000,-;NVRM: Xid (PCI:0000:3b:00 GPU-I:03): 31, pid=9, MMU Fault\n"
    "4,5,7240000000,-;NVRM: Xid (PCI:0000:5c:00): 79, GPU has fallen off the bus.\n",
}


def test_past_xids(check):
    assert [found for found in check("errors", KERNEL_LOG) if "XID" in found[1]] == [
        (Level.WARNING, "XID 48 (double-bit ECC error), last 2 h ago."),
        (Level.WARNING, "XID 79 (fallen off the bus) at 0000:5c:00, last 1 min ago."),
        (Level.NOTE, "XID 31 (memory page fault), last 5 min ago."),
    ]


def test_a_container_is_not_blamed_for_other_gpus(check):
    assert "XID 79" not in str(check("errors", KERNEL_LOG | {".dockerenv": ""}))


@pytest.mark.parametrize("files", [{}, KERNEL_LOG | {"dev/kmsg": ""}])
def test_an_unreadable_log_is_not_a_clean_one(check, files):
    assert "Past XIDs are unknown" in str(check("errors", files))


def test_a_card_without_a_driver(check):
    files = {}
    for address, kind in (("1a", "0x030200"), ("5c", "0x030200"), ("7d", "0x068000")):
        folder = f"sys/bus/pci/devices/0000:{address}:00.0"
        files |= {f"{folder}/vendor": "0x10de\n", f"{folder}/class": f"{kind}\n"}
    assert [found for found in check("gpus", files) if found[0] != Level.OK] == [
        (Level.WARNING, "The GPU at 0000:5c:00.0 is bound to no driver.")
    ]


def test_a_container_without_gpus(check):
    environment = {"NVIDIA_DRIVER_CAPABILITIES": "compute,video"}
    found = check("container", {".dockerenv": ""}, environment, devices=())
    assert [level for level, _ in found] == [Level.FAILURE, Level.FAILURE]


def test_reading_dcgm_alone_needs_no_device_files(check):
    found = check("container", {".dockerenv": ""}, devices=(), source="dcgm-exporter")
    assert [level for level, _ in found] == [Level.NOTE]


def test_the_kernel_module_is_named_when_the_library_fails(check):
    version = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5 2024\n"
    found = check("driver", {"proc/driver/nvidia/version": version}, devices=())
    assert found == [(Level.NOTE, "The loaded kernel module is 550.54.15.")]
