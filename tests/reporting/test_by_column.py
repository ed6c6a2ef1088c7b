"""A log that is booked by column gives the report that it gives row by row."""

import json
import random

import numpy as np
import pytest

from gpueff.analysis.diagnosis import diagnose
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import Activity
from gpueff.formats.blocks import Block, with_nones
from gpueff.formats.rounds import LogFacts, Round
from gpueff.model import UNATTRIBUTED, Claim, Device, Holder, Pressure, Process, Reading
from gpueff.reporting import coalesce, runs
from gpueff.reporting.build import ReportScope, build_report
from gpueff.reporting.by_column import booking, findings, judging
from gpueff.reporting.by_column.judging import place_of
from gpueff.reporting.by_column.many import for_each_row
from gpueff.reporting.selection import parse_bound
from gpueff.reporting.views.json import report_json
from tests.formats.lives import SERVER, SIGNAL_SETS, TRAINER, life
from tests.reporting.logs import H100

NOTEBOOK = Holder("lab", "notebook", "interactive")
# Values on both sides of the rules. Each column stays with one for a while.
SHARES = (None, 0.0, 0.0, 0.004, 0.01, 0.2, 0.45, 0.8, 0.9, 1.0)
RATES = (None, 0.0, 3e6, 8e7, 2.6e8, 3e9, 2e11)
VALUES = {
    **dict.fromkeys(SIGNAL_SETS["all"], SHARES),
    **dict.fromkeys((name for name in SIGNAL_SETS["all"] if name.endswith("second")), RATES),
    "codec_utilization": (None, 0.0, 0.0, 0.0, 0.5),
    "power_watts": (None, 70.0, 120.0, 400.0, 650.0),
    "power_limit_watts": (None, 700.0),
    "memory_used_bytes": (None, 0.0, 5e9, 7e10),
    "memory_total_bytes": (None, 8e10),
    "sm_clock_hertz": (None, 1.2e9, 1.98e9),
    "clock_reasons": (None, 0, 4, 0x40),
    "pcie_width": (None, 4, 8, 8, 16),
    "pcie_max_width": (16,),
    "ecc_uncorrected": (None, 0, 0, 2),
    "row_remap_pending": (None, False, True),
    "nvlinks_up": (None, 12, 18),
    "nvlink_recovery_errors": (None, 0, 0, 3),
}
WORK, HANG = (1.0, 0.9, 0.6, 0.1, 0.0, 0.3, 0.0), (1.0, 0.06, 0.0, 0.0, 0.0, 0.0, 0.0)
HOSTS = (
    Pressure(64, 5, 0, 0, 8, 2, 1, 6, 0.99),
    Pressure(64, 5, 0, 0, 8, 0.5, 0.3, 7, 0.1),
    Pressure(64, 5, 0, 0, 2, 2, 1, 0, 0.5, throttled=0.9),
    Pressure(64, 5, 0, 0, 8, 1, 1, 7, 0.0),
    Pressure(64, 5, 3, 0, 8, 1, 0.4, 7, 0.2, disk_wait=0.8),
)


def wandering(rng, fields, rows):
    row, made = [rng.choice(VALUES[name]) for name in fields], []
    while len(made) < rows:
        resting, restless = rng.random() < 0.35, rng.choice((0, 0.05, 0.5))
        for place in range(rng.choice((1, 2, 4, 7, 15, 40))):
            row = [
                rng.choice(VALUES[name]) if rng.random() < (restless if place else 0.5) else value
                for name, value in zip(fields, row, strict=True)
            ]
            made.append(
                [
                    0.0 if resting and value and VALUES[name] is SHARES else value
                    for name, value in zip(fields, row, strict=True)
                ]
            )
    return made[:rows]


def node(rng, fields, columns, holder, interval):
    """Rounds of as many GPUs as there are columns of rows."""
    processes = rng.choice((None, None, (), (Process(7),)))
    bases = tuple(
        Reading(Device(f"GPU-{gpu}", gpu, H100), processes=processes) for gpu in range(len(columns))
    )
    looks, uneven = rng.choice((0, 0.03, 0.3)), rng.choice((0, 0.2))
    rounds, time, host, claims = [], 1.7e9, None, {}
    for place, rows in enumerate(zip(*columns, strict=True)):
        if holder and place % 30 == 0:
            claim = Claim(holder, scheduled=True, memory_bytes=rng.choice((None, 1e9, 9e9)))
            claims = {base.device.key: (claim,) for base in bases}
        host = rng.choice(HOSTS) if place % 50 == 0 else host
        whose = [(base.device.key, holder or UNATTRIBUTED) for base in bases]
        pressures = {key: host for key in whose if rng.random() < looks}
        time += (seconds := interval * (1 + uneven * rng.random()))
        means = {"cpus": 64, "busy_cpus": host.job_cpus} if looks else None
        rounds.append(Round(time, seconds, fields, bases, rows, claims, means, 0.0, pressures))
    return rounds


