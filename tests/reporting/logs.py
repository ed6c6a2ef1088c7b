"""Logs for tests, and their reports."""

import json

import pytest

from gpueff.formats.logs import open_log_in_blocks
from gpueff.formats.rounds import LogOptions
from gpueff.reporting.build import ReportScope, build_report
from gpueff.reporting.selection import parse_bound
from gpueff.reporting.views.json import report_json
from tests.support import RECORDINGS

H100 = "NVIDIA H100 80GB HBM3"
QUERY_LOG = RECORDINGS / "logs" / "nvidia-smi-query.csv"
DMON_LOG = RECORDINGS / "logs" / "nvidia-smi-dmon.txt"
FIGURES = ("allocation", "kernel", "sm_active", "tensor_active", "dram_active", "mfu_proxy")
QUERY_HEADER = "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]"


def built(path, *, since=None, until=None, scope=None, **options):
    bounds = {"since": parse_bound("--since", since), "until": parse_bound("--until", until)}
    scope = (scope or ReportScope())._replace(**bounds)
    return build_report(*open_log_in_blocks(str(path), LogOptions(**options)), scope)


def report(path, **options):
    """What `gpueff report --json` prints."""
    return json.loads(report_json([built(path, **options)]))


def write(folder, content, name="log"):
    """From bytes, text, or lines."""
    if isinstance(content, list):
        content = "".join(f"{line}\n" for line in content)
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def column(result, key):
    return [gpu[key] for gpu in result["gpus"]]


def assert_same(result, clean, keys=("seconds", *FIGURES, "states", "energy_joules")):
    assert column(result, "gpu") == column(clean, "gpu")
    for key in keys:
        for found, expected in zip(column(result, key), column(clean, key), strict=True):
            assert found == pytest.approx(expected, abs=2e-6), key


def clock(second):
    return f"{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}"


def query_rows(utilizations, start=36000, step=1, gpu=0):
    return [
        f"2026/03/14 {clock(start + place * step)}.250, {gpu}, {value} %, 5000 MiB, 300.50 W"
        for place, value in enumerate(utilizations)
    ]


def words(text):
    return " ".join(text.split())
