"""Three logs of one run on an H200 (driver 580), taken side by side.

They are `nvidia-smi -lms 100`, `pmon -s um -o DT` and `--query-gpu -lms 20`. The run is
docs/examples/train.py with one worker, and then with twelve.
"""

import pytest

from tests.reporting.logs import report
from tests.support import RECORDINGS

LOGS = RECORDINGS / "logs" / "one-run"
# What the script printed: 209 images/s for its first 130 steps, and 619 with enough workers.
WAITED_SECONDS = 130 * 128 * (1 / 209 - 1 / 619)


@pytest.fixture(scope="module")
def by_query():
    return report(LOGS / "query.csv.gz")


@pytest.mark.parametrize("name", ["screens.txt.gz", "pmon.txt.gz"])
def test_each_tells_what_the_query_does(by_query, name):
    result = report(LOGS / name)
    (gpu,), (expected,) = result["gpus"], by_query["gpus"]
    assert result["files"][0]["warnings"] == []
    assert gpu["seconds"] == pytest.approx(expected["seconds"], abs=1)
    for key in ("allocation", "kernel", "states"):
        assert gpu[key] == pytest.approx(expected[key], abs=0.015), key


@pytest.mark.parametrize("name", ["screens.txt.gz", "pmon.txt.gz", "query.csv.gz"])
def test_the_saving_is_the_time_that_more_workers_saved(name):
    (job,) = report(LOGS / name)["jobs"]
    assert job["recoverable_hours"] * 3600 == pytest.approx(WAITED_SECONDS, rel=0.05)
