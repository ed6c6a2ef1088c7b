"""Hands a reader its lines, less the middle of each regular stretch, and adds that as a block."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpueff.formats.bulk.texts import Texts, batches
from gpueff.formats.pacing import Stamped, StampedPart
from gpueff.formats.rounds import LogFacts
from gpueff.formats.stretches.scans import FEWEST_ROUNDS, Scan, Scanner, Stretch

# In rounds. A log that is never regular is looked at less and less often.
_LONGEST_WAIT = 4096


class Cutter:
    def __init__(self, scanner: Scanner, facts: LogFacts) -> None:
        self._scanner, self._facts = scanner, facts
        self._batch = Texts.of([])
        # Places in the batch: of the line that the reader is at, of the one at which it ended the
        # round before, and of the first that it read in its present state.
        self._place = self._origin = 0
        self._before: int | None = None
        self._state: object = None
        self._skipped = self._failures = self._wait = 0
        self._scan: Scan | None = None
        self._cut: Stretch | None = None

    def lines(self, lines: Iterable[str], number: int) -> Iterator[tuple[int, str]]:
        """Those not yet read, with their numbers, which go on from that one."""
        for batch in batches(lines, self._facts, self._scanner.characters):
            self._batch, self._place, self._origin = batch, 0, 0
            self._before = self._scan = None
            while self._place < batch.size:
                yield number + self._place + 1, batch.string(self._place)
                self._place += 1
                if self._cut and self._place == self._origin + self._cut.start:
                    self._place = self._origin + self._cut.end
            number += batch.size

    def with_blocks(self, rounds: Iterable[Stamped]) -> Iterator[StampedPart]:
        """`rounds` are read from `lines`, each as soon as the next one starts."""
        for stamped in rounds:
            yield stamped
            state = self._scanner.state(), stamped[0] and stamped[0].clock
            if self._cut:
                yield stamped[0], self._cut.block
                self._cut = None
            elif state != self._state:
                self._state, self._origin, self._scan = state, self._place, None
            elif self._wait:
                self._wait -= 1
            elif self._before is not None and self._skipped == self._facts.skipped_lines:
                self._try(stamped, self._before)
            self._before, self._skipped = self._place, self._facts.skipped_lines

    def _try(self, stamped: Stamped, before: int) -> None:
        origin = self._origin
        last = range(before - origin, self._place - origin)
        if not 0 < FEWEST_ROUNDS * len(last) < self._batch.size - self._place:
            return
        if self._scan is None:
            clock = stamped[0].clock if stamped[0] else "date"
            self._scan = self._scanner.scan(_from_line(origin, self._batch), last, clock)
        if self._scan:
            self._cut = self._scan.cut(stamped, last)
        self._failures = 0 if self._cut else self._failures + 1
        self._wait = min(_LONGEST_WAIT, 2**self._failures // 8)


def _from_line(line: int, batch: Texts) -> Texts:
    """As a batch of its own."""
    if not line:
        return batch
    return Texts.of(batch.between(batch.starts[line : line + 1], batch.ends[-1:]).strings())
