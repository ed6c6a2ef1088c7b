"""A fleet for the benchmark: its exporters' pages, and a week of what the rules would record."""

from __future__ import annotations

import random
from collections.abc import Iterator

from dashboards.generator import series
from gpueff.analysis.states import STATES, Group
from gpueff.analysis.utilization import SIGNALS
from tests.dashboards.simulation import MODEL, Exporter, Gpu, pod

GPUS_PER_NODE = 8
TEAMS = 12
_JOB_MINUTES = 240
_TRACES = ("train_big", "train_mid", "train_unfused", "train_starved", "held_idle", "hung_poll")
_NOISY = ("_ratio{", "_per_second{", "gpueff_power_watts{")
_STEADY = ("gpueff_gpu_share_ratio{",)


def node_name(number: int) -> str:
    return f"gpu-node-{number:04}"


class NodePage:
    """The real exporter's page for a job on 8 GPUs, with its counters carried on in time."""

    def __init__(self, number: int, started: float) -> None:
        exporter, self._started = Exporter(f"{number:08x}-5f1c-4a7e-9d30-6b2e8c41a7"), started
        trace, job = _TRACES[number % len(_TRACES)], f"training-job-{number}"
        gpus = [
            Gpu(trace, pod(job, n, team=f"team-{number % TEAMS}")) for n in range(GPUS_PER_NODE)
        ]
        pages = []
        for time in (60, 120, 180):
            exporter.book(gpus, time, 60)
            lines = (line for family in exporter.page().lines.values() for line in family)
            pages.append({name: float(value) for name, value in (t.rsplit(" ", 1) for t in lines)})
        self._series = [
            (name, value, (value - pages[-2][name]) / 60, _is_noisy(name))
            for name, value in pages[-1].items()
        ]

    def samples(self, time: float) -> Iterator[tuple[str, str]]:
        # A scrape sees the last tick, which is up to a second old.
        age = time - self._started - random.random()
        for name, value, growth, noisy in self._series:
            now = value * random.uniform(0.98, 1.0) if noisy else value + growth * age
            yield name, f"{now:.12g}"


def _is_noisy(name: str) -> bool:
    return any(part in name for part in _NOISY) and not name.startswith(_STEADY)


def history(nodes: int, end: int, minutes: int) -> Iterator[str]:
    """The recorded series that the Fleet dashboard reads. The values are random."""
    times = range(end - 60 * minutes, end, 60)

    def one(
        name: str, labels: str, mean: float, at: range = times, often: float = 1
    ) -> Iterator[str]:
        head = f'{name}{{job="gpueff",model="{MODEL}"{labels}}}'
        for time in at:
            if often == 1 or random.random() < often:
                yield f"{head} {mean * (0.5 + random.random()):.9g} {time}"

    def ledger(level: series.Level, labels: str, seconds: float, held: str) -> Iterator[str]:
        for name, state in STATES.items():
            if state.group is not Group.FREE or level is series.CLUSTER:
                of_state = f'{labels},state="{name}",group="{state.group.value}"'
                yield from one(level.state, of_state, seconds / len(STATES))
                yield from one(level.cost, f'{of_state},currency="USD"', seconds / 16800)
        yield from one(level.reserved, labels, seconds)
        for signal in SIGNALS if level is series.CLUSTER else ("sm_active", "mfu_proxy"):
            yield from one(level.active, f'{labels},signal="{signal}"', seconds / 2)
            yield from one(level.measured, f'{labels},signal="{signal}"{held}', seconds)

    of_node = 60 * GPUS_PER_NODE
    yield from ledger(series.CLUSTER, "", nodes * of_node, ',reserved="true"')
    yield from one(series.CLUSTER.capacity, "", nodes * of_node)
    yield from one(series.CLUSTER.allocated, "", nodes * of_node * 0.9)
    for team in range(TEAMS):
        yield from ledger(series.TEAM, f',team="team-{team}"', nodes * of_node / TEAMS, "")
    for number in range(nodes):
        node = f',node="{node_name(number)}"'
        yield from one(series.NODE.capacity, node, of_node)
        for name, state in STATES.items():
            if state.group is Group.WASTED:
                wasted = f'{node},state="{name}",group="wasted"'
                yield from one(series.NODE.state, wasted, 60, often=0.5)
        for first in range(0, minutes, _JOB_MINUTES):
            job = f',workload="job-{number}-{first}",workload_class="training",signal="mfu_proxy"'
            span = times[first : first + _JOB_MINUTES]
            yield from one(series.WORKLOAD.active, job, of_node / 3, span)
            yield from one(series.WORKLOAD.measured, job, of_node, span)