def everything(parts, **scope):
    report = build_report(LogFacts("log", clock="date"), parts, ReportScope(**scope))
    return {
        **json.loads(report_json([report])),
        "timelines": [[list(t.values) for t in gpu.timeline.parts(20)] for gpu in report.gpus],
        "holdings": [
            [own.holder, own.seconds.lost, own.seconds.unrecoverable, own.seconds.states, *own[3:]]
            for gpu in report.gpus
            for own in sorted(gpu.holdings, key=lambda own: own.holder)
        ],
    }


def differences(found, whole, path=""):
    if isinstance(found, dict) and isinstance(whole, dict) and found.keys() == whole.keys():
        for key in whole:
            yield from differences(found[key], whole[key], f"{path}/{key}")
    elif isinstance(found, list) and isinstance(whole, list) and len(found) == len(whole):
        for place, pair in enumerate(zip(found, whole, strict=True)):
            yield from differences(*pair, f"{path}/{place}")
    elif found != (pytest.approx(whole, rel=1e-6, abs=2e-6) if type(whole) is float else whole):
        yield path, found, whole


@pytest.fixture
def assert_exact(monkeypatch):
    booked = []
    book_block = booking.book_block
    monkeypatch.setattr(
        booking, "book_block", lambda *given: (booked.append(given[2]), book_block(*given))
    )
    # Each block is then booked by itself, and starts where the one before left off.
    monkeypatch.setattr(runs, "_FOR_A_ROUND", 10**9)
    monkeypatch.setattr(coalesce, "_FEWEST_ROUNDS", 12)

    def check(rounds, size, **scope):
        whole = everything(rounds, full_resolution_rows=10**9, **scope)
        parts = [part for own in runs.runs(rounds) for part in split(own, size)]
        found = everything(map(Block.of, parts), full_resolution_rows=0, **scope)
        assert sum(block.seconds.sum() for block in booked) > 0.7 * whole["gpus"][0]["seconds"]
        assert not list(differences(found, whole))[:5]
        return found

    return check


def split(rounds, size):
    return [rounds[start : start + size] for start in range(0, len(rounds), size)]


@pytest.mark.parametrize("signals", SIGNAL_SETS)
@pytest.mark.parametrize(
    ("seed", "interval", "holder"), [(0, 1, None), (1, 1, TRAINER), (2, 30, SERVER)]
)
def test_recorded_jobs(assert_exact, signals, seed, interval, holder):
    fields = SIGNAL_SETS[signals]
    lives = [life(seed + 10 * gpu, fields, 600, interval) for gpu in range(2)]
    columns = [[each.rows[0] for each in own] for own in lives]
    assert_exact(node(random.Random(seed), fields, columns, holder, interval), 250)


@pytest.mark.parametrize("seed", [*range(30), 50, 78, 324])
def test_any_numbers_in_any_columns(assert_exact, seed):
    rng = random.Random(seed)
    share = rng.choice((0.15, 0.5, 1))
    fields = tuple(name for name in VALUES if rng.random() < share) or ("utilization",)
    columns = [wandering(rng, fields, 300) for _ in range(rng.choice((1, 3)))]
    holder = rng.choice((None, None, TRAINER, SERVER, NOTEBOOK))
    rounds = node(rng, fields, columns, holder, rng.choice((0.25, 1, 1, 7, 120)))
    scope = {"workload_class": rng.choice(("", "", "inference"))}
    assert_exact(rounds, rng.choice((25, 110, 300)), **scope)


def test_holders_that_change_and_an_xid_between_blocks(assert_exact):
    rng, fields = random.Random(1), SIGNAL_SETS["all"]
    rounds = []
    for holder in (TRAINER, None, SERVER, TRAINER):
        rounds += node(rng, fields, [wandering(rng, fields, 150)], holder, 20)
    rounds[30] = rounds[30]._replace(bases=(rounds[30].bases[0]._replace(xids=(79,)),))
    (finding,) = (
        each
        for each in assert_exact(rounds, 60)["gpus"][0]["findings"]
        if each["name"] == "hardware_error"
    )
    assert finding["seconds"] == pytest.approx(3600, abs=25)


def test_a_class_does_not_hide_the_host_of_work_that_nobody_claims():
    rows = [[(0.3, 0.28, 9e9)]] * 200
    fields, card = ("engine_active", "sm_active", "memory_used_bytes"), Device("GPU-0", 0, H100)
    pressures = {(card.key, UNATTRIBUTED): HOSTS[2]}
    rounds = [
        Round(n, 1, fields, (Reading(card),), row, pressures=pressures)
        for n, row in enumerate(rows)
    ]
    for rows_first in (0, 1000):
        found = everything(rounds, workload_class="training", full_resolution_rows=rows_first)
        assert found["jobs"][0]["cause"] == "cpu_limit"


