"""Card-wide counts: energy, throttling, link and memory errors, XIDs."""

from __future__ import annotations

from gpueff.analysis.accounts import Account, HealthCounts
from gpueff.analysis.hardware import (
    HARMFUL_MASK,
    SERIOUS_XID_KINDS,
    THROTTLE_REASONS,
    classify_xid,
)
from gpueff.model import Health, Tick
from gpueff.signals import HEALTH_SIGNALS

CUMULATIVE = [signal.name for signal in HEALTH_SIGNALS if signal.cumulative]


def book_health(card: Account, tick: Tick, now: float) -> None:
    reading, counts = card.reading, card.health
    # An XID is often the last word of a GPU that is already down.
    for code in reading.xids:
        counts.xids[code] = counts.xids.get(code, 0) + 1
        counts.xid_times[code], counts.xid_seen_at[code] = tick.time, now
        if classify_xid(code).kind in SERIOUS_XID_KINDS:
            counts.last_serious_xid = code, now
    if not reading.up:
        card.trouble.clear()
        return
    card.last_up = tick.time
    reasons = reading.clock_reasons
    count_time(counts, reading.power_watts, reasons, tick.seconds)
    harmed = None if reasons is None else bool(reasons & HARMFUL_MASK)
    card.trouble.add(tick.seconds, (harmed, reading.profiling_stuck, reading.slow))
    count_errors(counts, reading.health, now)


def count_time(
    counts: HealthCounts, watts: float | None, reasons: int | None, seconds: float
) -> None:
    # The driver's energy counter costs more to read than everything else together.
    if watts is not None:
        counts.energy_joules = (counts.energy_joules or 0.0) + watts * seconds
    if reasons is not None:
        if not counts.throttled_seconds:
            counts.throttled_seconds = dict.fromkeys(THROTTLE_REASONS, 0.0)
        for reason, bit in THROTTLE_REASONS.items():
            if reasons & bit:
                counts.throttled_seconds[reason] += seconds


def count_errors(counts: HealthCounts, health: Health, now: float) -> None:
    for name in CUMULATIVE:
        raw = getattr(health, name)
        if raw is not None and raw != counts.last_raw.get(name):
            _accumulate(counts, name, raw, now)


def _accumulate(counts: HealthCounts, name: str, raw: int, now: float) -> None:
    last = counts.last_raw.get(name, 0)
    # What was counted before the first reading may be months old.
    if raw and name in counts.last_raw:
        counts.grew_at[name] = now
    # A count that fell started again from zero with the driver.
    counts.totals[name] = counts.totals.get(name, 0) + (raw - last if raw >= last else raw)
    counts.last_raw[name] = raw
