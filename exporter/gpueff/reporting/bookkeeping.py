"""Books a log's ticks and blocks, and keeps each device's history."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

from gpueff.analysis.accounts import Account
from gpueff.analysis.findings import RECENT_SECONDS, findings_of
from gpueff.analysis.ledger import Ledger
from gpueff.analysis.peaks import Peak
from gpueff.analysis.thresholds import Thresholds
from gpueff.formats.rounds import Host
from gpueff.model import DeviceKey, Reading, Tick
from gpueff.reporting.coalesce import Step
from gpueff.reporting.history import DeviceHistory
from gpueff.reporting.holdings import book_as, in_class

if TYPE_CHECKING:
    from gpueff.formats.blocks import Block
    from gpueff.formats.folded_ticks import Folder


class Bookkeeper:
    def __init__(self, limits: Thresholds, peaks: Mapping[str, Peak] | None) -> None:
        self.histories: dict[DeviceKey, DeviceHistory] = {}
        self._ledger, self._peaks = Ledger(limits, peaks, linger_seconds=math.inf), peaks
        self._folder: Folder | None = None
        # The devices whose last block was folded. The folder knows where they stand.
        self._folded: set[DeviceKey] = set()

    def book(self, part: Step | Block, workload_class: str) -> None:
        if not isinstance(part, Step):
            self._book_block(part, workload_class)
            return
        self._book_tick(*part, workload_class)
        if self._folder and self._folded:
            self._folder.follow(part.tick)

    def _accounts(self, readings: Iterable[Reading]) -> list[Account]:
        return [self._ledger.accounts[each.device.key] for each in readings]

    def _book_tick(
        self, tick: Tick, host: Host, workload_class: str, node: list[Account] | None = None
    ) -> None:
        """`node` is for a tick that has only some of its devices."""
        ledger = self._ledger
        book_as(ledger, tick, workload_class)
        booked = self._accounts(tick.readings)
        for key, findings in findings_of(booked, node or booked, ledger.now, ledger.limits).items():
            if key not in self.histories:
                self.histories[key] = DeviceHistory(ledger.accounts[key])
            self.histories[key].observe(tick.seconds, findings, host)

    def _book_block(self, whole: Block, workload_class: str) -> None:
        # Only a long log is worth the time that numpy takes to load.
        from gpueff.formats.folded_ticks import judged_together
        from gpueff.reporting.by_column.booking import ROUNDS_BEFORE, book_block, plain_places

        for each in whole.part(slice(ROUNDS_BEFORE)).rounds():
            self.book(Step(each.tick(), each.host), workload_class)
        block, node = whole.part(slice(ROUNDS_BEFORE, None)), self._accounts(whole.bases)
        plain, began = plain_places(block), self._ledger.now
        others = set(range(len(node))).difference(plain)
        # Each group of devices goes through the same stretch of time.
        for group in judged_together(block) if others else ():
            if group[0] in others:
                self._fold(block.of_devices(group), node, workload_class)
                self._ledger.now = began
        self._folded = {node[place].device.key for place in others}
        if plain:
            classed = block.with_holders(in_class(workload_class))
            book_block(self._ledger, self.histories, classed, plain)
        self._ledger.now = began + float(block.seconds.sum())

    def _fold(self, block: Block, node: list[Account], workload_class: str) -> None:
        from gpueff.formats.folded_ticks import Folder

        folder = self._folder = self._folder or Folder(self._ledger.limits, self._peaks)
        accounts = self._accounts(block.bases)
        for account in accounts:
            if account.device.key not in self._folded:
                folder.take_over(account)
        # A tick's findings are those at its end, so one ends where an XID stops being recent.
        ends = [at + RECENT_SECONDS for each in accounts for at in each.health.xid_seen_at.values()]
        times = self._ledger.now + block.seconds.cumsum()
        for start, stop in pairwise(sorted({0, len(times), *times.searchsorted(ends).tolist()})):
            for tick, host in folder.ticks(block.part(slice(start, stop))):
                self._book_tick(tick, host, workload_class, node)
