"""The shipped recording rules, evaluated over a known past, against the counters themselves."""

import json
import re

import pytest
import yaml

from gpueff.fleet import recorded
from tests.fleet.history import A100, HOUR, START, History, always, card, pod, report_of
from tests.prometheus import backfill, running_prometheus
from tests.support import ROOT

BEGIN, END = -600, 2 * HOUR + 600
NEEDED = [
    f"{level}:gpueff_{metric}_seconds:increase1m"
    for level in ("cluster", "team", "workload")
    for metric in ("state", "reserved", "allocated", "active", "measured")
]


def _history():
    def day_job(time):
        return ("starved", pod("vision", "tune")) if 1200 <= time < HOUR else (None,)

    history, target = History(), {"job": "gpueff", "cluster": "a", "instance": "n1:19400"}
    cards = {
        card("0"): always("train", pod("research", "llm")),
        card("1"): day_job,
        card("2", A100): always("busy", pod("research", "eval"), pod("vision", "eval")),
        card("3"): always("lost"),
    }
    history.exporter(target, cards, BEGIN, END, step=30, prices={"default": 2, "a100 sxm4 80gb": 1})
    # Prometheus is away for a while, which the counters bridge and the rules cannot.
    other = target | {"cluster": "b", "instance": "n2:19400"}
    cards = {card("4"): always("train", pod("research", "llm"))}
    history.exporter(other, cards, BEGIN, END, step=30, scraped=lambda t: not 600 < t < 2400)
    return list(history.lines())


def _rules():
    """The rules that lead to the series that the report reads, in order."""
    groups = yaml.safe_load((ROOT / "dashboards/rules/ledger.yaml").read_text())["groups"]
    wanted, rules = " ".join(NEEDED), []
    for rule in reversed([rule for group in groups for rule in group["rules"]]):
        if rule["record"] in wanted:
            wanted += f" {rule['expr']}"
            rules.insert(0, rule)
    return rules


def _evaluate(prometheus, rule):
    # A backfill has no marks of staleness, so a minute that has ended would be seen five times.
    minute = r"\w+:\w+:increase1m(\{[^}]*\})?(?![\[{]| offset)"
    expression = re.sub(minute, r"last_over_time(\g<0>[30s])", rule["expr"])
    for series in prometheus.query_range(expression, START + BEGIN + 45, START + END, 60):
        labels = series.labels | rule.get("labels", {})
        text = ",".join(f"{k}={json.dumps(v)}" for k, v in labels.items() if k != "__name__")
        yield from (f"{rule['record']}{{{text}}} {value} {time}" for time, value in series.value)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Backfilling cannot feed one rule from another, so there is a round for each step."""
    directory, waiting = tmp_path_factory.mktemp("recorded"), _rules()
    backfill(directory, _history())
    while waiting:
        lines, later = [], []
        with running_prometheus(directory) as prometheus:
            for position, rule in enumerate(waiting):
                if any(earlier["record"] in rule["expr"] for earlier in waiting[:position]):
                    later.append(rule)
                else:
                    lines += _evaluate(prometheus, rule)
        backfill(directory, lines)
        waiting = later
    with running_prometheus(directory) as prometheus:
        yield prometheus.url


def figures(report):
    return {
        (name, part, key): value
        for name, row in (report["named"] | {"total": report["total"]}).items()
        for part in ("utilization", "measured_hours", "hours_by_state", "cost_by_group")
        for key, value in (row[part] or {}).items()
    }


@pytest.mark.parametrize(
    ("by", "selector", "source"),
    [
        ("team", 'cluster="a"', "recording_rules"),
        ("workload,model", 'cluster="a"', "recording_rules"),
        ("team", 'cluster="a",workload="eval"', "recording_rules"),
        ("pod", 'cluster="a"', "counters"),
        ("team", 'instance!="n1:19400"', "counters"),
        ("team", 'cluster="b"', "counters"),
    ],
)
def test_the_rules_are_used_only_where_they_give_the_same(
    url, capsys, monkeypatch, by, selector, source
):
    exact = report_of(capsys, url, 0, 2 * HOUR, by, selector)
    monkeypatch.setattr(recorded, "LEAST_HOURS", 0.0)
    quick = report_of(capsys, url, 0, 2 * HOUR, by, selector)
    assert (exact["source"], quick["source"]) == ("counters", source)
    assert figures(quick) == pytest.approx(figures(exact), abs=1e-4)
    assert quick["efficiency"] == pytest.approx(exact["efficiency"], abs=1e-4)
    assert quick["covered"] == exact["covered"]
