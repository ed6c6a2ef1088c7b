"""A real Prometheus holds a simulated fleet: how long do the rules and the Fleet dashboard take?

    python -m benchmarks.fleet [--gpus 1024] [--days 7]

It takes about five minutes, and fails if a rule group needs a fifth of its interval or a panel 2 s.
"""

from __future__ import annotations

import argparse
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

from benchmarks.simulated_fleet import GPUS_PER_NODE, NodePage, history, node_name
from tests.dashboards.grafana import View, panels
from tests.dashboards.promtool import RULE_FILES
from tests.dashboards.stack import answering
from tests.prometheus import backfill, running_prometheus

_SCRAPE_SECONDS = 30
_WATCH_SECONDS = 190
_RULE_BUDGET, _PANEL_BUDGET_SECONDS = 0.2, 2.0


def _past_scrapes(pages: Sequence[NodePage], address: str, minutes: int) -> Iterator[str]:
    """So that the rules have full windows from their first run."""
    end = int(time.time())
    for number, page in enumerate(pages):
        target = f'job="gpueff",instance="{address}",node="{node_name(number)}"}}'
        for moment in range(end - 60 * minutes, end, _SCRAPE_SECONDS):
            for name, value in page.samples(moment):
                head = f"{name[:-1]}," if name.endswith("}") else f"{name}{{"
                yield f"{head}{target} {value} {moment}"


def _stored_bytes_per_sample(directory: Path, lines: Iterator[str]) -> float:
    listed = list(lines)
    backfill(directory, listed)
    return sum(path.stat().st_size for path in directory.glob("data/*/chunks/*")) / len(listed)


def _watch_rules(prometheus: Any) -> dict[str, tuple[float, float]]:
    """Each group's slowest evaluation, and its interval."""
    slowest: dict[str, tuple[float, float]] = {}
    deadline = time.monotonic() + _WATCH_SECONDS
    while time.monotonic() < deadline:
        time.sleep(7)
        for group in prometheus.api("rules")["groups"]:
            if errors := [rule["lastError"] for rule in group["rules"] if rule["health"] == "err"]:
                sys.exit(f"{group['name']} fails: {errors[0]}")
            seconds = group["evaluationTime"]
            if group["interval"] > _WATCH_SECONDS:
                # Its turn will hardly come, so its queries are run here.
                queries = [rule["query"] for rule in group["rules"]]
                seconds = sum(timeit(partial(prometheus.query, q), number=1) for q in queries)
            known = slowest.get(group["name"], (0.0, 0.0))
            slowest[group["name"]] = max(known, (seconds, group["interval"]))
    return slowest


def _time_panels(prometheus: Any, days: int) -> dict[str, float]:
    """The median of three loads, with a panel's queries one after another."""
    view = View(prometheus, "fleet", days * 86400)
    seconds = {}
    for panel in panels(view.dashboard):
        if not view.run(panel["targets"][0]):
            sys.exit(f"{panel['title']} found no data")
        seconds[panel["title"]] = statistics.median(
            sum(timeit(partial(view.run, target), number=1) for target in panel["targets"])
            for _ in range(3)
        )
    return seconds


def _print_sizes(prometheus: Any, gpus: int, pages: Sequence[NodePage], directory: Path) -> None:
    scraped = prometheus.value("sum(scrape_samples_scraped)") / gpus
    recorded = prometheus.value('count({__name__=~".+:gpueff_.+"})') / gpus
    page = sum(len(name) + len(value) + 2 for name, value in pages[0].samples(time.time()))
    status = Path(f"/proc/{prometheus.process.pid}/status").read_text()
    resident = int(status.split("VmHWM:")[1].split()[0]) / 1024
    raw = _stored_bytes_per_sample(directory / "raw", _past_scrapes(pages[:6], "node:19400", 120))
    kept = _stored_bytes_per_sample(directory / "recorded", history(1, int(time.time()), 240))
    daily = scraped * raw * 86400 / _SCRAPE_SECONDS + recorded * kept * 1440
    print(f"Series per GPU: {scraped:.0f} scraped, {recorded:.0f} recorded")
    print(f"Page: {page / GPUS_PER_NODE / 1000:.1f} kB per GPU, not compressed")
    print(f"Chunks: {raw:.1f} bytes a scraped sample, {kept:.1f} a recorded one")
    print(f"Disk: {daily / 1e6:.2f} MB per GPU and day, without the index")
    print(f"Prometheus's peak memory: {resident:.0f} MiB, {resident / gpus:.2f} MiB per GPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=1024)
    parser.add_argument("--days", type=int, default=7)
    options = parser.parse_args()
    random.seed(0)
    nodes = options.gpus // GPUS_PER_NODE
    gpus, started = nodes * GPUS_PER_NODE, time.time() - 86400
    pages = [NodePage(number, started) for number in range(nodes)]

    def page(path: str, _body: bytes) -> str:
        return "".join(f"{n} {v}\n" for n, v in pages[int(path[1:])].samples(time.time()))

    with tempfile.TemporaryDirectory() as folder, answering(page) as port:
        directory, address = Path(folder), f"127.0.0.1:{port}"
        week = history(nodes, int(time.time()), options.days * 1440)
        backfill(directory, itertools.chain(week, _past_scrapes(pages, address, 5)))
        targets = [
            {"targets": [address], "labels": {"node": node_name(n), "__metrics_path__": f"/{n}"}}
            for n in range(nodes)
        ]
        job = {"job_name": "gpueff", "honor_labels": True, "static_configs": targets}
        with running_prometheus(directory, [job], RULE_FILES, f"{_SCRAPE_SECONDS}s") as prometheus:
            groups = _watch_rules(prometheus)
            booked = prometheus.value("sum(cluster:gpueff_capacity_seconds:increase1m) / 60")
            print(f"{gpus} GPUs; the rules booked {booked:.0f} in the last minute")
            loads = _time_panels(prometheus, options.days)
            _print_sizes(prometheus, gpus, pages, directory)

    for name, (seconds, interval) in groups.items():
        print(f"{name:20} {seconds:6.2f} s, {seconds / interval:5.1%} of its interval")
    for title in sorted(loads, key=loads.__getitem__, reverse=True)[:5]:
        print(f"{title:36} {loads[title]:5.2f} s over {options.days} days")
    slow_rules = any(seconds >= _RULE_BUDGET * interval for seconds, interval in groups.values())
    if slow_rules or max(loads.values()) >= _PANEL_BUDGET_SECONDS:
        sys.exit("Over budget.")


if __name__ == "__main__":
    main()
