"""The whole way: the demo daemon, scraped by Prometheus, read by the command."""

import json

import pytest

from tests.prometheus import running_prometheus, scrape_job
from tests.support import eventually, run_gpueff


def test_the_demo_node(serve, tmp_path):
    daemon = serve("--demo", "--interval", "0.2", "--series-hold-back", "0")
    with running_prometheus(tmp_path / "prometheus", [scrape_job(daemon.port)]) as prometheus:
        eventually(lambda: prometheus.value("min(count_over_time(gpueff_gpu_up[1h])) > 5"))
        done = run_gpueff("report", "--prometheus", prometheus.url, "--since", "7d", "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    total = report["total"]
    gpus = {
        row["labels"].get("team", row["kind"]): 8 * row["gpu_hours"] / total["gpu_hours"]
        for row in report["rows"]
    }
    ones = ("vision", "data-science", "language", "serving", "free")
    assert gpus == pytest.approx({"research": 3} | dict.fromkeys(ones, 1), abs=0.01)
    assert total["cost"] == pytest.approx(3 * total["gpu_hours"], abs=1e-3)
    assert report["replay"]
    assert report["covered"]["seconds"] < 600
