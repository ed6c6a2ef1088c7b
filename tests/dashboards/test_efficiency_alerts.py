"""Efficiency alerts fire once for a workload, name it and the cause, and spare healthy work."""

from gpueff.analysis import states
from gpueff.model import Claim, Holder
from tests.dashboards.promtool import (
    RULES,
    check_rules,
    equals,
    ever_fired,
    firing,
    scraped,
    with_settings,
)
from tests.dashboards.simulation import MODEL, NO_PROFILING, Gpu, Node, pod


def about(workload, of_class="training", kind="job", team="ml"):
    labels = {"workload": workload, "workload_kind": kind, "workload_class": of_class}
    return labels | {"job": "gpueff", "team": team, "namespace": team}


def job(trace, name, ranks=(0,), **holder):
    return [Gpu(trace, pod(name, rank, **holder)) for rank in ranks]


def mostly(state):
    return f" It is {state.name} 100% of the time. {state.advice}"


def test_each_kind_of_loss_fires_its_alert(tmp_path):
    rounded = {"engine_active": 1.0, "sm_active": 0.1}
    nodes = [
        Node(
            "n1",
            [
                Gpu("few_sm_fma", pod("narrow", of_class=""), **rounded),
                *job("held_idle", "notebook", of_class="interactive"),
                *job("train_starved", "loader"),
                Gpu("train_unfused", pod("unfused"), tensor_active=0.09, sm_clock_hertz=1830e6),
                *(Gpu("train_big", pod("uneven", rank), sm_active=0.96) for rank in (0, 1)),
            ],
        ),
        Node("n2", [Gpu("train_mid", pod("uneven", 2), sm_active=0.5, tensor_active=0.4)]),
    ]
    checks = [
        firing("GpuLowSmEfficiency", "14m"),
        firing(
            "GpuLowSmEfficiency",
            "17m",
            (
                about("narrow", ""),
                "narrow in ml, team ml (1 GPU) looks busy, but only 10% of its SMs are active."
                + mostly(states.FEW_SMS),
            ),
        ),
        firing("GpuStarved", "29m"),
        firing(
            "GpuStarved",
            "32m",
            (
                about("loader"),
                "loader in ml, team ml (1 GPU) keeps waiting for the host."
                + mostly(states.STARVED),
            ),
        ),
        firing("GpuLowMfu", "29m"),
        firing(
            "GpuLowMfu",
            "32m",
            (
                about("unfused"),
                "unfused in ml, team ml (1 GPU) trains at 9% MFU; 35-45% is good."
                + mostly(states.MEMORY_BOUND),
            ),
        ),
        firing("GpuWorkloadImbalance", "29m"),
        firing(
            "GpuWorkloadImbalance",
            "32m",
            (
                about("uneven"),
                "uneven in ml, team ml (3 GPUs) is out of step: GPU 0 of n2 (pod uneven-2) is 50% "
                "active, and the median is 96%. It may be a straggler, have uneven work, or not "
                "be used at all.",
            ),
        ),
        firing("GpuHeldIdle", "59m"),
        firing(
            "GpuHeldIdle",
            "62m",
            (
                about("notebook", "interactive"),
                "notebook in ml, team ml (1 GPU) has run nothing for an hour."
                + mostly(states.IDLE_WITH_PROCESS),
            ),
        ),
    ]
    names = {check["alertname"] for check in checks}
    check_rules(tmp_path, scraped(nodes, 62), [*checks, ever_fired("62m", dict.fromkeys(names, 1))])


def test_healthy_work_fires_nothing(tmp_path):
    def training(minute):
        if minute < 10:
            return job(None, "llm", (0, 1))
        if minute < 20:
            return job("held_idle", "llm", (0, 1))
        # Every 15 minutes one rank writes a checkpoint for 3, while the other spins in a barrier.
        if minute % 15 < 3:
            return [*job("held_idle", "llm", (0,)), *job("hung_poll", "llm", (1,))]
        return job("train_big", "llm", (0, 1))

    def preparing(minute):
        first, second = ("held_idle", "hung_poll") if minute < 12 else ("train_big", "train_big")
        return [*job(first, "tokenize", (0,)), *job(second, "tokenize", (1,))]

    server = {"kind": "deployment", "of_class": "inference"}
    sharers = [
        Claim(pod(f"sweep{n}"), scheduled=True, running=True, utilization=0.25) for n in range(4)
    ]
    # The card is at 25% MFU, and the larger part of that is under 20%.
    unequal = [
        Claim(pod(name), scheduled=True, running=True, utilization=share)
        for name, share in (("larger", 0.7), ("smaller", 0.3))
    ]
    nodes = [
        Node("training", training),
        Node("unequal", [Gpu("train_big", *unequal, tensor_active=0.25, sm_clock_hertz=1830e6)]),
        Node("starting", preparing),
        Node(
            "serving",
            [*job("decode_b1", "chat", **server), *job("train_starved", "quiet", **server)],
        ),
        Node(
            "replicas",
            [*job("decode_b1", "api", **server), *job("held_idle", "api", (1,), **server)],
        ),
        Node("capped", [Gpu("gemm_bf16", pod("matmul"), clock_reasons=0x4)]),
        Node("shared", [Gpu("train_big", *sharers)]),
        Node("unmeasured", [Gpu("one_sm", pod("blind"), **NO_PROFILING)]),
        Node("free", [Gpu()]),
    ]
    # The one notice is of the GPUs that cannot be judged, and names no workload.
    no_sm_data = (
        {"job": "gpueff", "model": MODEL},
        f"On 1 node(s), GPUs of model {MODEL} give no SM activity. Before Hopper it needs DCGM; "
        "a profiler that runs can also take the counters.",
    )
    checks = [
        firing("GpuNoSmData", "59m"),
        firing("GpuNoSmData", "80m", no_sm_data),
        ever_fired("80m", {"GpuNoSmData": 1}),
    ]
    check_rules(tmp_path, scraped(nodes, 80), checks)


