"""Feeds a log to the ledger, and reads the report off it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from gpueff.analysis import states
from gpueff.analysis.findings import FINDING_ADVICE
from gpueff.analysis.losses import sum_losses
from gpueff.analysis.peaks import Peak
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import SIGNALS
from gpueff.config.prices import device_price
from gpueff.config.settings import Settings
from gpueff.errors import InputError
from gpueff.formats.rounds import LogFacts, Part, Round
from gpueff.formats.tables.headers import DCGMI
from gpueff.model import UNATTRIBUTED, Device
from gpueff.reporting.bookkeeping import Bookkeeper
from gpueff.reporting.coalesce import FULL_RESOLUTION_ROWS, Coalescer
from gpueff.reporting.command import CommandWatch, HolderKey, follows_a_command
from gpueff.reporting.history import DeviceHistory, Means
from gpueff.reporting.holdings import (
    command_holds,
    holdings_of,
    rebook_endless_start_ups,
)
from gpueff.reporting.missing import missing_signals
from gpueff.reporting.report import GpuReport, LastingFinding, LogReport
from gpueff.reporting.selection import Bound, Selection
from gpueff.reporting.totals import Totals
from gpueff.reporting.verdicts import (
    first_to_try,
    judge,
    sends_while_starved,
    with_start_up,
    without_causes,
)

_ENOUGH_SECONDS = 60.0
_OFTEN = 0.15


class ReportScope(NamedTuple):
    """What to report of a log, and by which limits."""

    since: Bound | None = None
    until: Bound | None = None
    # Indexes; empty for all.
    gpus: Collection[int] = ()
    limits: Thresholds = Thresholds()
    peaks: Mapping[str, Peak] | None = None
    full_resolution_rows: int = FULL_RESOLUTION_ROWS
    # For every holder, over the class that the log gives it.
    workload_class: str = ""
    # Of one GPU-hour.
    price: Callable[[Device], float | None] | None = None
    currency: str = ""


def scope_for(settings: Settings) -> ReportScope:
    """All of a log, by the limits, peaks and prices of these settings."""
    return ReportScope(
        limits=settings.thresholds,
        peaks=settings.peaks,
        price=lambda gpu: device_price(settings, gpu.model, gpu.mig_profile, gpu.share),
        currency=settings.currency,
    )


def build_report(facts: LogFacts, rounds: Iterable[Part], scope: ReportScope) -> LogReport:
    selection, fields, host = Selection(scope.since, scope.until), set[str](), Means()
    command = CommandWatch(scope.limits)

    def watched() -> Iterator[Part]:
        seen = None
        for each in selection.select(command.watch(rounds, facts), facts):
            if each.fields is not seen:
                fields.update(seen := each.fields)
            if not isinstance(each, Round):
                host.add_columns(each.seconds, each.host)
            elif each.host:
                host.add(each.seconds, each.host.items())
            yield each

    histories = _book(watched(), facts, scope)
    chosen = [t for t in histories if not scope.gpus or t.account.device.index in scope.gpus]
    absent = set(scope.gpus) - {history.account.device.index for history in histories}
    if absent:
        raise InputError(f"{facts.name}: --gpu: the log has no GPU {min(absent)}")
    if not chosen:
        raise InputError(f"{facts.name}: it holds no reading of a GPU")
    accounts = [history.account for history in histories]
    own = command_holds(accounts, command) if follows_a_command(facts) else set()
    gpus = [(_gpu(history, histories, own, facts, scope), history) for history in chosen]
    gpus.sort(key=lambda pair: pair[0].order)
    # What is wrong with the readings of a neighbour's GPU is not the command's concern.
    shown = [pair for pair in gpus if pair[0].of_command] or gpus
    return LogReport(
        facts,
        selection.start,
        selection.end,
        selection.seconds,
        selection.gap_seconds,
        [gpu for gpu, _ in gpus],
        host.result(),
        list(_warnings(facts, selection.seconds, shown)),
        list(missing_signals(facts.format, shown, fields)),
        scope.currency,
    )


def _book(parts: Iterable[Part], facts: LogFacts, scope: ReportScope) -> list[DeviceHistory]:
    coalescer = Coalescer(scope.limits, scope.peaks, scope.full_resolution_rows)
    books = Bookkeeper(scope.limits, scope.peaks)
    # Each run of a recording has its class, and the coalescer reads ahead.
    classes = groupby(parts, lambda _: scope.workload_class or facts.run.get("class", ""))
    for workload_class, own in classes:
        for each in coalescer.ticks_and_blocks(own):
            books.book(each, workload_class)
            # Or a block would be held while the next is read.
            del each
    histories = list(books.histories.values())
    for history in histories:
        history.timeline.observe(history.seconds, history.account.seconds, last=True)
        if not follows_a_command(facts):
            rebook_endless_start_ups(history.account)
    return histories


def _gpu(
    history: DeviceHistory,
    everything: Sequence[DeviceHistory],
    commands: Collection[HolderKey],
    facts: LogFacts,
    scope: ReportScope,
) -> GpuReport:
    account, device = history.account, history.account.device
    parts = [history]
    if device.mig is None:
        parts = [each for each in everything if each.account.device.uuid == device.uuid]
    totals = sum((Totals.of(part.account.seconds) for part in parts), Totals())
    shares = totals.states() or {states.UNKNOWN: 1.0}
    summed = facts.format == DCGMI and any(_sums(device, t.account.device) for t in everything)
    whole_card = summed or len(parts) > 1
    holdings = () if summed else tuple(holdings_of(history, commands))
    verdicts = judge(
        history,
        without_causes(shares) if summed else shares,
        scope.limits,
        whole_card=whole_card,
        of_command=any(holding.of_command for holding in holdings),
    )
    timeline = None if device.partitioned or len(parts) > 1 else history.timeline
    whole_command = facts.wall_seconds and not (scope.since or scope.until)
    at_work = timeline.at_work() if timeline and whole_command else None
    if timeline and at_work:
        verdicts = with_start_up(verdicts, timeline, at_work)
    blank = sum(part.blank_seconds * part.account.share for part in parts)
    undecided = any(part.undecided_seconds for part in parts)
    known = totals.capacity - blank > 1e-7 and history.down_seconds < history.seconds
    allocated = min(1.0, totals.allocated / (totals.capacity - blank)) if known else None
    scheduled = any(h.claim.scheduled for part in parts for h in part.account.holders.values())
    holders = [
        (holder, booked.seconds.reserved / (account.share or 1.0))
        for holder, booked in account.holders.items()
        if holder.workload_kind != UNATTRIBUTED.workload_kind
    ]
    peaks = [account.peak_memory_bytes, *(holding.peak_memory_bytes for holding in holdings)]
    return GpuReport(
        device,
        facts.nodes.get(device.uuid, "") if len(set(facts.nodes.values())) > 1 else "",
        history.seconds,
        {"allocation": None if undecided else allocated} | {s: totals.mean(s) for s in SIGNALS},
        min(1.0, totals.reserved / totals.capacity) if scheduled and totals.capacity else None,
        allocated if undecided else None,
        verdicts,
        first_to_try(verdicts),
        list(_findings(history, scope.limits)),
        sorted(holders, key=lambda pair: -pair[1]),
        account.health.energy_joules,
        timeline,
        at_work,
        sum_losses(part.account.seconds.losses() for part in parts),
        max((peak for peak in peaks if peak is not None), default=None),
        history.memory_total_bytes,
        scope.price(device) if scope.price else None,
        holdings,
        sends_while_starved(history, scope.limits),
    )


def _sums(card: Device, other: Device) -> bool:
    """dcgmi logs the sum of a card's instances as the card's own row."""
    return card.mig is None and other.mig is not None and card.index == other.index


def _findings(history: DeviceHistory, limits: Thresholds) -> Iterator[LastingFinding]:
    # A link that wakes up reads slow for a moment; only an error counts however briefly it shows.
    lasting = min(limits.window_seconds, history.seconds) / 2
    for name, (finding, seconds) in history.findings.items():
        if seconds >= lasting or name == "hardware_error":
            yield LastingFinding(name, finding.evidence, FINDING_ADVICE[name], seconds)


def _warnings(
    facts: LogFacts, seconds: float, gpus: Sequence[tuple[GpuReport, DeviceHistory]]
) -> Iterator[str]:
    if round(seconds) < _ENOUGH_SECONDS:
        yield "There is under a minute of data: too little to judge by. Aim for ten minutes."
    missed = [
        gpu.name for gpu, history in gpus if history.missed_seconds > _OFTEN * history.seconds
    ]
    if missed:
        yield (
            f"{', '.join(missed)}: utilization.gpu often reads 0 while SM activity or power shows "
            "work. It samples a moment and misses short bursts, so kernel time and states are "
            "rough here, and the job may be starved. gpueff record measures all of the time."
        )
    if any(gpu.device.replayed for gpu, _ in gpus):
        yield "This was recorded from the demo or a replay, not from live GPUs."
    if facts.exit_code:
        yield f"The recorded command failed, with exit code {facts.exit_code}."
    if facts.impossible_values:
        yield (
            f"Values that cannot be, such as a share above 100%: {facts.impossible_values}. "
            "They count as not measured."
        )
    yield from facts.notes
