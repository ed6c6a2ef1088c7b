"""Finds the rows of several nodes in one file where nothing says which is whose."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from gpueff.errors import InputError
from gpueff.formats.pacing import Stamped, StampedPart
from gpueff.formats.rounds import LogFacts, Round
from gpueff.model import MEBIBYTE, DeviceKey

_SAMPLE_ROUNDS, _FEWEST_ROWS = 100, 8
# By field: a change from one row to the next that one GPU does not keep making and undoing.
_JUMPS = {"memory_used_bytes": 256 * MEBIBYTE, "utilization": 0.5}
_MOST_NODES = 16
_HOW = "log with srun -l or pdsh, or add uuid to --query-gpu"


def of_one_node(
    stamped: Iterator[StampedPart], loops: int, facts: LogFacts
) -> Iterator[StampedPart]:
    """The same rounds, or InputError. `loops` is how often the log starts with its header."""
    start = list(islice(stamped, _SAMPLE_ROUNDS))
    # Blocks come only later.
    sample = [(stamp, each) for stamp, each in start if isinstance(each, Round)]
    steps = [abs(b.seconds - a.seconds) for (a, _), (b, _) in pairwise(sample) if a and b]
    # Loops with one interval take turns, but hardly ever evenly.
    uneven = sum(step < 0.7 * sum(steps) / len(steps) for step in steps) > len(steps) / 4
    signs = list(_JUMPS) if loops > 1 else ["memory_used_bytes"] * uneven
    turns = any(_takes_turns(own, _JUMPS[f]) for f in signs for own in _by_device(sample, f))
    if turns and (loops > 1 or _repeats(steps)):
        raise InputError(
            f"{facts.name}: rows for one GPU index take turns between different values, as if "
            f"several nodes wrote to this file, and nothing says which row is whose; {_HOW}"
        )
    named = facts.nodes or all(b.device.identified for _, each in sample[:1] for b in each.bases)
    if turns or (loops > 1 and not named):
        facts.note(
            "Several loops seem to have written this log. It is read as one machine's; for "
            f"several nodes, {_HOW}."
        )
    yield from chain(start, stamped)


def _repeats(steps: Sequence[float]) -> bool:
    """Whether the same few steps come again and again."""
    slack = 0.2 * sum(steps) / len(steps)
    return any(
        sum(abs(a - b) > slack for a, b in zip(steps, steps[nodes:], strict=False))
        < len(steps) / 10
        for nodes in range(2, min(_MOST_NODES, len(steps) // 5) + 1)
    )


def _by_device(sample: Sequence[Stamped], field: str) -> list[list[float]]:
    values: dict[DeviceKey, list[float]] = {}
    for _, each in sample:
        if field in each.fields:
            for base, row in zip(each.bases, each.rows, strict=True):
                if (value := row[each.fields.index(field)]) is not None:
                    values.setdefault(base.device.key, []).append(value)
    return list(values.values())


def _takes_turns(values: Sequence[float], jump: float) -> bool:
    returns = sum(
        abs(value - values[place - 1]) > jump
        and any(abs(value - old) < jump / 8 for old in values[max(0, place - _MOST_NODES) : place])
        for place, value in enumerate(values[1:], 1)
    )
    return len(values) >= _FEWEST_ROWS and returns > len(values) / 3
