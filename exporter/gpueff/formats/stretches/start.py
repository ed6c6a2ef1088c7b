"""Reads row by row until a log has proved long enough to be worth loading numpy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from gpueff.formats.lines import Lines
from gpueff.formats.pacing import Stamped, StampedPart
from gpueff.formats.rounds import LogFacts

if TYPE_CHECKING:
    from gpueff.formats.stretches.cutter import Cutter
    from gpueff.formats.stretches.scans import Scanner

# Lines, each after its number.
Numbered = Iterable[tuple[int, str]]

# By then every reader has used up the samples that it looks ahead at.
_FEWEST_ROWS, _FEWEST_ROUNDS = 2000, 128


def in_stretches(
    lines: Iterable[str],
    read: Callable[[Numbered], Iterator[Stamped]],
    scanner: Callable[[], Scanner] | None,
    facts: LogFacts,
) -> Iterator[StampedPart]:
    """What `read` makes of the lines. With a scanner, mostly as blocks."""
    if scanner is None or not isinstance(lines, Lines):
        yield from read(enumerate(lines, 1))
        return
    cutter: Cutter | None = None

    def numbered() -> Numbered:
        for number, line in enumerate(lines, 1):
            yield number, line
            if cutter:
                yield from cutter.lines(lines, number)

    rounds, rows = read(numbered()), 0
    for count, stamped in enumerate(rounds, 1):
        yield stamped
        rows += len(stamped[1].bases)
        if rows >= _FEWEST_ROWS and count >= _FEWEST_ROUNDS:
            from gpueff.formats.stretches import cutter as cutting

            cutter = cutting.Cutter(scanner(), facts)
            yield from cutter.with_blocks(rounds)
