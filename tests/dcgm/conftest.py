import pytest

from tests.dcgm.helpers import StandIn, Upstream
from tests.fakes.dcgm import FakeDcgm
from tests.support import program


@pytest.fixture
def dcgm(tmp_path):
    program("cc")
    return FakeDcgm(tmp_path)


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def stand_in(tmp_path, nvml):
    """Starts `gpueff dcgm-exporter ARGUMENTS` on loopback, on the fake driver."""
    started = []

    def start(*arguments, env=None):
        log = tmp_path / f"stand-in-{len(started)}.log"
        started.append(StandIn(arguments, log, nvml.env | {"NODE_NAME": "n1"} | (env or {})))
        return started[-1]

    yield start
    for daemon in started:
        daemon.stop()


@pytest.fixture
def counters(tmp_path):
    """Writes a counters file. A bare name is a gauge, and DCGM_FI_ may be left out."""

    def write(*rows):
        path = tmp_path / "counters.csv"
        named = (row if row.lower().startswith("dcgm_") else f"DCGM_FI_{row}" for row in rows)
        path.write_text("".join(f"{row if ',' in row else row + ', gauge'}, x\n" for row in named))
        return path

    return write
