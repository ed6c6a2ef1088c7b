"""Runs counted workloads on GPU 0, scrapes a running daemon, and prints both side by side.

Run as root, it starts the daemon as the user nobody.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import pynvml
from prometheus_client.samples import Sample

from benchmarks.harness import NOBODY, Exporter, gpueff, print_table, running, samples, total

# The ledger runs up to four seconds behind, and a workload's first second is not typical.
_SKIP_SECONDS = 5.0
_LAG_SECONDS = 2.5

Scrapes = list[tuple[float, list[Sample]]]


def watch(daemon: Exporter, seconds: float, names: Sequence[str]) -> tuple[Scrapes, list[Any]]:
    scrapes: Scrapes = []
    with tempfile.TemporaryDirectory() as folder:
        truth = Path(folder, "truth.jsonl")
        command = [sys.executable, "-m", "benchmarks.workloads", str(seconds), str(truth), *names]
        with running(command) as workloads:
            end = float("inf")
            while time.time() < end:
                page = [s for s in samples(daemon.page()) if s.labels.get("gpu") == "0"]
                scrapes.append((time.time(), page))
                if workloads.poll() is not None:
                    end = min(end, time.time() + _LAG_SECONDS)
                time.sleep(0.5)
        return scrapes, [json.loads(line) for line in truth.read_text().splitlines()]


def compare(run: Any, scrapes: Scrapes) -> tuple[list[str], float | None]:
    """The workload's row, and the proxy's error in points where it has tensor work."""
    inside = [
        p for t, p in scrapes if run["start"] + _SKIP_SECONDS <= t <= run["end"] + _LAG_SECONDS
    ]
    first, last = inside[0], inside[-1]

    def growth(name: str, **labels: str) -> float:
        return total(last, name, **labels) - total(first, name, **labels)

    def efficiency(signal: str) -> float:
        measured = growth("gpueff_measured_seconds_total", signal=signal, reserved="true")
        return 100 * growth(f"gpueff_{signal}_seconds_total") / measured

    counted = 100 * run["flops_per_s"] / total(last, "gpueff_gpu_peak_flops")
    state = next(s.labels["state"] for s in last if s.name == "gpueff_gpu_state")
    row = [
        run["name"],
        f"{100 * total(last, 'gpueff_utilization_ratio'):.0f}",
        *(f"{efficiency(signal):.1f}" for signal in ("sm_active", "tensor_active", "mfu_proxy")),
        f"{counted:.1f}",
        f"`{state}`",
    ]
    return row, abs(efficiency("mfu_proxy") - counted) if counted else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=float, default=14)
    parser.add_argument("--save-page", type=Path, help="write the last /metrics page here")
    options = parser.parse_args()
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    with gpueff(user=NOBODY if os.geteuid() == 0 else None) as daemon:
        millijoules = pynvml.nvmlDeviceGetTotalEnergyConsumption(card)
        scrapes, runs = watch(daemon, options.seconds, options.workloads)
        joules = (pynvml.nvmlDeviceGetTotalEnergyConsumption(card) - millijoules) / 1000
        uid = Path(f"/proc/{daemon.process.pid}").stat().st_uid
        if options.save_page:
            options.save_page.write_text(daemon.page())
    info = next(s.labels for s in scrapes[-1][1] if s.name == "gpueff_gpu_info")
    print(f"{info['model']}, driver {info['driver']}; the daemon ran as uid {uid}. In percent:")
    results = [compare(run, scrapes) for run in runs]
    head = ("utilization.gpu", "SM efficiency", "Tensor active", "MFU proxy", "Counted MFU")
    print_table(("Workload", *head, "State"), [row for row, _ in results])
    if errors := [error for _, error in results if error is not None]:
        print(f"MFU proxy error in points: mean {mean(errors):.1f}, worst {max(errors):.1f}")
    ours = total(scrapes[-1][1], "gpueff_energy_joules_total")
    print(f"Energy: {ours / 1000:.1f} kJ; the driver's own counter: {joules / 1000:.1f} kJ")


if __name__ == "__main__":
    main()