def test_a_card_that_is_shared_for_a_while_beside_one_that_is_not():
    """The shared stretch is folded, and its pauses go on from those before it."""
    fields = SIGNAL_SETS["all"]
    columns = [[each.rows[0] for each in life(gpu, fields, 900)] for gpu in range(2)]
    rounds = node(random.Random(4), fields, columns, None, 1)
    first, second = (base.device.key for base in rounds[0].bases)
    for place, each in enumerate(rounds):
        sharers = (TRAINER, SERVER) if 300 <= place < 600 else (TRAINER,)
        claims = {first: (Claim(NOTEBOOK),), second: tuple(map(Claim, sharers))}
        rounds[place] = each._replace(claims=claims)
    found, whole = (everything(rounds, full_resolution_rows=rows)["gpus"] for rows in (0, 10**9))
    assert not list(differences(found[0], whole[0]))
    assert found[1]["kernel"] == pytest.approx(whole[1]["kernel"])
    assert found[1]["lost"] == pytest.approx(whole[1]["lost"], abs=0.02)


@pytest.mark.parametrize("fields", [("utilization",), ("utilization", "sm_active")])
@pytest.mark.parametrize("blips", [(0.031, 0, 0, 0.01, 0), (0.2, *[0] * 12, None, 0.02, 0, 0.013)])
def test_blips_without_memory_take_one_pass(assert_exact, monkeypatch, fields, blips):
    """Where each use ends depends on where it began, and so on all uses before it."""
    rows = [(load, load and load / 2)[: len(fields)] for load in blips] * (1000 // len(blips))
    bases = (Reading(Device("GPU-0", 0, H100)),)
    made, windows = [], judging.WindowColumns
    monkeypatch.setattr(judging, "WindowColumns", lambda *own: made.append(1) or windows(*own))
    assert_exact([Round(n, 1, fields, bases, [row]) for n, row in enumerate(rows)], 333)
    assert len(made) <= 8


def test_a_card_is_compared_with_one_of_each_kind(assert_exact, monkeypatch):
    fields = ("utilization", "pcie_width", "pcie_max_width", "nvlinks_up")
    rows = [(1.0, 8, 16, 18)] * 6 + [(1.0, 8, 16, 12)] * 2 + [(1.0, 8, 16, 4), (1.0, 8, 16, 4)]
    models = [H100] * 8 + ["NVIDIA A100", "NVIDIA H200"]
    bases = tuple(Reading(Device(f"GPU-{n}", n, model)) for n, model in enumerate(models))
    counts, of_card = [], findings.of_card
    monkeypatch.setattr(
        findings, "of_card", lambda *own: counts.append(len(own[4])) or of_card(*own)
    )
    found = assert_exact([Round(n, 1, fields, bases, rows) for n in range(100)], 100)
    names = [[each["name"] for each in gpu["findings"]] for gpu in found["gpus"]]
    assert names == [[]] * 6 + [["nvlink_degraded"]] * 2 + [["pcie_downgraded"]] * 2
    assert max(counts) == 4


def told(rows):
    """Each is engine, SM, tensor, FP32, FP64 and DRAM activity, and bytes sent."""
    units = ("engine", "sm", "tensor", "fp32", "fp64", "dram")
    fields = (*(f"{unit}_active" for unit in units), "pcie_transmit_bytes_per_second")
    return node(random.Random(0), fields, [rows], TRAINER, 1)


@pytest.mark.parametrize(("after", "ends_stalled"), [(8, True), (40, False)])
def test_only_work_after_the_last_stall_ends_it(assert_exact, after, ends_stalled):
    rows = [WORK] * 40 + [HANG] * 40 + [WORK] * 40 + [HANG] * 40 + [WORK] * after
    assert assert_exact(told(rows), 500)["holdings"][0][-1] is ends_stalled


@pytest.mark.parametrize(("sending", "saved"), [(1, True), (20, False)])
def test_a_save_begins_in_work_that_did_not_send_before(assert_exact, sending, saved):
    rows = [WORK] * 40 + [(*WORK[:-1], 9e8)] * sending + [(0.0,) * 7] * 30 + [WORK] * 20
    assert ("checkpoint" in assert_exact(told(rows), 500)["holdings"][0][1]) is saved


@pytest.mark.parametrize(("since", "until"), [("95s", None), (None, "200s"), ("61s", "238s")])
def test_since_and_until_cut_a_block(assert_exact, since, until):
    rng, fields = random.Random(2), SIGNAL_SETS["nvidia-smi"]
    rounds = node(rng, fields, [wandering(rng, fields, 300)], None, 1)
    rounds[150] = rounds[150]._replace(gap=40.0)
    bounds = {"since": parse_bound("--since", since), "until": parse_bound("--until", until)}
    assert_exact(rounds, 120, **bounds)


@pytest.mark.parametrize("seed", range(20))
def test_a_rule_gives_for_many_rows_what_it_gives_for_each(seed):
    rng = random.Random(seed)
    pools = [
        rng.sample(RATES if name.endswith("second") else SHARES, rng.choice((1, 1, 2)))
        for name in Activity._fields
    ]
    table = np.array([[rng.choice(pool) for pool in pools] for _ in range(500)], float)

    def rule(numbers):
        mean = Activity._make(numbers)
        return place_of(diagnose(mean, Thresholds())), mean.link_bytes_per_second

    expected = [list(rule(row)) for row in with_nones(table)]
    assert with_nones(for_each_row(rule, [*table.T], 2).T) == expected
