"""How much the daemon slows a matmul job and a launch-bound job on GPU 0.

Each job is timed for one second with a daemon and one without, in turns, and the pairs give a
confidence interval. So that every second holds the dear calls too, the daemon samples four times
as often as by default, and is scraped in each second.
"""

from __future__ import annotations

import argparse
import os
import threading
import time
from math import sqrt
from statistics import mean, stdev

from benchmarks.harness import gpueff, print_table
from benchmarks.workloads import WORKLOADS, Workload, run_steps

_JOBS = ("gemm_bf16", "tiny_kernels")
_SETTLE_SECONDS = 0.25
_NORMAL_95 = 1.96


def seconds_per_step(workload: Workload) -> float:
    run_steps(workload, _SETTLE_SECONDS)
    steps, elapsed = run_steps(workload, 1.0)
    return elapsed / steps


def with_daemon(workload: Workload, other_cpus: set[int]) -> float:
    """The job runs on while the daemon starts and ends, so that the GPU never cools."""
    ready, timed = threading.Event(), threading.Event()

    def keep() -> None:
        os.sched_setaffinity(0, other_cpus)
        with gpueff("--interval", "0.25") as daemon:
            ready.set()
            time.sleep(_SETTLE_SECONDS + 0.5)
            daemon.page()
            timed.wait()

    keeper = threading.Thread(target=keep)
    keeper.start()
    while not ready.is_set():
        if not keeper.is_alive():
            raise SystemExit("the daemon did not start")
        run_steps(workload, 0)
    result = seconds_per_step(workload)
    timed.set()
    while keeper.is_alive():
        run_steps(workload, 0)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--pairs", type=int, nargs=2, default=(30, 60), metavar=("MATMUL", "LAUNCH")
    )
    options = parser.parse_args()
    # A launch-bound job is timed by its CPU, and moving between cores would drown the effect.
    *others, own = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {own})
    rows = []
    for name, pairs in zip(_JOBS, options.pairs, strict=True):
        workload = WORKLOADS[name]()
        run_steps(workload, 5)
        slowdowns = []
        for pair in range(pairs):
            # The order alternates, so that a drift in clocks or heat cancels.
            if pair % 2:
                on, off = with_daemon(workload, set(others)), seconds_per_step(workload)
            else:
                off, on = seconds_per_step(workload), with_daemon(workload, set(others))
            slowdowns.append(100 * (on / off - 1))
        middle, margin = mean(slowdowns), _NORMAL_95 * stdev(slowdowns) / sqrt(pairs)
        interval = f"{middle - margin:+.2f}% to {middle + margin:+.2f}%"
        rows.append([name, str(pairs), f"{middle:+.2f}%", interval])
    print_table(("Job", "Pairs", "Slowdown", "95% interval"), rows)


if __name__ == "__main__":
    main()
