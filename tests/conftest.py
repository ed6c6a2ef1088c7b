import os

import pytest
from hypothesis import HealthCheck, Phase
from hypothesis import settings as hypothesis_settings

from tests.fakes.nvml import FakeNvml
from tests.support import Daemon

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    # Shrinking a long history can take minutes.
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With GPUEFF_TEST_NO_SKIPS set, as in CI, a missing program is a failure."""
    report = yield
    if report.skipped and os.environ.get("GPUEFF_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"would be skipped: {report.longrepr[2]}"
    return report


@pytest.fixture
def nvml(tmp_path):
    """A fake driver with no GPU yet."""
    from tests.support import program

    program("cc")
    directory = tmp_path / "nvml"
    directory.mkdir()
    return FakeNvml(directory)


@pytest.fixture
def serve(tmp_path):
    """Starts `gpueff serve ARGUMENTS` on a free loopback port, and ends it after the test."""
    daemons = []

    def start(*arguments, env=None):
        daemons.append(Daemon(arguments, tmp_path / f"daemon-{len(daemons)}.log", env))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.stop()
