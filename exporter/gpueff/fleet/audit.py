"""The audit: dcgm-exporter's history through the ledger, with one ledger for each card."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

import numpy as np

from gpueff.analysis.accounts import Account, Seconds
from gpueff.analysis.ledger import Ledger
from gpueff.config.settings import Settings
from gpueff.fleet.cards import PricedCard, Pricing
from gpueff.fleet.coverage import Coverage
from gpueff.fleet.dcgm_history import OWN_LABELS, DcgmHistory
from gpueff.fleet.dcgm_naming import SeriesNames
from gpueff.fleet.dcgm_repairs import repaired
from gpueff.fleet.matchers import parsed
from gpueff.fleet.scope import ADDED_LABELS, Scope, all_hold
from gpueff.fleet.totals import FleetTotals, with_card
from gpueff.fleet.window import HOUR, Period, slices
from gpueff.formats.blocks import Block, changes, spans
from gpueff.formats.dcgm_series import SeriesReader
from gpueff.formats.folded_ticks import Folder
from gpueff.metrics.catalog import (
    CAPACITY,
    DEVICE_LEDGER,
    WORKLOAD_LEDGER,
    WORKLOAD_UNRECOVERABLE,
    LedgerNames,
)
from gpueff.model import Holder, Tick

_Growth = dict[tuple[str, ...], float]


class Auditor:
    """Takes periods in order, so that a pause that began in one goes on in the next."""

    def __init__(
        self,
        history: DcgmHistory,
        scope: Scope,
        settings: Settings,
        uuids: Collection[str] | None = None,
    ) -> None:
        self._history, self._scope, self._settings = history, scope, settings
        self._uuids = uuids
        self.matchers = server_matchers(history, scope)
        self._reader, self._folder = SeriesReader(), Folder(settings.thresholds, settings.peaks)
        self._names, self._pricing = SeriesNames(history, scope, settings), Pricing(settings)
        self._ledgers: dict[str, Ledger] = {}
        self._booked: dict[tuple[str, int | None], _Growth] = {}
        # Of the last window: the GPU-seconds, by the seconds between their samples.
        self.steps: dict[int, float] = defaultdict(float)

    def lead_up_to(self, start: float, done: Callable[[float], None]) -> None:
        """Reads as far back as a pause that is under way can matter."""
        limits = self._settings.thresholds
        seconds = math.ceil(max(limits.idle_after_seconds, limits.server_idle_after_seconds))
        self.read(Period(max(0, start - seconds), start), FleetTotals(self._scope), done)

    def read(
        self,
        window: Period,
        totals: FleetTotals,
        done: Callable[[float], None],
        slice_seconds: int = 0,
    ) -> Coverage:
        """`done` is told of each further share of the window that is read.

        `slice_seconds` is how finely the totals are told when things happened.
        """
        coverage, hours = Coverage(), set[int]()
        self.steps.clear()
        for day, scraped, share in self._history.batches(self.matchers, window, self._uuids):
            series = repaired(scraped, self._history.leading)
            self._names.learn(series)
            for whole in self._reader.by_card(series):
                for block in _sliced(whole, slice_seconds):
                    if self._book(block, totals, day):
                        hours.update(_cover(coverage, block, window))
            done(share)
        pieces = (Period(end - ends.step, end) for ends in slices(window) for end in ends)
        coverage.empty = [each for each in pieces if math.ceil(each.end / HOUR) not in hours]
        return coverage

    def _book(self, raw: Block, totals: FleetTotals, day: str) -> bool:
        """False for a card that the report leaves out."""
        uuid = raw.bases[0].device.uuid
        ledger = self._ledgers.get(uuid)
        if ledger is None:
            ledger = Ledger(self._settings.thresholds, self._settings.peaks, math.inf)
            self._ledgers[uuid] = ledger
        names = {
            claim.holder: self._names.holder(uuid, claim.holder)
            for claims in raw.claims.values()
            for claim in claims
        }
        block = raw.with_holders(names.__getitem__)
        starts = block.gaps > 0
        starts[0] = True
        for start, end in spans(starts):
            if gap := float(block.gaps[start]):
                self._folder.follow(Tick(0.0, gap, block.bases, block.claims))
                for account in ledger.accounts.values():
                    for phases in (account.phases, *(held.phases for held in account.current)):
                        phases.skip(gap)
            for tick, _ in self._folder.ticks(block.part(slice(start, end))):
                ledger.book(tick)
        own = {name: self._names.holder_labels(uuid, holder) for holder, name in names.items()}
        counted = False
        for place, base in enumerate(block.bases):
            account = ledger.accounts[base.device.key]
            counted |= self._charge(account, block, place, own, totals, day)
        if counted:
            self.steps[round(float(np.median(block.seconds)))] += float(block.seconds.sum())
        return counted

    def _charge(
        self,
        account: Account,
        block: Block,
        place: int,
        holders_labels: dict[Holder, dict[str, str]],
        totals: FleetTotals,
        day: str,
    ) -> bool:
        """Moves what the block added to a device's account into the totals."""
        device = account.device
        share = 1.0 if device.mig is None else account.share
        card = self._pricing.of(
            PricedCard(device.model, mig_profile=device.mig_profile, share=share)
        )
        of_card = self._names.card_labels(device.uuid)
        where = {
            "day": day,
            "uuid": device.uuid,
            "gpu": str(device.index),
            "mig": "" if device.mig is None else str(device.mig),
            "node": of_card.get("node") or self._reader.facts.nodes.get(device.uuid, ""),
        }
        labels = with_card(of_card | where, card)
        counted = all_hold(parsed(self._scope.matchers), labels)
        now = {(CAPACITY,): account.seconds.capacity, **_counters(account.seconds, DEVICE_LEDGER)}
        before, self._booked[device.key] = self._booked.get(device.key, {}), now
        if counted:
            totals.add_all(labels, card, {k: s - before.get(k, 0.0) for k, s in now.items()})
        piece = Period(float(block.times[0] - block.seconds[0]), float(block.times[-1]))
        for holder, held in list(account.holders.items()):
            own = of_card | holders_labels.get(holder, {}) | where | holder._asdict()
            growth = _counters(held.seconds, WORKLOAD_LEDGER)
            if counted and growth and all_hold(parsed(self._scope.holder_matchers), own):
                totals.add_all(own, card, growth)
                for key, seconds in growth.items():
                    totals.trace(key, own, card, [(piece, seconds)])
                totals.note_peaks(
                    own,
                    card,
                    memory_bytes=held.peak_memory_bytes,
                    kernel=_busiest_hour(block, place),
                    memory_size=account.reading.memory_total_bytes,
                )
            held.seconds, held.peak_memory_bytes = Seconds(), None
            if not any(held is other for other in account.current):
                del account.holders[holder]
        account.history.clear()
        return counted


