"""What every log is read into: rounds of plain numbers, which are cheap to make and to add up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from gpueff.model import Claims, Health, Pressures, Reading, Tick

if TYPE_CHECKING:
    from gpueff.formats.blocks import Block

# A long log comes mostly in blocks. Ask whether a part is a Round: Block needs numpy, which only
# a long log is worth the time to load.
Part: TypeAlias = "Round | Block"
Numbers = Sequence[float | None]
Host = Mapping[str, float] | None
# What a log's times are: full dates, times of day, or seconds from some start.
Clock = Literal["date", "day", "relative"]

_PLACES = {name: place for place, name in enumerate(Reading._fields + Health._fields)}
_HEALTH, _OWN = _PLACES["health"], len(Reading._fields)
_new = tuple.__new__
_MOST_EXAMPLES = 3
_EXAMPLE_LENGTH = 60


class Round(NamedTuple):
    """One row for each device: a Tick whose numbers are not yet inside its Readings."""

    # When it ended. None in a log without times.
    time: float | None
    seconds: float
    # The field of Reading or Health for each number of a row. Of two alike, the greater counts.
    fields: tuple[str, ...]
    # All else about each device.
    bases: tuple[Reading, ...]
    rows: Sequence[Numbers]
    claims: Claims = MappingProxyType({})
    host: Host = None
    # The seconds just before it that the log does not cover.
    gap: float = 0.0
    pressures: Pressures = MappingProxyType({})
    # Where a file mixes the logs of several nodes, each has its own time, and comes whole in turn.
    stream: str = ""

    def tick(self) -> Tick:
        readings = (fill(b, self.fields, row) for b, row in zip(self.bases, self.rows, strict=True))
        return Tick(self.time or 0.0, self.seconds, tuple(readings), self.claims, self.pressures)


def as_rounds(parts: Iterable[Part]) -> Iterator[Round]:
    for part in parts:
        if isinstance(part, Round):
            yield part
        else:
            yield from part.rounds()


def first_round(part: Part) -> Round:
    return part if isinstance(part, Round) else next(part.part(slice(1)).rounds())


def fill(base: Reading, fields: Sequence[str], numbers: Numbers) -> Reading:
    """The reading with those numbers in those fields."""
    known: dict[str, float] = {}
    for name, number in zip(fields, numbers, strict=True):
        if number is not None and (name not in known or number > known[name]):
            known[name] = number
    return with_numbers(base, known)


def with_numbers(base: Reading, numbers: Mapping[str, float]) -> Reading:
    """Like `_replace`, which takes several times as long, and for the fields of Health too."""
    if not numbers:
        return base
    own: list[Any] = [*base, *base.health]
    for name, number in numbers.items():
        own[_PLACES[name]] = number
    own[_HEALTH] = _new(Health, own[_OWN:])
    del own[_OWN:]
    return _new(Reading, own)


class LogOptions(NamedTuple):
    """What the user says about a log that does not say it itself."""

    columns: str = ""
    model: str = ""
    interval: float | None = None
    gpu_count: int | None = None
    # Whether lines that are all alike may be read together, as a Block.
    in_blocks: bool = False


class Skipped(NamedTuple):
    line: int
    text: str
    reason: str


@dataclass
class LogFacts:
    """What reading a log brings to light besides its rounds. Complete when they have ended."""

    name: str
    format: str = ""
    clock: Clock | None = None
    skipped_lines: int = 0
    skipped_examples: list[Skipped] = field(default_factory=list)
    impossible_values: int = 0
    # Stretches of unbroken time.
    segments: int = 0
    notes: list[str] = field(default_factory=list)
    # The node of each card, by UUID, where the log names it.
    nodes: dict[str, str] = field(default_factory=dict)
    # Of the one command that a recording followed.
    wall_seconds: float | None = None
    exit_code: int | None = None
    # True once the line being read is the last, and lacks its line break.
    unterminated: bool = False
    # What a recording says of itself: around, host, job, rank, class.
    run: dict[str, str] = field(default_factory=dict)
    # Of all lines, and of the skipped ones that seem to have held a reading.
    lines: int = 0
    skipped_rows: int = 0

    def skip(self, number: int, text: str, reason: str, *, row: bool = True) -> None:
        self.skipped_lines += 1
        self.skipped_rows += row
        if len(self.skipped_examples) < _MOST_EXAMPLES:
            self.skipped_examples.append(Skipped(number, text.strip()[:_EXAMPLE_LENGTH], reason))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
