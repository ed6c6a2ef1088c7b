import pytest

from gpueff.analysis.ledger import Ledger
from gpueff.model import Reading
from tests.analysis.builders import CARD, TRAINING, book, empty, in_use, pod

BUSY = in_use(**TRAINING, power_watts=210.0)


def holders(account):
    return {holder.workload: held for holder, held in account.holders.items()}


def test_a_cards_values_are_split_never_copied():
    account = book(Ledger(), [BUSY], {CARD: [pod("a"), pod("b"), pod("c", replicas=2)]}, ticks=12)
    a, _, c = holders(account).values()
    assert (a.seconds.reserved, c.seconds.reserved) == (3, 6)
    assert a.seconds.active["tensor_active"] == pytest.approx(0.6 * 12 / 3)
    assert a.seconds.measured_reserved["tensor_active"] == 12
    assert a.energy_joules == pytest.approx(210 * 12 / 3)
    assert a.split == "even"


def test_noisy_process_shares_are_averaged():
    ledger = Ledger()
    for first, second in [(0.9, 0.1), (None, None), (0.2, 0.8)] * 20:
        claims = [
            pod("a", running=True, utilization=first),
            pod("b", running=True, utilization=second),
        ]
        account = book(ledger, [BUSY], {CARD: claims})
    assert holders(account)["a"].part == pytest.approx(0.55)
    assert holders(account)["a"].split == "process_shares"


def test_work_follows_holders_who_take_turns():
    def turn(a, b, ticks):
        claims = [pod("a", running=True, utilization=a), pod("b", running=True, utilization=b)]
        return holders(book(ledger, [BUSY], {CARD: claims}, ticks))

    ledger = Ledger()
    turn(0.9, 0.0, ticks=30)
    assert turn(0.0, 0.9, ticks=5)["a"].state.name == "compute_bound"
    a, b = turn(0.0, 0.9, ticks=15).values()
    assert a.state.name == "idle_with_process"
    assert [each.seconds.active["kernel"] for each in (a, b)] == pytest.approx([30, 20])


def test_an_empty_slice_is_free_though_it_shows_memory_in_use():
    instance = CARD._replace(mig=1, share=3 / 7)
    assert book(Ledger(), [empty(instance, memory_used_bytes=107 * 2.0**20)]).state.name == "free"


def test_an_idle_holder_is_idle_whatever_its_neighbour_does():
    claims = [
        pod("works", running=True, utilization=0.97),
        pod("holds", running=True, utilization=0.0),
        pod("absent", running=False),
    ]
    account = book(Ledger(), [BUSY], {CARD: claims}, ticks=9)
    spent = {
        name: {s: v for s, v in h.seconds.states.items() if v}
        for name, h in holders(account).items()
    }
    third = pytest.approx(3)
    assert spent == {
        "works": {"compute_bound": third},
        "holds": {"idle_with_process": third},
        "absent": {"idle_no_process": third},
    }
    assert holders(account)["works"].seconds.active == account.seconds.active
    assert account.seconds.states["compute_bound"] == 9


def test_the_last_tick_of_a_process_is_charged_to_it():
    ledger = Ledger()
    book(ledger, [BUSY], {CARD: [pod("a", scheduled=False, running=True)]})
    account = book(ledger, [empty(**TRAINING)])
    assert list(holders(account)) == ["a"]
    assert list(holders(book(ledger, [empty(**TRAINING)]))) == ["a", "unattributed"]


def test_a_holder_pays_for_a_lost_gpu_as_unknown():
    account = book(Ledger(), [Reading(CARD, up=False)], {CARD: [pod("a")]}, ticks=3)
    assert holders(account)["a"].seconds.states["unknown"] == 3
    assert not account.seconds.active


def test_saturated_slices_read_one_and_earn_their_part_of_the_card():
    small, large = CARD._replace(mig=7, share=1 / 7), CARD._replace(mig=1, share=3 / 7)
    full = TRAINING | {"sm_active": 1.0}
    ledger = Ledger()
    readings = [
        Reading(CARD._replace(partitioned=True), processes=()),
        in_use(small, **full),
        in_use(large, **full),
    ]
    rest = book(ledger, readings, ticks=7)
    assert [ledger.accounts[d.key].mean.sm_active for d in (small, large)] == [1, 1]
    earned = [ledger.accounts[d.key].seconds.active["sm_active"] for d in (small, large)]
    assert earned == pytest.approx([1, 3])
    assert (
        rest.seconds.states["free"] == rest.seconds.measured_free["sm_active"] == pytest.approx(3)
    )


def test_slices_that_may_be_hidden_from_us_are_unknown_not_free():
    assert book(Ledger(), [Reading(CARD._replace(partitioned=True))]).state.name == "unknown"


def test_ended_holders_are_forgotten_after_the_linger():
    ledger = Ledger(linger_seconds=5)
    for number in range(10_000):
        account = book(ledger, [BUSY], {CARD: [pod(f"pod-{number}")]})
        assert len(account.holders) <= 6
    assert not book(ledger, [empty()], ticks=6).holders
