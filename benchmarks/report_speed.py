"""Time and memory of `gpueff report` on a day of 8 GPUs at 1 Hz, and on ten times that.

    PYTHONPATH=exporter python3 -m benchmarks.report_speed [--log dmon] [--days 1 10]

The rows are those of the H100 logs in tests/recordings, in a loop, each GPU at its own place.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from gpueff.formats.logs import open_log
from gpueff.formats.recording import Encoder
from gpueff.formats.rounds import LogOptions
from gpueff.model import Device, Tick

LOGS = Path(__file__).resolve().parent.parent / "tests" / "recordings" / "logs"
_GPUS, _DAY = 8, 86400
_MODEL = "NVIDIA H100 80GB HBM3"
_START = datetime(2026, 1, 5)


def _rounds(seconds: int, rows: int) -> Iterator[tuple[datetime, list[tuple[int, int]]]]:
    for second in range(seconds):
        places = [(gpu, (second + 71 * gpu) % rows) for gpu in range(_GPUS)]
        yield _START + timedelta(seconds=second), places


def query_log(seconds: int) -> Iterator[str]:
    header, *lines = (LOGS / "nvidia-smi-query.csv").read_text().splitlines(keepends=True)
    rows = [line.split(", ", 2)[2] for line in lines]
    yield header
    for moment, places in _rounds(seconds, len(rows)):
        stamp = f"{moment:%Y/%m/%d %H:%M:%S}"
        yield "".join(f"{stamp}.{100 + 3 * gpu}, {gpu}, {rows[row]}" for gpu, row in places)


def dmon_log(seconds: int) -> Iterator[str]:
    lines = (LOGS / "nvidia-smi-dmon.txt").read_text().splitlines(keepends=True)
    rows = [line.split(None, 3)[3] for line in lines if not line.startswith("#")]
    for moment, places in _rounds(seconds, len(rows)):
        if moment.second % 6 == 0:
            yield from lines[:2]
        stamp = f"{moment:%Y%m%d    %H:%M:%S}"
        yield "".join(f" {stamp} {gpu:7}    {rows[row]}" for gpu, row in places)


def recording_log(seconds: int) -> Iterator[str]:
    rounds = open_log(str(LOGS / "nvidia-smi-dmon.txt"), LogOptions())[1]
    rows = [each.tick().readings[0] for each in rounds]
    devices = [Device(f"GPU-{gpu}", gpu, _MODEL) for gpu in range(_GPUS)]
    encoder = Encoder()
    yield encoder.start(_START.timestamp(), 1.0).decode()
    for moment, places in _rounds(seconds, len(rows)):
        readings = tuple(rows[row]._replace(device=devices[gpu]) for gpu, row in places)
        yield encoder.tick(Tick(moment.timestamp(), 1.0, readings)).decode()


_WRITERS = {"query": query_log, "dmon": dmon_log, "recording": recording_log}


def measure(path: Path, seconds: int) -> tuple[float, float, float]:
    """CPU seconds, wall seconds, and the peak of resident memory in MiB."""
    command = [sys.executable, "-m", "gpueff", "report", str(path), "--json", "--model", _MODEL]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        gpus = json.load(process.stdout)["gpus"]
        _, _, usage = os.wait4(process.pid, 0)
    if [round(gpu["seconds"]) for gpu in gpus] != [seconds] * _GPUS:
        raise SystemExit("the report does not cover the whole log")
    return usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", choices=_WRITERS, nargs="+", default=["query"])
    parser.add_argument("--days", type=float, nargs="+", default=[1, 10])
    options = parser.parse_args()
    print("log             rows    CPU s   wall s   peak MiB   CPU against the first")
    for kind in options.log:
        first = None
        for days in options.days:
            seconds = round(days * _DAY)
            with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
                file.writelines(_WRITERS[kind](seconds))
                file.flush()
                cpu, wall, peak = measure(Path(file.name), seconds)
            first = first or cpu
            rows = seconds * _GPUS
            print(f"{kind:10} {rows:9,} {cpu:8.1f} {wall:8.1f} {peak:10.0f} {cpu / first:10.1f}")


if __name__ == "__main__":
    main()
