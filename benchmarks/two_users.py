"""Two users on one real GPU: one computes, the other only holds memory. Who is charged what?

usage: PYTHONPATH=exporter python3 -m benchmarks.two_users
Needs root, to start processes as two other users, and PyTorch. The daemon runs as root too: in a
container it has to see which processes have the GPU open.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack

from prometheus_client.samples import Sample

from benchmarks.harness import NOBODY, Exporter, gpueff, print_table, running, samples, total
from gpueff.attribution.procfs import user_name

SECONDS = 40
# Longer than the window that a state is judged over.
WARM_UP_SECONDS = 12
LEAST_SHARE = 0.95

COMPUTES = """
import torch
a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
while True:
    for _ in range(50):
        a @ a
    torch.cuda.synchronize()
"""
HOLDS = """
import time, torch
kept = torch.ones(2**30, device="cuda")
time.sleep(600)
"""
# What each user does, by uid.
ROLES = {1: ("computes", COMPUTES), NOBODY: ("holds memory", HOLDS)}
_MEMORY = "gpueff_workload_memory_used_bytes"


def wait_for_both(daemon: Exporter, pids: Sequence[int]) -> None:
    deadline = time.monotonic() + 50
    while time.monotonic() < deadline:
        page = samples(daemon.page())
        if all(total(page, _MEMORY, user=user_name(uid)) for uid in ROLES):
            return
        time.sleep(0.5)
    import pynvml

    pynvml.nvmlInit()
    listed = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    holders = [sample.labels for sample in page if sample.name == "gpueff_workload_info"]
    raise SystemExit(
        f"The two users were not told apart. Started PIDs {list(pids)}, the driver lists "
        f"{[process.pid for process in listed]}, gpueff shows {holders}."
    )


def report(before: Sequence[Sample], after: Sequence[Sample]) -> float:
    """Prints the table, and returns the computing user's share of SM activity."""

    def grew(counter: str, **labels: str) -> float:
        name = f"gpueff_{counter}_seconds_total"
        return total(after, name, **labels) - total(before, name, **labels)

    states = {sample.labels["state"] for sample in after if "state" in sample.labels}
    rows, shares = [], []
    for uid, (role, _) in ROLES.items():
        user = user_name(uid)
        held, active = (
            grew(f"workload_{counter}", user=user) / grew(counter)
            for counter in ("reserved", "sm_active")
        )
        seconds, state = max((grew("workload_state", user=user, state=s), s) for s in states)
        mostly = f"`{state}` ({seconds / grew('workload_reserved', user=user):.0%})"
        memory = total(after, _MEMORY, user=user) / 2**30
        rows.append([f"{user}, {role}", f"{held:.1%}", f"{active:.1%}", f"{memory:.1f}", mostly])
        shares.append(active)
    model = next(s.labels["model"] for s in after if s.name == "gpueff_gpu_info")
    print(f"{model}, {grew('reserved'):.0f} s")
    print_table(["User", "Reserved time", "SM activity", "GiB", "State"], rows)
    return shares[0]


def main() -> None:
    with ExitStack() as stack:
        daemon = stack.enter_context(gpueff("--series-hold-back", "0"))
        workers = [
            stack.enter_context(running([sys.executable, "-c", code], {"HOME": "/tmp"}, uid))
            for uid, (_, code) in ROLES.items()
        ]
        wait_for_both(daemon, [worker.pid for worker in workers])
        time.sleep(WARM_UP_SECONDS)
        before = samples(daemon.page())
        time.sleep(SECONDS)
        share = report(before, samples(daemon.page()))
    if share < LEAST_SHARE:
        raise SystemExit(f"Only {share:.1%} of the activity went to the user who computes.")


if __name__ == "__main__":
    main()
