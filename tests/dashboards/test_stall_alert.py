"""A hung job alerts within five minutes, and names the rank for which the others wait."""

from tests.dashboards.promtool import RULES, check_rules, firing, scraped
from tests.dashboards.simulation import DOWN, Gpu, Node, pod

LABELS = {"job": "gpueff", "workload": "llm", "workload_kind": "job", "workload_class": "training"}
LABELS |= {"team": "ml", "namespace": "ml"}
HANGS = (
    "llm in ml, team ml ({} GPUs) hangs: on {} of them a kernel does no math and moves no data, "
    "most likely a collective that waits for a peer."
)
# The ledger's rules take no part, and are slow on so many GPUs.
FILES = [RULES / "settings.yaml", RULES / "efficiency.yaml"]
READ = ("gpu_state", "workload_info", "workload_reserved", "workload_tensor")


def node(number, trace_of, size=8):
    """It trains for a minute, and then each rank does what `trace_of` says."""
    ranks = range(size * number, size * number + size)

    def gpus(minute):
        traces = ["train_big" if minute < 1 else trace_of(rank) for rank in ranks]
        if DOWN in traces:
            return DOWN
        return [Gpu(trace, pod("llm", rank)) for trace, rank in zip(traces, ranks, strict=True)]

    return Node(f"n{number}", gpus)


def check(directory, nodes, minutes, checks):
    wanted = tuple(f"gpueff_{name}" for name in READ)
    series = [each for each in scraped(nodes, minutes) if each["series"].startswith(wanted)]
    check_rules(directory, series, checks, every="15s", files=FILES)


def test_511_stalled_ranks_point_at_the_idle_one(tmp_path):
    nodes = [node(n, lambda rank: "held_idle" if rank == 299 else "hung_poll") for n in range(64)]
    odd = " Look first at GPU 3 of n37 (pod llm-299): it is idle_with_process."
    # The last reading of real work is at 30 s, so 5m30s is the latest that counts as in time.
    checks = [
        firing("GpuJobStalled", "4m45s"),
        firing("GpuJobStalled", "5m", (LABELS, HANGS.format(512, 511) + odd)),
    ]
    check(tmp_path, nodes, 5, checks)


def test_a_node_that_died_is_named_for_as_long_as_the_job_hangs(tmp_path):
    nodes = [node(n, lambda rank: DOWN if rank >= 4 else "hung_poll", size=2) for n in range(3)]
    missing = " Look first at n2: 2 of the job's GPUs there went missing."
    expected = LABELS, HANGS.format(4, 4) + missing
    check(tmp_path, nodes, 20, [firing("GpuJobStalled", when, expected) for when in ("5m", "20m")])


def test_ranks_may_wait_for_one_that_prepares_but_not_for_ever(tmp_path):
    waiting = Node("n0", [Gpu("held_idle", pod("llm", 0)), Gpu("hung_poll", pod("llm", 1))])
    odd = " Look first at GPU 0 of n0 (pod llm-0): it is idle_with_process."
    checks = [
        firing("GpuJobStalled", "18m"),
        firing("GpuJobStalled", "19m", (LABELS, HANGS.format(2, 1) + odd)),
    ]
    check(tmp_path, [waiting], 19, checks)


def test_a_new_job_whose_ranks_all_wait_gets_no_grace(tmp_path):
    deadlocked = Node("n0", [Gpu("hung_poll", pod("llm", rank)) for rank in (0, 1)])
    check(tmp_path, [deadlocked], 5, [firing("GpuJobStalled", "5m", (LABELS, HANGS.format(2, 2)))])


def test_a_pipeline_stage_that_waits_while_the_others_work_is_no_hang(tmp_path):
    nodes = [node(0, lambda rank: "train_big" if rank else "hung_poll", size=4)]
    check(tmp_path, nodes, 8, [firing("GpuJobStalled", "8m")])
