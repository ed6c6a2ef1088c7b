"""The demo through a real Prometheus into every panel, and through Alertmanager to a webhook."""

import time

import pytest
from pytest import approx  # noqa: PT013

from tests.dashboards.grafana import DASHBOARDS, View, panels
from tests.dashboards.stack import MINUTE, TRUE_MFU, running_stack
from tests.support import eventually

PATIENCE = 240
# Longer than the demo's traces, which last about 15 s.
RANGE = 30


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("stack")) as running:
        booked = (
            'sum(sum_over_time(cluster:gpueff_capacity_seconds:increase1m{cluster="demo"}[1h]))'
        )
        slowly(lambda: (running.prometheus.value(booked) or 0) > 8 * RANGE)
        yield running


def slowly(check):
    """Polling at full speed would take the CPU that the servers need."""

    def attempt():
        time.sleep(1)
        try:
            return check()
        except KeyError as missing:
            raise AssertionError(f"no series {missing} yet") from missing

    return eventually(attempt, PATIENCE)


def view(stack, name, seconds=RANGE, **chosen):
    return View(stack.prometheus, name, seconds, minute=MINUTE, earlier="10s", **chosen)


def test_every_panel_and_variable_query_finds_data(stack):
    def without_data(name):
        views = [
            view(stack, name, cluster="demo", workload="llm-pretrain"),
            view(stack, name, cluster="lab", workload="counted"),
            view(stack, name, cluster="lab", workload="worn"),
        ]
        variables = {v for v in views[0].options if not any(each.options[v] for each in views)}
        return variables | {
            f"{panel['title']}: {target.get('legendFormat', target['refId'])}"
            for panel in panels(DASHBOARDS[name])
            for target in panel["targets"]
            if not [series for each in views for series in each.run(target)]
        }

    def check():
        # No node is silent yet: a later test ends one.
        assert {name: without_data(name) for name in DASHBOARDS} == {
            "fleet": {"GPUs by state group: unreported"},
            "workloads": set(),
            "node": set(),
            "health": set(),
        }
        return True

    slowly(check)


def test_the_fleet_dashboard_shows_the_demo(stack):
    """The expected values are the means of the recordings' columns, over 8 GPUs or the 7 held."""

    def check():
        fleet = view(stack, "fleet", cluster="demo")
        for title, expected in {
            "Allocation": 7 / 8,
            "Kernel utilization": (2 * 0.995 + 0.262 + 1 + 0 + 0.99 + 0.99) / 8,
            "MFU proxy": (2 * 0.591 + 0.153 + 0.091 + 0.023) / 8,
            "SM efficiency": (2 * 0.958 + 0.245 + 0.121 + 0.959 + 0.848) / 7,
            "MFU of training": (2 * 0.591 + 0.153 + 0 + 0.091) / 5,
        }.items():
            assert fleet.values(title) == {title: approx(expected, abs=0.015)}
        assert fleet.values("GPUs now") == {"reporting": 8, "unreported": 0, "replayed (demo)": 8}
        hours = fleet.values("GPU-hours by state group")
        gpus = {"efficient": 2, "could_be_faster": 3, "wasted": 2, "free": 1}
        gpus |= {"not_known": 0, "unreported": 0}
        assert {g: 8 * h / sum(hours.values()) for g, h in hours.items()} == approx(gpus, abs=0.1)
        assert sum(hours.values()) == approx(8 * RANGE / 3600, rel=0.1)
        assert fleet.values("Money by state group") == approx({g: 3 * h for g, h in hours.items()})
        assert set(map(round, fleet.values("How much of the fleet").values())) == {1}
        wasted = fleet.column("Teams", "Wasted h", "team")
        assert {team for team, lost in wasted.items() if lost} == {"research", "data-science"}
        return True

    slowly(check)


