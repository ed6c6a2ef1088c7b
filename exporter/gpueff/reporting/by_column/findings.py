"""How long each finding held in a block, and its evidence when it last did."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from gpueff.analysis.accounts import Account, Finding
from gpueff.analysis.findings import FINDING_ADVICE, IDLE_STATES, out_of_step, own_findings
from gpueff.analysis.hardware import HARMFUL_MASK
from gpueff.analysis.health import CUMULATIVE, count_errors
from gpueff.analysis.thresholds import Thresholds
from gpueff.analysis.utilization import Activity
from gpueff.analysis.window import Window
from gpueff.formats.blocks import Block, Flags, Floats, changes, with_nones
from gpueff.formats.rounds import with_numbers
from gpueff.model import Health
from gpueff.reporting.by_column.arrays import carried, previous, row_of
from gpueff.reporting.by_column.judging import ALL_STATES, place_of
from gpueff.reporting.by_column.many import for_each_row
from gpueff.reporting.by_column.windows import WindowColumns

_NAMES = tuple(FINDING_ADVICE)
_RETRAINED = "nvlink_recovery_errors"
# What a card's findings ask of the node's other cards.
COMPARED = ("pcie_width", "nvlinks_up")


class Lasted(NamedTuple):
    first_row: int
    finding: Finding
    seconds: float


class Peer(NamedTuple):
    account: Account
    # Whether it is compared: the job has had it for a window, and its state is known.
    counts: Flags
    state: Floats
    # Of its window.
    kernel: Floats
    sm_active: Floats


def of_card(
    account: Account,
    block: Block,
    stuck: Flags,
    now: Floats,
    others: Sequence[tuple[Account, Floats]],
    limits: Thresholds,
) -> Iterator[Lasted]:
    """Moves the account's health on to the block's end. `others` come with their COMPARED."""
    reasons, load = block.column("clock_reasons"), np.nan_to_num(block.column("utilization"))
    harmed = np.nan_to_num(reasons).astype(np.int64) & HARMFUL_MASK > 0
    slow = np.full(len(now), block.bases[0].slow)
    troubles = np.stack([np.where(np.isnan(reasons), np.nan, harmed), stuck, slow])
    windows = WindowColumns(account.trouble, block.seconds, troubles, np.zeros(len(now), bool))
    windows.move_on()
    link_load = np.minimum(load, previous(load, account.reading.utilization or 0.0))
    account.link_load = float(link_load[-1])
    fields = tuple(name for name in block.fields if name in Health._fields)
    columns = [
        *map(block.column, fields),
        *(now, _retrained_at(account, block, now), link_load, windows.seconds, *windows.means()),
        *(column for _, compared in others for column in compared),
    ]
    posed, cards = copy(account), [copy(other) for other, _ in others]
    posed.health = copy(account.health)

    def findings(numbers: Sequence[Any]) -> list[Finding]:
        left = iter(numbers)
        posed.reading = with_numbers(block.bases[0], dict(zip(fields, left, strict=False)))
        moment, retrained, posed.link_load, seconds = (next(left) for _ in range(4))
        posed.health.grew_at, posed.trouble = {_RETRAINED: retrained}, Window(np.inf)
        posed.trouble.add(seconds, [next(left) for _ in troubles])
        for card in cards:
            card.reading = with_numbers(card.reading, dict(zip(COMPARED, left, strict=False)))
        return own_findings(posed, [posed, *cards], moment, limits)

    def rule(numbers: Sequence[Any]) -> Sequence[Any]:
        names = [finding.name for finding in findings(numbers)]
        return [name in names or None for name in _NAMES]

    def at(row: int) -> list[Finding]:
        # Counts are whole numbers in a sentence.
        return findings([int(n) if n and n % 1 == 0 else n for n in row_of(columns, row)])

    for name, rows in zip(_NAMES, for_each_row(rule, columns, len(_NAMES)) > 0, strict=True):
        yield from _lasted(name, rows, block.seconds, at)


def _retrained_at(account: Account, block: Block, now: Floats) -> Floats:
    """Counts the errors too."""
    fields, counts = [name for name in CUMULATIVE if name in block.fields], account.health
    before = counts.grew_at.get(_RETRAINED, -np.inf)
    raw = block.values[:, 0, [block.fields.index(name) for name in fields]]
    changed, times = changes(np.nan_to_num(raw, nan=-1)), np.empty(len(now))
    for row, numbers in zip(np.flatnonzero(changed), with_nones(raw[changed], fields), strict=True):
        count_errors(counts, Health(**dict(zip(fields, numbers, strict=True))), float(now[row]))
        times[row] = counts.grew_at.get(_RETRAINED, -np.inf)
    return carried(times, changed, before)


def among_peers(
    peers: Sequence[Peer], seconds: Floats, limits: Thresholds
) -> Iterator[tuple[Account, Lasted]]:
    counts, state, kernel, sms = (np.stack(own) for own in list(zip(*peers, strict=True))[1:])
    idle = counts & np.isin(state, [*map(place_of, IDLE_STATES)])
    works = counts & ~idle
    has_sms = ~np.isnan(sms)
    lead = np.where(has_sms, _lead(sms, works), _lead(kernel, works))
    for place, peer in enumerate(peers):

        def at(row: int, place: int = place) -> list[Finding]:
            posed = [copy(each.account) for each in peers]
            for each, own in zip(peers, posed, strict=True):
                own.state = ALL_STATES[int(each.state[row])]
                own.mean = Activity(*row_of([each.kernel, each.sm_active], row))
            others = [own for n, own in enumerate(posed) if n != place and counts[n, row]]
            return list(out_of_step(posed[place], others, limits))

        for name, rows in (
            ("idle_among_peers", idle[place] & works.any(axis=0)),
            ("behind_peers", (lead[place] < 0) & (-lead[place] >= limits.peer_gap)),
            ("ahead_of_peers", lead[place] >= limits.peer_gap),
        ):
            yield from ((peer.account, each) for each in _lasted(name, rows, seconds, at))


def _lead(levels: Floats, works: Flags) -> Floats:
    """Over the upper median of those that work; NaN for one that does not, or is alone."""
    levels = np.where(works, levels, np.nan)
    count = np.count_nonzero(~np.isnan(levels), axis=0)
    usual = np.take_along_axis(np.sort(levels, axis=0), count[None] // 2, axis=0)
    return np.where(count > 1, levels - usual, np.nan)


def _lasted(
    name: str, rows: Flags, seconds: Floats, at: Callable[[int], list[Finding]]
) -> Iterator[Lasted]:
    places = np.flatnonzero(rows)
    if len(places):
        (finding,) = (each for each in at(int(places[-1])) if each.name == name)
        yield Lasted(int(places[0]), finding, float(seconds[places].sum()))
