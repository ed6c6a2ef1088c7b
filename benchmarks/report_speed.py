"""Time and memory of `gpueff report` on a day of 8 GPUs at 1 Hz, and on ten times that.

PYTHONPATH=exporter python3 -m benchmarks.report_speed [--log dmon] [--days 1 10] [--steady]
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.long_logs import GPUS, MODEL, WRITERS

_DAY = 86400


def write(path: Path, kind: str, seconds: int, steady: bool) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(WRITERS[kind](seconds, steady))


def measure(path: Path, seconds: int) -> tuple[float, float, float]:
    """CPU seconds, wall seconds, and the peak of resident memory in MiB."""
    command = [sys.executable, "-m", "gpueff", "report", str(path), "--json", "--model", MODEL]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        gpus = json.load(process.stdout)["gpus"]
        _, _, usage = os.wait4(process.pid, 0)
    if [round(gpu["seconds"]) for gpu in gpus] != [seconds] * GPUS:
        raise SystemExit("the report does not cover the whole log")
    return usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", choices=WRITERS, nargs="+", default=list(WRITERS))
    parser.add_argument("--days", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--steady", action="store_true", help="a new workload each hour")
    options = parser.parse_args()
    print("log                rows    CPU s   wall s   peak MiB   CPU against the first")
    for kind in options.log:
        first = None
        for days in options.days:
            seconds = round(days * _DAY)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "log")
                # Not in this process: the report would inherit its peak of memory.
                with ProcessPoolExecutor(1) as writer:
                    writer.submit(write, path, kind, seconds, options.steady).result()
                cpu, wall, peak = measure(path, seconds)
            first = first or cpu
            rows = seconds * GPUS
            print(f"{kind:13} {rows:9,} {cpu:8.1f} {wall:8.1f} {peak:10.0f} {cpu / first:10.1f}")


if __name__ == "__main__":
    main()