def test_the_workloads_dashboard_names_who_wastes_and_why(stack):
    def check():
        demo = view(stack, "workloads", cluster="demo", workload="llm-pretrain")
        wasted = demo.column("Workloads, by", "Wasted h", "workload")
        assert set(sorted(wasted, key=wasted.get)[-2:]) == {"reward-model", "notebook"}
        named = demo.run(demo.panel("Workloads, by")["targets"][-1])
        assert {series.labels["workload"]: series.labels["state"] for series in named} == {
            "llm-pretrain": "compute_bound",
            "image-finetune": "starved",
            "reward-model": "stalled",
            "notebook": "idle_with_process",
            "long-context": "memory_bound",
            "chat-api": "memory_bound",
        }
        assert demo.values("SM activity of each").keys() == {"127.0.0.1 GPU 0", "127.0.0.1 GPU 1"}
        counted = view(stack, "workloads", cluster="lab", workload="counted").values("MFU: proxy")
        assert counted["True MFU"][-1][1] == approx(TRUE_MFU, abs=0.02)
        return True

    slowly(check)


def test_the_node_and_health_dashboards(stack):
    def check():
        node = view(stack, "node", cluster="demo", gpu="3")
        assert node.column("GPUs of", "Utilization", "gpu") == {"3": approx(1, abs=0.01)}
        assert node.column("GPUs of", "SM active", "gpu") == {"3": approx(0.121, abs=0.01)}
        faults = [
            panel["title"] for panel in panels(DASHBOARDS["health"]) if panel["type"] == "stat"
        ]
        lab, demo = (view(stack, "health", cluster=name) for name in ("lab", "demo"))
        assert [lab.values(title).get(title) for title in faults] == [1, 0, 1, 1, 1, 0]
        # The demo has no ECC counters, and that is not the same as no errors.
        assert [demo.values(title).get(title) for title in faults] == [0, 0, 0, 0, None, 0]
        return True

    slowly(check)


def test_low_sm_efficiency_reaches_the_webhook(stack):
    def alerts(name):
        return [alert for alert in stack.notified if alert["labels"]["alertname"] == name]

    (alert, *_) = slowly(lambda: alerts("GpuLowSmEfficiency"))
    assert alert["labels"].items() >= {"workload": "reward-model", "cluster": "demo"}.items()
    assert "team research" in alert["annotations"]["description"]
    assert "It is stalled" in alert["annotations"]["description"]
    assert alert["annotations"]["runbook_url"] == "dashboards/runbooks/GpuLowSmEfficiency.md"
    assert {each["labels"]["workload"] for each in slowly(lambda: alerts("GpuLowMfu"))} <= {
        "long-context",
        "reward-model",
    }


def test_a_new_exporter_pod_counts_no_gpu_twice(stack):
    stack.restart_demo()
    since = time.time()

    def check():
        assert time.time() > since + 5 * MINUTE
        fleet = view(stack, "fleet", 600, cluster="demo")
        assert len(fleet.options["instance"]) == 2
        assert fleet.values("GPUs now") == {"reporting": 8, "unreported": 0, "replayed (demo)": 8}
        return True

    slowly(check)
    assert len(view(stack, "node", 600, cluster="demo").values("SM clock")) == 8
    capacity = 'sum(sum_over_time(cluster:gpueff_capacity_seconds:increase1m{cluster="demo"}[1h]))'
    ran = 'time() - min(min_over_time(process_start_time_seconds{job="gpueff"}[1h]))'
    assert stack.prometheus.value(f"{capacity} / ({ran})") <= 8


def test_a_node_that_dies_does_not_improve_the_figures(stack):
    stack.end_faulty_node()

    def check():
        fleet = view(stack, "fleet", 3 * MINUTE)
        assert fleet.values("GPUs now").items() >= {"reporting": 8, "unreported": 3}.items()
        assert fleet.values("GPUs by state group")["unreported"][-1][1] == approx(3)
        # Without the dead node's 3 GPUs these would be shares of 8.
        assert fleet.values("Allocation")["Allocation"] == approx(7 / 11, abs=0.02)
        assert fleet.values("Kernel")["Kernel utilization"] == approx(5.23 / 11, abs=0.02)
        health = view(stack, "health", cluster="lab")
        assert health.values("Exporters down") == {"Exporters down": 1}
        assert health.column("Lost and unreported", "Last heard", "gpu").keys() == {"0", "1", "2"}
        return True

    slowly(check)


def test_no_rule_fails(stack):
    assert stack.prometheus.query("ALERTS")
    failed = [
        r
        for g in stack.prometheus.api("rules")["groups"]
        for r in g["rules"]
        if r["health"] == "err"
    ]
    assert failed == []
