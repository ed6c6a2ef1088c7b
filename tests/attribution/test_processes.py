import os
import pwd
import subprocess
import threading
from pathlib import Path

import pytest

from gpueff.attribution import procfs
from gpueff.attribution.attributor import NodeAttributor
from gpueff.attribution.naming import Namer
from gpueff.attribution.processes import ProcessTable
from gpueff.config.sections import workload_classes
from gpueff.config.settings import Settings
from gpueff.errors import InputError
from gpueff.model import UNATTRIBUTED, Holder
from tests.attribution.scene import ALICE, BOB, Clock, by, card, settled
from tests.support import eventually


def on_clock(proc, clock, **options):
    table = ProcessTable(proc.root, clock=clock, **options)
    return NodeAttributor(Namer(Settings()), table, [], clock=clock)


def test_a_real_process_gives_its_short_name_and_user(attribute):
    with subprocess.Popen(["cat", "-u", "-"], stdin=subprocess.PIPE) as child:
        attributor = attribute(proc_root=Path("/proc"))
        found = settled(attributor, [card(0, child.pid)], "workload", ["cat"])
    user = pwd.getpwuid(os.getuid()).pw_name
    assert (found["cat"].holder.user, found["cat"].holder.team) == (user, user)
    assert found["cat"].running
    assert not found["cat"].scheduled


def test_processes_of_one_name_and_user_are_one_holder(attribute, proc):
    proc.add(1), proc.add(2), proc.add(3, uid=BOB)
    attributor, users = attribute(), [str(ALICE), str(BOB)]
    found = settled(attributor, [card(0, (1, 10, 0.25), (2, 20, 0.5), (3, 5))], "user", users)
    alice, bob = (found[user] for user in users)
    assert alice.holder == Holder("python", "process", team=users[0], user=users[0])
    assert (alice.replicas, alice.memory_bytes, alice.utilization) == (1, 30, 0.75)
    assert (bob.memory_bytes, bob.utilization) == (5, 0.0)

    unsampled = by("user", attributor.claims([card(0, (1, 10), (2, None), (3, 6))]))
    assert [(c.memory_bytes, c.utilization) for c in unsampled.values()] == [
        (None, None),
        (6, None),
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda proc: None,
        lambda proc: proc.add(7, group=5),
        lambda proc: proc.add(7, flags=0x200000),
        lambda proc: (proc.add(7), (proc.root / "self").symlink_to("7")),
        lambda proc: (proc.add(7), (proc.root / "7" / "stat").write_text("7 (x")),
    ],
    ids=["missing", "a thread", "a kernel thread", "gpueff itself", "cut short"],
)
def test_a_pid_that_cannot_be_the_drivers_is_unattributed(attribute, proc, make):
    make(proc)
    assert procfs.identify(proc.root, 7, in_pods=False) is None
    assert [c.holder for c in attribute().claims([card(0, 7)])["GPU-0", None]] == [UNATTRIBUTED]


def test_in_another_pid_namespace_only_a_process_with_the_gpu_open_counts(proc):
    (proc.root / "driver" / "nvidia").mkdir(parents=True)
    for pid, target in ((7, "/dev/null"), (8, "/dev/nvidiactl")):
        proc.add(pid)
        (proc.root / str(pid) / "fd").mkdir()
        (proc.root / str(pid) / "fd" / "3").symlink_to(target)
    assert procfs.identify(proc.root, 7, in_pods=False) is None
    assert procfs.identify(proc.root, 8, in_pods=False).name == "python"
    proc.add(2, comm="kthreadd\n")
    assert procfs.identify(proc.root, 7, in_pods=False).name == "python"


def test_a_process_keeps_its_name_until_its_pid_is_reused(proc):
    clock = Clock()
    attributor, readings = on_clock(proc, clock), [card(0, proc.add(7, "ray::IDLE"))]
    settled(attributor, readings, "workload", ["ray::IDLE"])
    for change in (lambda: proc.add(7, "ray::train"), lambda: proc.remove(7)):
        change()
        clock.now += 11
        attributor.claims(readings)
        eventually(lambda: all(thread.name != "pids" for thread in threading.enumerate()))
        assert list(by("workload", attributor.claims(readings))) == ["ray::IDLE"]
    proc.add(7, "other", started=2)
    clock.now += 11
    settled(attributor, readings, "workload", ["other"])


def test_a_pid_that_left_the_list_is_looked_up_afresh(attribute, proc):
    attributor = attribute()
    settled(attributor, [card(0, proc.add(7, "first"))], "workload", ["first"])
    assert attributor.claims([card(0)]) == {}
    settled(attributor, [card(0, proc.add(7, "second", started=2))], "workload", ["second"])


def test_nothing_is_read_while_nothing_changes(proc, monkeypatch):
    attributor, readings = on_clock(proc, Clock()), [card(0, proc.add(7))]
    settled(attributor, readings, "workload", ["python"])
    monkeypatch.setattr(threading, "Thread", None)
    monkeypatch.setattr(attributor, "_arrange", None)
    assert list(by("workload", attributor.claims([card(0, (7, 99))]))) == ["python"]


def test_a_directory_service_that_hangs_holds_up_nobody(proc):
    clock, answer = Clock(), threading.Event()

    def user_name(uid):
        return "bob" if uid == BOB else answer.wait() and "alice"

    attributor = on_clock(proc, clock, user_name=user_name)
    readings = [card(0, proc.add(1), proc.add(2, uid=BOB))]
    try:
        settled(attributor, readings, "user", ["", "bob"])
        eventually(lambda: attributor._processes.seen[1].nameless)
        clock.now += 11
        settled(attributor, readings, "user", [str(ALICE), "bob"])
    finally:
        answer.set()
    eventually(lambda: all(thread.name != "pids" for thread in threading.enumerate()))
    assert set(by("user", attributor.claims(readings))) == {str(ALICE), "bob"}


def test_an_mps_server_is_no_holder_and_hides_the_shares(attribute, proc):
    server = proc.add(9, "nvidia-cuda-mps", 0)
    proc.add(1), proc.add(2, uid=BOB)
    attributor = attribute()
    readings = [card(0, (server, 30, 0.9), (1, 10, 0.0), (2, 10, 0.0))]
    found = settled(attributor, readings, "user", [str(ALICE), str(BOB)])
    assert [(claim.running, claim.utilization) for claim in found.values()] == [(True, None)] * 2
    settled(attributor, [card(0, server)], "workload", ["nvidia-cuda-mps"])


def test_the_first_rule_that_matches_whole_values_gives_the_class(attribute, proc):
    rules = [
        {"class": "inference", "match": {"workload": "jupyter"}},
        {"class": "interactive", "match": {"workload": "jupyter.*", "workload_kind": "process"}},
        {"class": "training", "match": {"user": str(ALICE)}},
    ]
    attributor = attribute(workload_classes=workload_classes(rules))
    readings = [card(0, proc.add(1, "jupyter-lab"), proc.add(2), proc.add(3, "x", BOB))]
    found = settled(attributor, readings, "workload", ["jupyter-lab", "python", "x"])
    assert [c.holder.workload_class for c in found.values()] == ["interactive", "training", ""]


def test_a_missing_proc_root_is_refused(attribute, tmp_path):
    with pytest.raises(InputError, match=r"--proc-root: .*nowhere is not a folder"):
        attribute(proc_root=tmp_path / "nowhere")