def test_a_job_on_64_gpus_gives_one_alert(tmp_path):
    target = {"cluster": "east", "namespace": "monitoring", "pod": "gpueff-{}"}
    nodes = [
        Node(f"n{n}", job("few_sm_fma", "wide", range(8 * n, 8 * n + 8)), target) for n in range(8)
    ]
    checks = [
        ever_fired("18m", {"GpuLowSmEfficiency": 1}),
        equals('ALERTS{alertname="GpuLowSmEfficiency"}', "18m", {"east": 1}, "cluster"),
    ]
    check_rules(tmp_path, scraped(nodes, 18, step=60), checks, step="1m")


def test_exemptions_and_thresholds_come_from_the_settings(tmp_path):
    def change(rules):
        for rule in rules:
            if rule["record"] == "setting:gpueff_exempt:info":
                rule["expr"] += ' or gpu_workload:gpueff_holder:info{namespace=~"dev|ci"}'
            if rule.get("labels", {}).get("name") == "low_sm_efficiency":
                rule["expr"] = "vector(0.9)"

    def gpu(holder, *info):
        return Gpu("decode_b1", Claim(holder, scheduled=True, running=True, info=info))

    gpus = [
        gpu(pod("plain")),
        gpu(pod("labelled"), ("label_gpueff_exempt", "true")),
        gpu(pod("plain", team="dev")),
        gpu(Holder('odd "name" %s}', "slurm", team="hpc", hpc_job="7", user="ada")),
    ]
    alerts = 'ALERTS{alertstate="firing", alertname="GpuLowSmEfficiency"}'
    checks = [equals(alerts, "17m", {"ml": 1, "hpc": 1}, "team")]
    files = with_settings(tmp_path, change)
    check_rules(tmp_path, scraped([Node("n1", gpus)], 17), checks, files=files)


def test_a_name_stays_text_in_an_alerts_own_queries(tmp_path):
    name = 'a"} or {b=~"`%s{{'
    holder = Holder(name, "slurm", team="hpc", hpc_job="7", user="ada")
    labels = {"job": "gpueff", "workload": name, "workload_kind": "slurm", "team": "hpc"}
    description = (
        f"{name} (job 7), user ada, team hpc (1 GPU) looks busy, but only 10% of its SMs are "
        f"active.{mostly(states.FEW_SMS)}"
    )
    node = Node("n1", [Gpu("few_sm_fma", holder, engine_active=1.0, sm_active=0.1)])
    expected = labels | {"hpc_job": "7", "user": "ada"}, description
    check_rules(tmp_path, scraped([node], 17), [firing("GpuLowSmEfficiency", "17m", expected)])


def test_low_allocation_fires_for_the_cluster_that_has_it(tmp_path):
    def minutes(metric, cluster, gpus, more=""):
        series = (
            f'cluster:gpueff_{metric}_seconds:increase1m{{job="gpueff", cluster="{cluster}"{more}}}'
        )
        return {"series": series, "values": f"{gpus * 60}x370"}

    series = [
        *(minutes("capacity", cluster, 10) for cluster in ("full", "empty")),
        minutes("allocated", "full", 9),
        minutes("allocated", "empty", 4),
        minutes("state", "empty", 6, ', state="free"'),
    ]
    low = (
        {"job": "gpueff", "cluster": "empty"},
        "Allocation is 40%; over 90% is good. 6 GPUs are free.",
    )
    checks = [firing("GpuFleetAllocationLow", "355m"), firing("GpuFleetAllocationLow", "365m", low)]
    files = [RULES / "settings.yaml", RULES / "efficiency.yaml"]
    check_rules(tmp_path, series, checks, step="1m", every="5m", files=files)
