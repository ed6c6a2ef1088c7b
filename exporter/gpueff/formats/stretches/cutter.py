"""Hands a reader its lines, less the middle of each regular stretch, and adds that as a block."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpueff.formats.pacing import Stamped, StampedPart
from gpueff.formats.rounds import LogFacts
from gpueff.formats.stretches.scans import FEWEST_ROUNDS, Scan, Scanner, Stretch
from gpueff.formats.stretches.text import Text

# In rounds. A log that is never regular is looked at less and less often.
_LONGEST_WAIT = 4096


class Cutter:
    def __init__(self, scanner: Scanner, facts: LogFacts) -> None:
        self._scanner, self._facts = scanner, facts
        self._batch = Text("")
        # Places in the batch: of the line that the reader is at, of the one at which it ended the
        # round before, and of the first that it read in its present state.
        self._place = self._origin = 0
        self._before: int | None = None
        self._state: object = None
        self._skipped = self._failures = self._wait = 0
        self._scan: Scan | None = None
        self._cut: Stretch | None = None

    def lines(self, texts: Iterable[str], number: int) -> Iterator[tuple[int, str]]:
        """With their numbers, which go on from that one."""
        for batch in self._batches(texts):
            self._batch, self._place, self._origin = batch, 0, 0
            self._before = self._scan = None
            while self._place < len(batch):
                yield number + self._place + 1, batch[self._place]
                self._place += 1
                if self._cut and self._place == self._origin + self._cut.start:
                    self._place = self._origin + self._cut.end
            number += len(batch)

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

    def _batches(self, texts: Iterable[str]) -> Iterator[Text]:
        facts, size = self._facts, 0
        batch: list[str] = []
        for text in texts:
            if facts.unterminated and batch:
                # That holds only for the last line.
                facts.unterminated = False
                yield Text("\n".join(batch))
                facts.unterminated, batch = True, []
            batch.append(text)
            if (size := size + len(text)) >= self._scanner.characters:
                yield Text("\n".join(batch))
                batch, size = [], 0
        if batch:
            yield Text("\n".join(batch))

    def _try(self, stamped: Stamped, before: int) -> None:
        origin = self._origin
        last = range(before - origin, self._place - origin)
        if not 0 < FEWEST_ROUNDS * len(last) < len(self._batch) - self._place:
            return
        if self._scan is None:
            clock = stamped[0].clock if stamped[0] else "date"
            self._scan = self._scanner.scan(self._batch.from_line(origin), last, clock)
        if self._scan:
            self._cut = self._scan.cut(stamped, last)
        self._failures = 0 if self._cut else self._failures + 1
        self._wait = min(_LONGEST_WAIT, 2**self._failures // 8)
