"""A long log's shared cards are booked apart from the others, and still beside them."""

import pytest

from gpueff.analysis.thresholds import Thresholds
from gpueff.formats.rounds import Round
from gpueff.model import Claim, Device, Holder, Reading
from gpueff.reporting.coalesce import Coalescer
from tests.reporting.test_by_column import everything

FIELDS = ("utilization", "memory_used_bytes", "pcie_width", "pcie_max_width", "nvlinks_up")
SHARING = [(2, 2, 2), (1, 2, 2), (2, 1, 1)]


def node(sharing, rows, seconds=600, step=1):
    """Each card has so many holders of its own, and repeats its row."""
    bases = tuple(Reading(Device(f"GPU-{n}", n, "NVIDIA A100-PCIE-40GB")) for n in range(len(rows)))
    claims = {
        base.device.key: tuple(Claim(Holder(f"job-{gpu}-{n}", "job")) for n in range(holders))
        for gpu, (base, holders) in enumerate(zip(bases, sharing, strict=True))
    }
    return [Round(n, step, FIELDS, bases, rows, claims) for n in range(0, seconds, step)]


def lasted(rounds, name):
    gpus = everything(rounds, full_resolution_rows=0)["gpus"]
    return [sum(f["seconds"] for f in gpu["findings"] if f["name"] == name) for gpu in gpus]


@pytest.mark.parametrize("sharing", SHARING)
@pytest.mark.parametrize(("widths", "seconds"), [((8, 8, 8), 0), ((8, 16, 16), 600)])
def test_half_the_lanes_are_a_fault_only_beside_cards_with_all(sharing, widths, seconds):
    rounds = node(sharing, [(1.0, 9e9, width, 16, 12) for width in widths])
    assert lasted(rounds, "pcie_downgraded") == pytest.approx([seconds, 0, 0], abs=2)


@pytest.mark.parametrize("sharing", SHARING)
def test_fewer_nvlinks_than_the_other_cards(sharing):
    rounds = node(sharing, [(1.0, 9e9, 16, 16, links) for links in (8, 12, 12)])
    assert lasted(rounds, "nvlink_degraded") == [600, 0, 0]


@pytest.mark.parametrize("sharing", SHARING)
def test_an_xid_is_recent_for_an_hour(sharing):
    rounds = node(sharing, [(1.0, 9e9, 16, 16, 12)] * 3, seconds=3 * 3600, step=10)
    bases = tuple(base._replace(xids=(79,)) for base in rounds[0].bases)
    rounds[100] = rounds[100]._replace(bases=bases)
    assert lasted(rounds, "hardware_error") == pytest.approx([3600] * 3, rel=0.1)


@pytest.mark.parametrize("sharing", SHARING)
def test_the_ticks_of_a_long_log_add_up_to_its_length(sharing):
    rounds = node(sharing, [(1.0, 9e9, 16, 16, 12)] * 3)
    ticks = Coalescer(Thresholds(), full_resolution_rows=0).ticks(rounds)
    assert sum(tick.seconds for tick, _ in ticks) == 600