def server_matchers(history: DcgmHistory, scope: Scope) -> list[str]:
    """Those that mean the same on dcgm-exporter's series."""
    usable = history.labels - {*OWN_LABELS, *ADDED_LABELS}
    return [str(matcher) for matcher in parsed(scope.matchers) if matcher.label in usable]


def _sliced(block: Block, seconds: int) -> Iterable[Block]:
    if not seconds:
        return [block]
    return (block.part(slice(*part)) for part in spans(changes(np.ceil(block.times / seconds))))


def _counters(seconds: Seconds, names: LedgerNames) -> _Growth:
    """As the exporter would show them, without the zeros."""
    found: _Growth = {(names.reserved,): seconds.reserved, (names.allocated,): seconds.allocated}
    for signal, active in seconds.active.items():
        found[names.active[signal],] = active
        found[names.measured, signal, "true"] = seconds.measured_reserved[signal]
        found[names.measured, signal, "false"] = seconds.measured_free[signal]
    parts = {names.state: seconds.states}
    if names is WORKLOAD_LEDGER:
        parts |= {names.lost: seconds.lost, WORKLOAD_UNRECOVERABLE: seconds.unrecoverable}
    for counter, amounts in parts.items():
        found.update(((counter, name), amount) for name, amount in amounts.items())
    return {key: amount for key, amount in found.items() if amount > 0}


def _busiest_hour(block: Block, place: int) -> float | None:
    for name in ("engine_active", "utilization"):
        if name in block.fields:
            kernel = block.values[:, place, block.fields.index(name)]
            if not np.isnan(kernel).all():
                hours = np.ceil(block.times / HOUR).astype(np.intp)
                sums = np.bincount(hours - hours[0], np.nan_to_num(kernel) * block.seconds)
                return float(sums.max()) / HOUR
    return None


def _cover(coverage: Coverage, block: Block, window: Period) -> Iterable[int]:
    """Notes the block's time, and gives the hours in which it has a sample."""
    uuid, first = block.bases[0].device.uuid, float(block.times[0] - block.seconds[0])
    # Scrapes are a little uneven.
    on_time = first - window.start < block.seconds[0] / 2
    coverage.first_seen.setdefault(uuid, window.start if on_time else first)
    coverage.counted[uuid] += float(block.seconds.sum())
    coverage.last_sample = max(coverage.last_sample, float(block.times[-1]))
    return map(int, np.unique(np.ceil(block.times / HOUR)).tolist())
