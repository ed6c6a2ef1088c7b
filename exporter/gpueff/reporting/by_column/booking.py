"""Books the blocks of whole cards that have at most one holder each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from gpueff.analysis import states
from gpueff.analysis.accounts import Account, HolderAccount
from gpueff.analysis.findings import peer_key
from gpueff.analysis.ledger import Ledger, is_desktop
from gpueff.formats.blocks import Block, Floats
from gpueff.formats.folded_ticks import judged_together
from gpueff.model import DeviceKey, Reading
from gpueff.reporting.by_column import findings
from gpueff.reporting.by_column.charging import charge_block
from gpueff.reporting.by_column.findings import COMPARED, Lasted, Peer
from gpueff.reporting.by_column.holding import hold
from gpueff.reporting.by_column.judging import column_of, judge, place_of, read
from gpueff.reporting.history import DeviceHistory

# The ledger itself books so many rounds first: that settles who holds each card.
ROUNDS_BEFORE = 2


def plain_places(block: Block) -> list[int]:
    """Of the devices that can be booked here, with all those that they are judged beside."""
    groups = judged_together(block)
    plain = (own for own in groups if all(_is_plain(block.bases[place], block) for place in own))
    return sorted(chain.from_iterable(plain))


def _is_plain(base: Reading, block: Block) -> bool:
    claims, device = block.claims.get(base.device.key, ()), base.device
    whole = device.mig is None and not device.partitioned
    alone = len(claims) < 2 and not any(map(is_desktop, claims))
    return whole and alone and base.up and bool(block.fields)


def book_block(
    ledger: Ledger, histories: Mapping[DeviceKey, DeviceHistory], block: Block, places: list[int]
) -> None:
    """Books the cards at `places`, beside all of the block's.

    The ledger has just booked ROUNDS_BEFORE rounds that differ from these only in numbers.
    """
    now, alike = ledger.now + block.seconds.cumsum(), _alike(ledger, block)
    lasted: dict[DeviceKey, list[Lasted]] = {}
    groups: dict[object, list[Peer]] = {}
    for place in places:
        history, card = histories[block.bases[place].device.key], block.of_devices([place])
        account = history.account
        picked = (same[0] if same[0][0] is not account else same[-1] for same in alike)
        others = [pair for pair in picked if pair[0] is not account]
        lasted[account.device.key], peer = _book_card(ledger, history, card, now, others)
        if account.current and (key := peer_key(account, account.current[0].claim)):
            groups.setdefault(key, []).append(peer)
    for peers in groups.values():
        for account, each in findings.among_peers(peers, block.seconds, ledger.limits):
            lasted[account.device.key].append(each)
    for key, found in lasted.items():
        for each in sorted(found, key=lambda each: each.first_row):
            histories[key].note(each.finding, each.seconds)


def _alike(ledger: Ledger, block: Block) -> list[list[tuple[Account, Floats]]]:
    """The cards with their COMPARED. Those that read alike say no more than one does."""
    alike: dict[object, list[tuple[Account, Floats]]] = {}
    for place, base in enumerate(block.bases):
        if base.device.mig is None:
            card = block.of_devices([place])
            compared = np.stack([card.column(name) for name in COMPARED])
            same = alike.setdefault((base.device.model, compared.tobytes()), [])
            same.append((ledger.accounts[base.device.key], compared))
    return list(alike.values())


def _book_card(
    ledger: Ledger,
    history: DeviceHistory,
    block: Block,
    now: Floats,
    others: Sequence[tuple[Account, Floats]],
) -> tuple[list[Lasted], Peer]:
    account, limits = history.account, ledger.limits
    shown = read(account, block, limits)
    lasted = list(findings.of_card(account, block, shown.stuck, now, others, limits))
    judged = judge(account, block, shown, limits)
    (claim,) = block.claims.get(account.device.key) or [ledger.unattributed()]
    holder = account.holders.get(claim.holder) or HolderAccount(claim, now[0], now[0])
    charge_block(
        history, holder, block, shown, judged, hold(account, holder, block, shown, judged, limits)
    )
    if holder.seconds.reserved:
        account.holders[claim.holder] = holder
    account.last_seen = holder.last_seen = float(now[-1])
    counts = (now - holder.first_seen >= limits.window_seconds) & (
        judged.state != place_of(states.UNKNOWN)
    )
    levels = (column_of(name, judged.mean).copy() for name in ("kernel", "sm_active"))
    return lasted, Peer(account, counts, judged.state, *levels)
