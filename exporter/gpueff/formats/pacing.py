"""How long each row of a log stands for: the time since the row before, unless that is a gap."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat, starmap
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from gpueff.formats.rounds import Clock, LogFacts, Part, Round
from gpueff.formats.stamps import DAY_SECONDS, Stamp
from gpueff.model import Reading

if TYPE_CHECKING:
    from gpueff.formats.blocks import Block
    from gpueff.formats.stretches.paces import Middle

# nvidia-smi and dcgmi both print once a second unless told otherwise.
_USUAL_SECONDS = 1.0
_NEIGHBOURS = 8
# Enough for a clock that shows only minutes, beside rows that come every 20 ms.
_MOST_ROUNDS_PER_STAMP = 3000
_COVERED_TWICE = (
    "The log's time jumps back, and all rows count. If it joins the logs of several nodes, their "
    "GPUs are mixed up: report each file by itself."
)
_OTHER_CLOCK = "The log changes its kind of timestamp, so its times of day cannot be trusted."

Stamped = tuple[Stamp | None, Round]
# A block has the seconds of its own stamps in `times`, and comes with a stamp on their clock.
StampedPart = tuple[Stamp | None, Part]
# What pacing needs of a round: its stamp, its devices, and if the rounds just before it are left
# out, the seconds of their last stamp.
_Mark = tuple[tuple[float, Clock] | None, tuple[Reading, ...], float | None]
# A round's time, its seconds and the gap before it.
_Pace = tuple[float | None, float, float]


class _Group(NamedTuple):
    """Rounds that bear one time."""

    time: float | None
    # Since the group before; None if there is none to measure from.
    step: float | None
    # The devices of each.
    rounds: list[tuple[Reading, ...]]


def pace(stamped: Iterable[StampedPart], interval: float | None, facts: LogFacts) -> Iterator[Part]:
    """The same rounds, each with its time, its seconds and the gap before it."""
    waiting: deque[tuple[Part, Middle | None]] = deque()

    def marks(stamp: Stamp | None, part: Part) -> Iterable[_Mark]:
        if isinstance(part, Round):
            waiting.append((part, None))
            return [(stamp, part.bases, None)]
        own, middle = _marks_of(stamp, part, facts)
        waiting.append((part, middle))
        return own

    paces = _paces(chain.from_iterable(starmap(marks, stamped)), interval, facts)
    for time, seconds, gap in paces:
        each, middle = waiting.popleft()
        if isinstance(each, Round):
            yield Round(time, seconds, each.fields, each.bases, each.rows, each.claims, None, gap)
        else:
            from gpueff.formats.stretches.paces import paced

            more = len(each.times) - 1 - (len(middle.seconds) if middle else 0)
            yield paced(each, [(time, seconds, gap), *islice(paces, more)], middle)


def _marks_of(
    stamp: Stamp | None, block: Block, facts: LogFacts
) -> tuple[list[_Mark], Middle | None]:
    """One for each row that has to be paced by itself, and the rows that need not."""
    from gpueff.formats.stretches.paces import even_middle

    if stamp is None:
        return [(None, block.bases, None)] * len(block.times), None
    times, middle = block.times.tolist(), None
    if stamp.clock == facts.clock:
        middle = even_middle(block.times, _NEIGHBOURS + 2, _MOST_ROUNDS_PER_STAMP)
    kept = times[: middle.start] + times[middle.end :] if middle else times
    marks: list[_Mark] = [((time, stamp.clock), block.bases, None) for time in kept]
    if middle:
        marks[middle.start] = *marks[middle.start][:2], times[middle.end - 1]
    return marks, middle


def _paces(marks: Iterable[_Mark], interval: float | None, facts: LogFacts) -> Iterator[_Pace]:
    groups = _groups(marks, facts)
    ahead = deque(islice(groups, _NEIGHBOURS))
    behind: deque[float] = deque(maxlen=_NEIGHBOURS)
    size_before = 1
    devices: object = None
    usual: float | None = None
    while ahead:
        time, step, rounds = ahead.popleft()
        ahead.extend(islice(groups, 1))
        count, gap = len(rounds), 0.0
        if step is not None and step > 0 and not _is_gap(step, behind, ahead):
            behind.append(step)
            # A coarse clock's last second or minute may be only partly filled.
            seconds = step / (count if ahead else max(count, size_before))
        else:
            usual = (_usual_step(behind, ahead) or usual) if time is not None else None
            if usual is None:
                seconds = interval or assumed_seconds(facts)
            else:
                seconds = usual / max(count, len(ahead[0].rounds) if ahead else 1)
            gap = max(0.0, (step or 0.0) - seconds * count)
            if step and step < -3 * seconds * count and rounds[0] == devices:
                facts.note(_COVERED_TWICE)
            facts.segments += time is not None or not facts.segments
            behind.clear()
        size_before, devices = count, rounds[-1]
        yield time, seconds, gap
        if count > 1:
            yield from repeat((time, seconds, 0.0), count - 1)


def assumed_seconds(facts: LogFacts) -> float:
    facts.note(
        "The log's times do not tell how far apart its rows are, so each is taken as 1 s. "
        "Give --interval if that is wrong; the means do not depend on it."
    )
    return _USUAL_SECONDS


def _groups(marks: Iterable[_Mark], facts: LogFacts) -> Iterator[_Group]:
    group: _Group | None = None
    last: tuple[float, Clock] | None = None
    days = 0.0
    for stamp, each, since in marks:
        if group and stamp == last and len(group.rounds) < _MOST_ROUNDS_PER_STAMP:
            group.rounds.append(each)
            continue
        if group:
            yield group
        time = step = None
        if stamp is not None:
            seconds, clock = stamp
            facts.clock = facts.clock or clock
            if last is not None and last[1] == clock:
                step = seconds - (last[0] if since is None else since)
                if clock == "day" and step < -DAY_SECONDS / 2:
                    days += DAY_SECONDS
                    step += DAY_SECONDS
            if clock == facts.clock:
                time = seconds + days if clock == "day" else seconds
            else:
                facts.note(_OTHER_CLOCK)
                time = (group and group.time) or 0.0
        group, last = _Group(time, step, [each]), stamp
    if group:
        yield group


def _steps(ahead: Iterable[_Group]) -> list[float]:
    return [abs(group.step) for group in ahead if group.step]


def _is_gap(step: float, behind: Sequence[float], ahead: Iterable[_Group]) -> bool:
    """Far longer than the steps on both sides, so that a change of rate is none."""
    if behind and step <= 2 * behind[-1]:
        return False
    sides = [_long_step(steps) for steps in (behind, _steps(ahead)) if steps]
    return bool(sides) and step > 3 * max(sides) + 1


def _long_step(steps: Sequence[float]) -> float:
    """One that recurs is no gap: two loops that write to one file leave short and long steps."""
    return sorted(steps)[-2] if len(steps) > 3 else median(steps)


def _usual_step(behind: Sequence[float], ahead: Iterable[_Group]) -> float | None:
    steps = _steps(ahead) or behind
    return median(steps) if steps else None
