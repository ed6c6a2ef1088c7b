"""With series or rule files missing, an alert still fires, or another says why it cannot."""

import pytest

from tests.dashboards.promtool import RULE_FILES, check_rules, equals, ever_fired, firing

MINUTES = 65
# Each is its state, and its kernel, SM and MFU shares.
WORKLOADS = {
    "narrow": ("few_sms", 1, 0.05, 0.25),
    "unfused": ("memory_bound", 0.99, 0.96, 0.09),
    "good": ("compute_bound", 1, 0.95, 0.5),
    "loader": ("starved", 0.26, 0.24, 0.15),
    "notebook": ("idle_with_process", 0, 0, 0),
    "hung": ("stalled", 0.8, 0.12, 0.25),
}


def counters(*left_out):
    """Written from the metric reference: no gauge, no info series, no `up` and no `node`."""
    series = []
    for gpu, (name, (state, *shares)) in enumerate(WORKLOADS.items()):
        device = f'job="gpu", instance="n1:19400", gpu="{gpu}", uuid="GPU-{gpu}"'
        holder = f'{device}, workload="{name}", workload_class="training"'
        rates = [("reserved", "", 1), ("allocated", "", 1), ("state", f'state="{state}"', 1)]
        for signal, share in zip(("kernel", "sm_active", "mfu_proxy"), shares, strict=True):
            rates += [(signal, "", share), ("measured", f'signal="{signal}", reserved="true"', 1)]
        rows = [("capacity", device, 1)]
        for prefix, labels in (("", device), ("workload_", holder)):
            rows += [(prefix + metric, f"{labels}, {more}", rate) for metric, more, rate in rates]
        series += [
            {
                "series": f"gpueff_{metric}_seconds_total{{{labels}}}",
                "values": f"5000+{rate * 60}x{MINUTES}",
            }
            for metric, labels, rate in rows
            if not metric.startswith(left_out)
        ]
    return series


def fired(alert, *workloads):
    alerts = f'ALERTS{{alertstate="firing", alertname="{alert}"}}'
    return equals(alerts, f"{MINUTES}m", dict.fromkeys(workloads, 1), "workload")


def without(name):
    return [path for path in RULE_FILES if path.name != name]


@pytest.mark.parametrize("files", [RULE_FILES, without("settings.yaml")], ids=["all", "defaults"])
def test_the_counters_alone_are_enough(tmp_path, files):
    expected = {
        "GpuLowSmEfficiency": "narrow",
        "GpuLowMfu": "unfused",
        "GpuStarved": "loader",
        "GpuHeldIdle": "notebook",
        "GpuJobStalled": "hung",
    }
    checks = [fired(*each) for each in expected.items()]
    checks.append(ever_fired(f"{MINUTES}m", dict.fromkeys(expected, 1)))
    check_rules(tmp_path, counters(), checks, step="1m", files=files)


def test_efficiency_needs_only_its_own_numerator_and_denominator(tmp_path):
    device = ("capacity", "reserved", "allocated", "state", "kernel", "sm_", "mfu_", "measured")
    series = counters(*device, "workload_state", "workload_reserved", "workload_allocated")
    checks = [fired("GpuLowSmEfficiency", "narrow"), fired("GpuLowMfu", "unfused")]
    check_rules(tmp_path, series, checks, step="1m")


@pytest.mark.parametrize(
    ("left_out", "files"),
    [
        (("workload_",), RULE_FILES),
        (("workload_state",), RULE_FILES),
        (("workload_measured",), RULE_FILES),
        ((), without("ledger.yaml")),
    ],
    ids=["no workloads", "no states", "no denominators", "no ledger.yaml"],
)
def test_what_cannot_be_done_without_is_reported(tmp_path, left_out, files):
    text = (
        "The workloads' time is not recorded, so alerts on them cannot fire. Load ledger.yaml, "
        "and let the scrape keep the gpueff_workload_* counters."
    )
    checks = [firing("GpuLedgerMissing", "20m", ({"job": "gpu"}, text))]
    check_rules(tmp_path, counters(*left_out), checks, step="1m", files=files)
