"""A long log by column is what it is row by row. Folded, it keeps its means."""

import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.long_logs import WRITERS, dmon_log, query_log, recording_log
from gpueff.reporting import coalesce
from gpueff.reporting.build import ReportScope
from gpueff.reporting.by_column import booking
from tests.reporting.logs import FIGURES, H100, assert_same, built, report, write
from tests.reporting.runs import START, own, recorded, working
from tests.reporting.test_by_column import differences

IN_BLOCKS, WHOLE = ReportScope(full_resolution_rows=0), ReportScope(full_resolution_rows=10**9)
# Values on both sides of each rule of the ledger.
CELLS = {
    "GPUTL": ["N/A", "0", "1", "40", "99"],
    "GRACT": ["N/A", "0.000", "0.004", "0.300", "1.000"],
    "SMACT": ["N/A", "0.000", "0.008", "0.500", "0.950"],
    "TENSO": ["N/A", "0.000", "0.200", "0.990"],
    "DRAMA": ["N/A", "0.000", "0.600"],
    "SMCLK": ["N/A", "0", "1200", "1980"],
    "FBUSD": ["N/A", "0", "50", "9000"],
}


@pytest.fixture
def folding(monkeypatch):
    """Every card goes the way of a shared one."""
    monkeypatch.setattr(booking, "plain_places", lambda block: [])
    monkeypatch.setattr(coalesce, "_FEWEST_ROUNDS", 12)


@st.composite
def dcgmi_logs(draw):
    names = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, unique=True))
    pools = [draw(st.lists(st.sampled_from(CELLS[name]), min_size=1, max_size=3)) for name in names]
    row = st.tuples(*map(st.sampled_from, pools)).map(" ".join)
    lines, second = [f"#Entity {' '.join(names)}"], 1773400000.0
    for step, *rows in draw(
        st.lists(st.tuples(st.sampled_from([0.5, 1, 1.5]), row, row), min_size=2, max_size=30)
    ):
        second += step
        lines += [f"{second} GPU {gpu} {cells}" for gpu, cells in enumerate(rows)]
    return lines


@given(dcgmi_logs())
def test_folding_keeps_every_mean(tmp_path, folding, lines):
    path = write(tmp_path, lines)
    folded, whole = (report(path, scope=scope, model=H100) for scope in (IN_BLOCKS, WHOLE))
    assert_same(folded, whole, keys=("seconds", *FIGURES[1:]))


@pytest.mark.parametrize("log", [query_log, dmon_log, recording_log])
def test_real_rows_by_column_give_the_same_report(tmp_path, log):
    path = write(tmp_path, "".join(log(575)))
    found, whole = (report(path, scope=scope, model=H100) for scope in (IN_BLOCKS, WHOLE))
    assert not list(differences(found, whole))[:5]


@pytest.mark.parametrize("log", [query_log, dmon_log, recording_log])
def test_folded_real_rows_keep_their_means_and_nearly_their_states(tmp_path, folding, log):
    path = write(tmp_path, "".join(log(575)))
    folded, whole = (report(path, scope=scope, model=H100) for scope in (IN_BLOCKS, WHOLE))
    assert_same(folded, whole, keys=("seconds", *FIGURES, "energy_joules"))
    for coarse, fine in zip(folded["gpus"], whole["gpus"], strict=True):
        # These logs change their workload every 15 s. Row by row, a window that holds light work
        # and full kernels reads starved for a moment; a fold cuts between the two.
        assert coarse["states"].get("starved", 0) <= fine["states"].pop("starved", 0) + 0.01
        assert {s: coarse["states"].get(s, 0) for s in fine["states"]} == pytest.approx(
            fine["states"], abs=0.06
        )


@pytest.mark.parametrize("name", ["script", "pages", "json", "long-csv", "grafana"])
def test_the_same_readings_give_the_same_report_in_every_format(tmp_path, name):
    logs = (write(tmp_path, "".join(WRITERS[own](90)), own) for own in (name, "dcgmi"))
    assert_same(*map(report, logs), keys=("seconds", *FIGURES, "energy_joules"))


def test_folding_keeps_the_bursts_that_only_power_shows(tmp_path, folding):
    header = "index, utilization.gpu, memory.used, power.draw, power.limit"
    rows = ["0, 0, 9000, 400, 700", "0, 0, 9000, 120, 700", "0, 0, 9000, 120, 700"] * 100
    result = report(write(tmp_path, [header, *rows]), scope=IN_BLOCKS)
    assert result["gpus"][0]["state"] == "busy"
    assert any("bursts" in warning for warning in result["files"][0]["warnings"])


@pytest.mark.parametrize("scope", [IN_BLOCKS, WHOLE])
def test_each_run_of_a_recording_keeps_its_class(tmp_path, scope):
    runs = [
        recorded(
            tmp_path / name, {0: (working(), own())}, start=start, **{"class": name}
        ).read_text()
        for name, start in (("training", START), ("inference", START + 90))
    ]
    (gpu,) = built(write(tmp_path, "".join(runs)), scope=scope).gpus
    seconds = {each.holder.workload_class: each.seconds.reserved for each in gpu.holdings}
    assert seconds == {"training": 90, "inference": 90}


def test_a_short_log_keeps_each_second(tmp_path):
    assert built(write(tmp_path, "".join(query_log(300)))).gpus[0].course.points == 300


@pytest.mark.slow
def test_memory_does_not_grow_with_the_log(tmp_path):
    def peak(rows):
        path = write(tmp_path, ["index, utilization.gpu, memory.used", *["0, 50, 9000"] * rows])
        tracemalloc.start()
        built(path, scope=IN_BLOCKS)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(400_000) < 1.2 * peak(150_000)
