"""Alerts on hardware and on exporters fire for the fault, name the holder, and end."""

from gpueff.analysis.findings import FINDING_ADVICE
from tests.dashboards.promtool import check_rules, ever_fired, firing, scraped
from tests.dashboards.simulation import DOWN, FROZEN, REMOVED, SOUND, Gpu, Node, pod

HELD = " Held by llm, team ml."
REPAIR = FINDING_ADVICE["hardware_error"]


def working(**changes):
    return [Gpu("train_big", pod("llm"), **changes)]


def from_minute(start, then):
    return lambda minute: working() if minute < start else then


def of_gpu(name, when, node, text, gpu=0, **labels):
    labels |= {"job": "gpueff", "node": node, "gpu": str(gpu), "uuid": f"GPU-{node}-{gpu}"}
    return firing(name, when, (labels, f"GPU {gpu} of {node} {text}"))


def test_hardware_faults(tmp_path):
    def xid(code):
        return lambda minute: working(xids=(code,) if minute == 2 else ())

    nodes = [
        Node("hot", working(clock_reasons=0x20)),
        Node("slot", working(health=SOUND._replace(pcie_width=8))),
        Node("xid", xid(79), restarts=(10,)),
        Node("ecc", from_minute(2, working(health=SOUND._replace(ecc_uncorrected=2)))),
        Node("remap", working(health=SOUND._replace(row_remap_pending=True))),
        Node("lost", from_minute(2, working(up=False))),
        # None of these is a fault.
        Node("capped", working(clock_reasons=0x4)),
        Node("bug", xid(31)),
        Node("corrected", from_minute(2, working(health=SOUND._replace(ecc_corrected=3)))),
        Node("asleep", [Gpu(health=SOUND._replace(pcie_generation=1))]),
    ]
    slowed = f"is slowed by heat or a power brake 100% of the time. {FINDING_ADVICE['throttled']}"
    slow_link = f"has a slow PCIe link under load. {FINDING_ADVICE['pcie_downgraded']}"
    reported = f"reported XID 79, a hardware fault. {REPAIR}"
    uncorrected = f"had uncorrected memory errors in the last hour. {REPAIR}"
    bad_row = f"has a bad memory row that is not yet replaced. {REPAIR}"
    gone = "no longer answers. It may have fallen off the bus: see the kernel log for XID 79."
    checks = [
        firing("GpuThrottled", "9m"),
        of_gpu("GpuThrottled", "12m", "hot", slowed + HELD),
        firing("GpuPcieDowngraded", "14m"),
        of_gpu("GpuPcieDowngraded", "16m", "slot", slow_link + HELD),
        # It outlasts the reboot at 10m, and ends an hour after the event.
        of_gpu("GpuHardwareXid", "30m", "xid", reported + HELD, xid="79", **{"class": "hardware"}),
        firing("GpuHardwareXid", "64m"),
        of_gpu("GpuEccErrors", "4m", "ecc", uncorrected + HELD),
        firing("GpuEccErrors", "64m"),
        firing("GpuRowRemap", "4m"),
        of_gpu("GpuRowRemap", "6m", "remap", bad_row + HELD),
        firing("GpuLost", "4m"),
        of_gpu("GpuLost", "6m", "lost", gone + HELD),
    ]
    names = {check["alertname"] for check in checks}
    check_rules(tmp_path, scraped(nodes, 64), [*checks, ever_fired("50m", dict.fromkeys(names, 1))])


def test_a_gpu_that_a_rebooted_node_no_longer_lists_is_lost(tmp_path):
    shifted = Gpu(device={"uuid": "GPU-n1-1"})
    node = Node("n1", lambda minute: [Gpu(), Gpu()] if minute < 3 else [shifted], restarts=(3,))
    gone = "no longer answers. It may have fallen off the bus: see the kernel log for XID 79."
    check_rules(tmp_path, scraped([node], 10), [of_gpu("GpuLost", "10m", "n1", gone)])


def test_exporter_faults(tmp_path):
    nodes = [
        Node("dead", from_minute(2, DOWN), {"job": "metal"}),
        Node("never", DOWN),
        Node("frozen", from_minute(2, FROZEN)),
        Node("blind", working(), kubelet_up=False),
        # None of these is a fault of an exporter.
        Node("scaled-down", from_minute(2, REMOVED)),
        Node("upgraded", lambda minute: DOWN if 3 <= minute < 5 else working(), restarts=(5,)),
        Node("database", DOWN, {"job": "postgres"}),
    ]
    down = (
        "The exporter on {} does not answer, so its GPUs count as unreported. The node may be down."
    )
    stale = "The exporter on frozen has stopped taking readings. A call into the driver may hang."
    failing = (
        "The exporter on blind cannot read kubelet, so readings or holders are missing. "
        "Run gpueff doctor there."
    )
    checks = [
        firing("GpuExporterDown", "4m"),
        firing(
            "GpuExporterDown",
            "10m",
            ({"job": "metal", "node": "dead"}, down.format("dead") + HELD),
            ({"job": "gpueff", "node": "never"}, down.format("never")),
        ),
        firing("GpuExporterStale", "6m"),
        firing("GpuExporterStale", "11m", ({"job": "gpueff", "node": "frozen"}, stale + HELD)),
        firing("GpuExporterSourceFailing", "14m"),
        firing(
            "GpuExporterSourceFailing",
            "16m",
            ({"job": "gpueff", "node": "blind", "source": "kubelet"}, failing),
        ),
        firing("GpuExporterAbsent", "20m"),
        firing("GpuLedgerMissing", "20m"),
        ever_fired(
            "20m", {"GpuExporterDown": 2, "GpuExporterStale": 1, "GpuExporterSourceFailing": 1}
        ),
    ]
    check_rules(tmp_path, scraped(nodes, 20), checks)


ABSENT = (
    "No gpueff exporter reports{}, so no other GPU alert can fire. "
    "Check the scrape job or the monitor's selector."
)


def test_no_exporter_was_ever_scraped(tmp_path):
    check_rules(tmp_path, [], [firing("GpuExporterAbsent", "16m", ({}, ABSENT.format("")))])


def test_one_cluster_of_a_shared_store_falls_silent(tmp_path):
    nodes = [
        Node("n1", working(), {"cluster": "east"}),
        Node("n2", from_minute(2, REMOVED), {"cluster": "west"}),
    ]
    expected = {"cluster": "west"}, ABSENT.format(" in west")
    check_rules(tmp_path, scraped(nodes, 18), [firing("GpuExporterAbsent", "18m", expected)])
