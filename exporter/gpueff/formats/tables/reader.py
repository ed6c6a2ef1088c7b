"""A table's lines as rounds: one row for each GPU, with the time at which they were taken."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from gpueff.errors import InputError
from gpueff.formats.pacing import Stamped
from gpueff.formats.rounds import LogFacts, LogOptions, Numbers, Round
from gpueff.formats.stamps import Stamp, parse_stamp
from gpueff.formats.tables import columns
from gpueff.formats.tables.devices import Devices
from gpueff.formats.tables.layout import Identity, Layout
from gpueff.formats.tables.rows import Block, Row, RowReader
from gpueff.formats.tables.unnamed import is_unnamed, number_rows
from gpueff.model import Reading

_SAMPLE_ROUNDS = 50
_MOST_IDENTITIES = 10_000

# A round with its own time, and with that of a date line just before it.
_Gathered = tuple[Stamp | None, str | None, Round]


def read_table(lines: Iterable[str], options: LogOptions, facts: LogFacts) -> Iterator[Stamped]:
    reader = RowReader(options.columns, facts)
    rows = reader.rows(lines)
    first = next(rows)
    facts.format = first.block.layout.header.format
    rows = chain([first], rows)
    if is_unnamed(first):
        rows = number_rows(rows, options.gpu_count, facts)
    elif options.gpu_count:
        raise InputError(f"{facts.name}: --gpu-count is for logs that do not name their GPUs")
    gathered = _gather(rows, facts)
    sample = list(islice(gathered, _SAMPLE_ROUNDS))
    if not sample:
        raise reader.refusal()
    # A date line tells a round's time only if each round has one.
    dated = sum(date is not None for _, date, _ in sample) >= 0.9 * len(sample)
    for stamp, date, each in chain(sample, gathered):
        yield stamp or (_date(date) if dated and date else None), each


def _date(text: str) -> Stamp | None:
    try:
        return parse_stamp(text)
    except ValueError:
        return None


def _gather(rows: Iterable[Row], facts: LogFacts) -> Iterator[_Gathered]:
    """A round ends when a GPU comes again. Only its first row's time is worked out."""
    devices = Devices(facts)
    found: dict[Identity, Reading] = {}
    # By the id of the reading: hashing a whole Reading for each row would be slow.
    numbers: dict[int, Numbers] = {}
    bases: list[Reading] = []
    layout: Layout | None = None
    dated_block: Block | None = None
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
