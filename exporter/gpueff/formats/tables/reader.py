"""A table's lines as rounds: one row for each GPU, with the time at which they were taken."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING

from gpueff.errors import InputError
from gpueff.formats.pacing import Stamped, StampedPart
from gpueff.formats.rounds import LogFacts, LogOptions, Numbers, Round
from gpueff.formats.stamps import Stamp, parse_stamp
from gpueff.formats.stretches.start import Numbered, in_stretches
from gpueff.formats.tables import columns
from gpueff.formats.tables.cells import SURELY_PERCENT
from gpueff.formats.tables.devices import Devices
from gpueff.formats.tables.layout import Layout, RowIdentity
from gpueff.formats.tables.rows import Row, RowGroup, RowReader
from gpueff.formats.tables.unnamed import Bursts, is_unnamed, number_rows
from gpueff.model import Reading

if TYPE_CHECKING:
    from gpueff.formats.stretches.scans import Scanner

_SAMPLE_ROUNDS = 50
_MOST_IDENTITIES = 10_000
_HIGHEST_INDEX = 19

# A round with its own time, and with that of a date line just before it.
_Gathered = tuple[Stamp | None, str | None, Round]


def read_table(
    lines: Iterable[str], options: LogOptions, facts: LogFacts, head: Sequence[str] = ()
) -> Iterator[StampedPart]:
    """`head` is a copy of the first lines, from which units are told that no heading names."""
    reader = RowReader(options.columns, facts, percent=_in_percent(head, options))
    bursts: Bursts | None = None

    def read(numbered: Numbered) -> Iterator[Stamped]:
        nonlocal bursts
        rows = _named(reader.numbered_rows(numbered), options.gpu_count, facts)
        bursts = rows if isinstance(rows, Bursts) else None
        yield from _stamped(rows, reader, facts)

    def scanner() -> Scanner:
        from gpueff.formats.stretches.of_tables import TableScanner

        return TableScanner(reader, bursts)

    return in_stretches(lines, read, scanner if options.in_blocks else None, facts)


def _named(rows: Iterator[Row], gpu_count: int | None, facts: LogFacts) -> Iterable[Row]:
    first = next(rows)
    facts.format = first.block.layout.header.format
    rows = chain([first], rows)
    if is_unnamed(first):
        return number_rows(rows, gpu_count, facts)
    if gpu_count:
        raise InputError(f"{facts.name}: --gpu-count is for logs that do not name their GPUs")
    return rows


def _stamped(rows: Iterable[Row], reader: RowReader, facts: LogFacts) -> Iterator[Stamped]:
    gathered = _gather(rows, facts)
    sample = list(islice(gathered, _SAMPLE_ROUNDS))
    if not sample:
        raise reader.refusal()
    _check_indexes([each for _, _, each in sample], facts)
    # A date line tells a round's time only if each round has one.
    dated = sum(date is not None for _, date, _ in sample) >= 0.9 * len(sample)
    for stamp, date, each in chain(sample, gathered):
        yield stamp or (_date(date) if dated and date else None), each


def trial_rows(head: Sequence[str], options: LogOptions) -> Iterator[Row]:
    """The rows among those lines, without complaints."""
    with suppress(InputError):
        yield from RowReader(options.columns, LogFacts("")).rows(head)


def _in_percent(head: Sequence[str], options: LogOptions) -> bool:
    """A script writes all of its profiling columns in one way, so one that passes 1 tells."""
    rows = trial_rows(head, options)
    first = next(rows, None)
    if first is None or not (unitless := first.block.layout.unitless):
        return False
    count = 1 + sum(1 for _ in rows)
    # A glitch, or a row of totals, does not tell.
    if max(cells.like_percent for cells in unitless) > max(count > 2, count / 1000):
        return True
    whole = not any(cells.has_fractions for cells in unitless)
    return whole and any(1 <= cells.greatest <= SURELY_PERCENT for cells in unitless)


def _check_indexes(sample: Sequence[Round], facts: LogFacts) -> None:
    """GPUs come in every round. A number of the row, or a load, comes once or now and then."""
    rounds = Counter(base.device for each in sample for base in each.bases)
    rare = [device for device, count in rounds.items() if count <= max(1, len(sample) / 4)]
    on_one_node = len(set(facts.nodes.values())) < 2
    if on_one_node and len(rare) > len(rounds) / 2 and max(d.index for d in rare) > _HIGHEST_INDEX:
        raise InputError(
            f"{facts.name}: the column for the GPU's index has {len(rounds)} values that hardly "
            "repeat, so it holds something else; leave it out with --columns HEADING= or say "
            "what it is, as in --columns gpu=utilization.gpu"
        )


def _date(text: str) -> Stamp | None:
    try:
        return parse_stamp(text)
    except ValueError:
        return None


def _gather(rows: Iterable[Row], facts: LogFacts) -> Iterator[_Gathered]:
    """A round ends when a GPU comes again. Only its first row's time is worked out."""
    devices = Devices(facts)
    found: dict[RowIdentity, Reading] = {}
    # By the id of the reading: hashing a whole Reading for each row would be slow.
    numbers: dict[int, Numbers] = {}
    bases: list[Reading] = []
    layout: Layout | None = None
    dated_block: RowGroup | None = None
    leader = stamp = date = None
    fields: tuple[str, ...] = ()
    for block, _, text, identity, values, number, line in rows:
        try:
            if changed := block.layout is not layout:
                found.clear()
            base = found.get(identity)
            if base is None:
                if len(found) > _MOST_IDENTITIES:
                    found.clear()
                kinds = (*block.layout.identity, columns.INDEX)
                # An index that was worked out comes last, and gives way to the log's own.
                cells = dict(reversed(list(zip(kinds, identity, strict=False))))
                base = found[identity] = devices.find(cells)
            if base is leader or id(base) in numbers or changed:
                next_stamp = None if text is None else block.layout.stamp(text)
                if bases:
                    yield stamp, date, Round(None, 0.0, fields, tuple(bases), [*numbers.values()])
                numbers, bases, leader = {}, [], leader or base
                stamp, layout, fields = next_stamp, block.layout, block.layout.fields
                date, dated_block = None if block is dated_block else block.date, block
        except ValueError as error:
            facts.skip(number, line, str(error))
            continue
        numbers[id(base)] = values
        bases.append(base)
    if bases:
        yield stamp, date, Round(None, 0.0, fields, tuple(bases), [*numbers.values()])
