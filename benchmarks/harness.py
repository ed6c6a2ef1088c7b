"""Starts the processes under measurement, and reads their pages and their cost."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

NOBODY = 65534


class Exporter(NamedTuple):
    process: subprocess.Popen[bytes]
    port: int
    seconds_to_first_answer: float

    def page(self) -> str:
        return fetch(self.port)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def fetch(port: int) -> str:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=30) as response:
        return str(response.read().decode())


@contextmanager
def running(
    command: Sequence[str], env: Mapping[str, str] | None = None, user: int | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(
        command,
        env={**os.environ, **(env or {})},
        user=user,
        group=user,
        extra_groups=None if user is None else [],
    )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def exporter(
    command: Sequence[str], port: int, env: Mapping[str, str] | None = None, user: int | None = None
) -> Iterator[Exporter]:
    """Yields once it has answered on /metrics."""
    start = time.perf_counter()
    with running(command, env, user) as process:
        while True:
            try:
                fetch(port)
                break
            except OSError:
                if process.poll() is not None or time.perf_counter() - start > 60:
                    raise SystemExit(f"{' '.join(command)} does not answer") from None
                time.sleep(0.01)
        yield Exporter(process, port, time.perf_counter() - start)


@contextmanager
def gpueff(
    *arguments: str, env: Mapping[str, str] | None = None, user: int | None = None
) -> Iterator[Exporter]:
    port = free_port()
    command = [sys.executable, "-m", "gpueff", "serve", "--listen", f"127.0.0.1:{port}"]
    with exporter([*command, "--log-level", "warning", *arguments], port, env, user) as started:
        yield started


def samples(page: str) -> list[Sample]:
    return [sample for family in text_string_to_metric_families(page) for sample in family.samples]


def total(page: Sequence[Sample], name: str, **labels: str) -> float:
    return sum(s.value for s in page if s.name == name and labels.items() <= s.labels.items())


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond: Linux's clock_getcpuclockid(pid)."""
    return time.clock_gettime((~pid << 3) | 2)


def resident_mebibytes(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
