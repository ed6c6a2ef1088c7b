"""Queries over the recorded ledger, and over what the exporters say themselves."""

from __future__ import annotations

from dataclasses import dataclass, replace

from dashboards.generator.promql import by, call, chain, either, group, relabel, select
from dashboards.generator.series import Level

SCOPE = 'job=~"$job", cluster=~"$cluster"'
SCRAPED = 'job=~"$job", instance=~"$instance", cluster=~"$cluster"'


@dataclass(frozen=True)
class Totals:
    """Sums of one level of the ledger: over the dashboard's range, or over each step of a chart."""

    level: Level
    matchers: str = SCOPE
    labels: tuple[str, ...] = ()
    window: str = "[$__range]"

    def per(self, *labels: str) -> Totals:
        return replace(self, labels=(*self.labels, *labels))

    def where(self, matcher: str) -> Totals:
        return replace(self, matchers=f"{self.matchers}, {matcher}")

    @property
    def stepwise(self) -> Totals:
        return replace(self, window="[$__interval]")

    @property
    def earlier(self) -> Totals:
        return replace(self, window=f"{self.window} offset $earlier")

    def of(self, name: str, *matchers: str) -> str:
        summed = f"sum_over_time({select(name, self.matchers, *matchers)}{self.window})"
        return by("sum", self.labels, summed) if self.labels else call("sum", summed)

    def in_group(self, name: str, state_group: str) -> str:
        """Zero where there is data and none of this group; missing where there is no data."""
        whole = self.level.reserved if name == self.level.state else name
        own = self.of(name, f'group="{state_group}"')
        return group(either(own, f"0 * {self.of(whole)}"))

    def hours(self, state_group: str) -> str:
        return f"{self.in_group(self.level.state, state_group)} / 3600"

    def money(self, state_group: str) -> str:
        return self.where('currency="$currency"').in_group(self.level.cost, state_group)

    def held_hours(self) -> str:
        return f"{self.of(self.level.reserved)} / 3600"

    def gpus(self, *matchers: str) -> str:
        """The mean number of GPUs in each step."""
        return f"{self.stepwise.of(self.level.state, *matchers)} / ($__interval_ms / 1000)"

    def active(self, signal: str) -> str:
        return self.of(self.level.active, f'signal="{signal}"')

    def efficiency(self, signal: str) -> str:
        """A share of what somebody holds. Holders' series have no `reserved` label."""
        held = self.of(self.level.measured, f'signal="{signal}"', 'reserved!="false"')
        return chain(self.active(signal), f"/ {held}")

    def utilization(self, signal: str) -> str:
        """A share of what is paid for. Unreported GPUs count, or a dead node could raise it."""
        measured = self.of(self.level.measured, f'signal="{signal}"')
        unreported = either(self.of(self.level.state, 'state="unreported"'), "vector(0)")
        return chain(self.active(signal), f"/ {group(chain(measured, f'+ {group(unreported)}'))}")

    def of_capacity(self, total: str) -> str:
        return chain(total, f"/ {self.of(self.level.capacity)}")


def named_device(expression: str, *, with_node: bool = False) -> str:
    """Adds the label `device`: "GPU 0", "GPU 0 MIG 1", or with its node before it."""
    joined = call("label_join", expression, '"device"', '";"', '"node"', '"gpu"', '"mig"')
    start = "$1 GPU $2" if with_node else "GPU $2"
    card = relabel(joined, "device", start, "device", "(.*);(.*);")
    return relabel(card, "device", f"{start} MIG $3", "device", "(.*);(.*);(.+)")
