"""The report against a real Prometheus that holds a past with known answers."""

from datetime import datetime

import pytest

from gpueff.errors import InputError
from tests.fleet.history import A100, H100, HOUR, START, report_of

approx = pytest.approx


@pytest.fixture
def report(url, capsys):
    def ask(cluster, since=0, until=4 * HOUR, more="", **options):
        return report_of(
            capsys, url, since, until, selector=f'cluster="{cluster}"{more}', **options
        )

    return ask


def offsets(span):
    return [datetime.fromisoformat(span[edge]).timestamp() - START for edge in ("start", "end")]


def test_hours_cost_and_shares_by_team(report):
    found = report("steady")
    assert found["hours"] == {"vision": 3, "research": 8, "free": 1, "unknown": 4}
    assert list(found["hours"]) == ["vision", "research", "free", "unknown"]
    vision, research, total = found["named"]["vision"], found["named"]["research"], found["total"]
    assert vision["hours_by_state"] == {"idle_with_process": 2, "starved": 1}
    assert vision["cost_by_group"] == {
        "free": 0, "wasted": 4, "could_be_faster": 2, "efficient": 0, "not_known": 0
    }  # fmt: skip
    assert (research["cost"], total["cost"], total["gpu_hours"]) == (12, 28, 16)
    assert total["hours_by_group"] == {
        "free": 1, "wasted": 2, "could_be_faster": 1, "efficient": 4, "not_known": 8
    }  # fmt: skip
    # The A100 gives kernel time alone, and must not water down the SM figure.
    assert research["utilization"]["kernel"] == approx(0.9)
    assert research["utilization"]["sm_active"] == approx(0.9)
    assert research["utilization"]["dram_active"] is None
    assert research["measured_hours"]["sm_active"] == 4
    assert total["utilization"]["allocation"] == approx(11 / 16)
    assert total["utilization"]["sm_active"] == approx((4 * 0.9 + 0.27) / 8)
    assert found["efficiency"]["sm_active"] == approx((4 * 0.9 + 0.27) / 7, abs=1e-6)
    assert offsets(found["covered"]) == [0, 4 * HOUR]
    assert (found["gaps"], found["unreported_hours"]) == ([], 0)


def test_other_groupings(report):
    assert report("steady", by="team,workload")["hours"]["vision/notebook"] == 2
    by_model = report("steady", by="model")["hours"]
    assert (by_model[H100], by_model[A100]) == (7, 4)
    assert "No holder has the label user." in report("steady", by="user")["notes"]


def test_a_selector_of_holders_leaves_the_remainder_out(report):
    found = report("steady", more=', team=~"vis.*"')
    assert found["hours"] == {"vision": 3}
    assert found["total"]["utilization"]["sm_active"] == approx(0.09)


@pytest.mark.parametrize("cluster", ["restarts", "replaced", "outage", "renamed"])
@pytest.mark.parametrize(("since", "until"), [(0, 4 * HOUR), (600, 3 * HOUR + 1200)])
def test_no_second_is_lost_or_invented(report, cluster, since, until):
    found = report(cluster, since, until, by="namespace")
    assert found["hours"] == approx({"research": (until - since) / HOUR}, abs=1e-5)
    assert found["named"]["research"]["utilization"]["mfu_proxy"] == approx(0.6)
    assert found["unreported_hours"] == 0


def test_windows_that_meet_add_up(report):
    parts = [report("restarts", *edges)["total"]["cost"] for edges in ((0, 2000), (2000, 4 * HOUR))]
    assert sum(parts) == approx(8, abs=1e-3)


def test_days(report):
    assert report("days", 1200, 49 * HOUR + 1200)["hours"] == approx({"research": 49})


def test_short_lived_pods(report):
    assert report("pods")["hours"] == approx({"ci": 0.8, "free": 3.2})


def test_a_holder_that_comes_back(report):
    assert report("returns")["hours"] == approx({"research": 10 / 6, "free": 14 / 6}, abs=1e-5)


def test_a_relabelled_exporter_does_not_bring_its_past_along(report):
    # The minute between the last scrape under one name and the first under the other is lost.
    assert report("relabelled")["hours"] == approx({"research": 4 - 1 / 60}, abs=1e-5)


def test_an_outage_is_named(report):
    assert [offsets(gap) for gap in report("outage")["gaps"]] == [[HOUR, 3 * HOUR]]


def test_a_job_that_lived_within_an_outage_is_not_called_free(report):
    assert report("unseen")["hours"] == approx({"free": 3.5, "not_charged": 0.5})


def test_the_window_really_covered(report):
    found = report("late", -2 * HOUR, 30 * HOUR)
    assert offsets(found["asked"]) == [-2 * HOUR, 30 * HOUR]
    assert offsets(found["covered"]) == [5400, 3 * HOUR + 600]
    assert found["hours"] == approx({"research": 6000 / HOUR}, abs=1e-5)


def test_a_node_that_dies_is_unreported(report):
    found = report("dies")
    assert found["hours"] == {"research": 4, "vision": 1}
    assert found["unreported_hours"] == 3


def test_a_sliced_card_is_one_gpu(report):
    found = report("mig")
    assert found["hours"] == approx({"research": 16 / 7, "free": 12 / 7}, abs=1e-5)
    assert found["total"]["cost"] == approx(8)


def test_a_shared_card_is_one_gpu(report):
    found = report("shared")
    assert found["hours"] == {"a": 2, "b": 2}
    assert found["efficiency"]["sm_active"] == approx(0.9)
    assert found["named"]["a"]["utilization"]["sm_active"] == approx(0.45)
    assert report("shared", by="cluster")["named"]["shared"]["measured_hours"]["kernel"] == 4


def test_gpus_scraped_twice_are_refused(report):
    with pytest.raises(InputError, match="scraped twice"):
        report("twice")
    assert report("twice", more=',job="one"')["hours"] == {"research": 4}


def test_hours_without_a_price_are_named(report):
    total = report("repriced")["total"]
    assert (total["cost"], total["unpriced_hours"]) == approx((4, 2 - 1 / 60), abs=1e-4)
    assert report("pods")["total"]["cost"] is None


def test_currencies_are_never_added(report):
    found = report("money")
    assert (found["total"]["cost"], found["currency"]) == (None, None)
    assert any("EUR and USD" in note for note in found["notes"])
