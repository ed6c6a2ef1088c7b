"""A long log's shared cards are booked apart from the others, and still beside them."""

import pytest

from gpueff.analysis.thresholds import Thresholds
from gpueff.formats.blocks import Block
from gpueff.formats.rounds import Round
from gpueff.model import Claim, Device, Holder, Reading
from gpueff.reporting.coalesce import Coalescer
from tests.formats.lives import SERVER, SIGNAL_SETS, TRAINER, life
from tests.reporting.test_by_column import differences, everything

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


def test_a_short_log_is_not_folded_where_its_card_comes_to_be_shared():
    rounds = life(0, SIGNAL_SETS["all"], 600, holder=TRAINER)
    both = {rounds[0].bases[0].device.key: (Claim(TRAINER), Claim(SERVER))}
    rounds[100:] = [each._replace(claims=both) for each in rounds[100:]]
    found = everything([Block.of(rounds[:100]), Block.of(rounds[100:])])
    assert not list(differences(found, everything(rounds, full_resolution_rows=10**9)))[:5]


@pytest.mark.parametrize(
    ("sharing", "seconds", "rows_first", "one_by_one"),
    [((1, 1), 600, 300, 0), ((1, 2), 600, 300, 150), ((1, 2), 600, 0, 0), ((1, 1), 30, 0, 30)],
)
def test_only_short_blocks_and_the_first_shared_rows_go_one_by_one(
    sharing, seconds, rows_first, one_by_one
):
    block = Block.of(node(sharing, [(1.0, 9e9, 16, 16, 12)] * 2, seconds))
    coalescer = Coalescer(Thresholds(), full_resolution_rows=rows_first)
    parts = list(coalescer.ticks_and_blocks([block]))
    in_blocks = sum(part.seconds.sum() for part in parts if isinstance(part, Block))
    assert in_blocks == seconds - one_by_one
