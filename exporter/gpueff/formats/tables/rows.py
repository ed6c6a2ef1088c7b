"""Sorts a log's lines into headers, rows and the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpueff.errors import InputError
from gpueff.formats.rounds import LogFacts, Numbers
from gpueff.formats.stamps import PREFIX
from gpueff.formats.tables.columns import with_scale
from gpueff.formats.tables.headers import (
    QUERY,
    Header,
    completed,
    delimiter_of,
    given_header,
    given_names,
    is_units_line,
    parse_header,
    renamed_header,
)
from gpueff.formats.tables.layout import Layout, RowIdentity
from gpueff.formats.tables.refusals import why_not_read
from gpueff.formats.tables.units import PERCENT

_MOST_LAYOUTS = 32
_MOST_UNREAD = 200
# A few values above 1 are a counter's glitches.
_MOST_GLITCHES = 10
# Without a row by then, the file is refused rather than read to its end.
_MOST_LINES_BEFORE_A_ROW = 20_000
_LIKE_A_ROW = re.compile(r"""[\s"\[]*(\d|GPU|NVIDIA|Tesla)""")


class RowGroup(NamedTuple):
    """The rows after a header, or after a line that holds only a date."""

    layout: Layout
    date: str | None


class Row(NamedTuple):
    block: RowGroup
    # Its place in the block, counting torn rows too.
    position: int
    stamp: str | None
    identity: RowIdentity
    numbers: Numbers
    line: int
    text: str


class RowReader:
    def __init__(self, columns: str, facts: LogFacts, *, percent: bool = False) -> None:
        """`percent`: profiling columns that name no unit are in percent, and not shares."""
        self._facts, self._percent = facts, percent
        self._named = given_names(columns) if "=" in columns else {}
        self._given = given_header(columns) if columns and not self._named else None
        self._layouts: dict[Header, Layout] = {}
        self._block: RowGroup | None = None
        # A header counts once a row fits it: a torn one must not displace the one before.
        self._proven: RowGroup | None = None
        self._waiting = self._given
        self._date: str | None = None
        self._position = 0
        # The first lines that nothing could be made of.
        self._unread: list[str] = []

    @property
    def layout(self) -> Layout | None:
        """That of the last row, unless another header has come since."""
        block = self._block
        return block.layout if block and block is self._proven else None

    def repeats_header(self, bare: str) -> bool:
        """Whether that line, without a time before it, leaves the layout as it is."""
        if header := self._header(bare):
            return header.delimiter != "" and self._layouts.get(header) is self.layout
        return is_units_line(bare)

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        return self.numbered_rows(enumerate(lines, 1))

    def numbered_rows(self, lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
        facts, before = self._facts, ""
        new_row = tuple.__new__
        for number, line in lines:
            block = self._block
            try:
                if block is None:
                    raise ValueError("before any header")
                stamp, identity, numbers = block.layout.read(line)
                # A spreadsheet's empty row is nothing but delimiters.
                if numbers[0] is None and is_empty(line):
                    continue
            except ValueError as error:
                found = self._other_line(number, line, str(error))
                if found is None:
                    continue
                block, (stamp, identity, numbers) = found
            if facts.unterminated and block is self._proven and block.layout.is_cut(line, before):
                facts.skip(number, line, "cut short")
                continue
            if block is not self._proven and block.layout.header.note:
                facts.note(block.layout.header.note)
            self._proven, self._date, before = block, None, line
            yield new_row(Row, (block, self._position, stamp, identity, numbers, number, line))
            self._position += 1
        if self._proven is None:
            raise self.refusal()
        if self._proven.layout.may_hold_shares:
            raise InputError(
                f"{facts.name}: utilization has fractions and never passes 1, so it may be a share "
                "or percent. For shares give --columns HEADING=gpu_util_ratio; write percent with "
                "the sign, as in 0.5 %"
            )
        if self._proven.layout.may_hold_gibibytes:
            raise InputError(
                f"{facts.name}: used memory has fractions and is too little to be in MiB; give "
                "its unit, as in --columns HEADING=mem_used_gib"
            )
        if sum(cells.like_percent for cells in self._proven.layout.unitless) > _MOST_GLITCHES:
            raise InputError(
                f"{facts.name}: the profiling columns start like shares and go on like percent; "
                "give each its unit, as in --columns sm_active=sm_active_pct"
            )

    def _other_line(
        self, number: int, line: str, reason: str
    ) -> tuple[RowGroup, tuple[str | None, RowIdentity, Numbers]] | None:
        if self._proven is None and number > _MOST_LINES_BEFORE_A_ROW:
            raise self.refusal()
        stamp, bare = split_prefix(line)
        if is_empty(bare):
            if stamp and self._block:
                self._start(self._block.layout, stamp)
            self._date = stamp or self._date
            return None
        if header := self._header(bare):
            self._waiting = None if header.delimiter != "" else header
            if self._waiting is None:
                self._start(self._layout(header), self._date)
            else:
                self._block = None
            return None
        if is_units_line(bare):
            return None
        for block in self._other_blocks(bare):
            try:
                parts = block.layout.read(line)
            except ValueError as error:
                reason = str(error) if self._block is None else reason
                continue
            self._block, self._waiting = block, None
            return block, parts
        like_a_row = bool(_LIKE_A_ROW.match(bare))
        self._position += like_a_row
        if self._proven is None and len(self._unread) < _MOST_UNREAD:
            self._unread.append(line)
        self._facts.skip(number, line, reason, row=like_a_row)
        return None

    def _header(self, line: str) -> Header | None:
        if self._named and (header := renamed_header(line, self._named)):
            return header
        header = parse_header(line)
        if header and self._named:
            return header._replace(note="--columns names a heading that the log lacks: not used.")
        return completed(header, self._given) if header and self._given else header

    def _other_blocks(self, bare: str) -> Iterator[RowGroup]:
        if self._waiting:
            delimiter = self._waiting.delimiter
            if delimiter == "":
                delimiter = delimiter_of(bare)
            yield RowGroup(self._layout(self._waiting._replace(delimiter=delimiter)), self._date)
        elif self._proven and self._block and self._proven.layout is not self._block.layout:
            yield self._proven

    def _layout(self, header: Header) -> Layout:
        if header not in self._layouts:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            scaled = tuple(with_scale(column, PERCENT) for column in header.columns)
            own = header._replace(columns=scaled) if self._percent else header
            self._layouts[header] = Layout(own, self._facts)
        return self._layouts[header]

    def _start(self, layout: Layout, date: str | None) -> None:
        self._block, self._position = RowGroup(layout, date), 0

    def refusal(self) -> InputError:
        """Why no row could be read."""
        name, examples = self._facts.name, self._facts.skipped_examples
        if self._block or self._waiting:
            likely = [each for each in examples if _LIKE_A_ROW.match(each.text)] or examples
            if not likely:
                return InputError(f"{name}: the log has no rows")
            under = "--columns" if self._waiting is self._given is not None else "its header"
            first = likely[0]
            why = f"no row fits {under}; line {first.line}: {first.reason}"
            if self._proven and self._proven.layout.header.format == QUERY:
                # Its rows have the right cells, but no time or index in them.
                why += ". To leave a column out, give --columns HEADING="
            return InputError(f"{name}: {why}")
        return InputError(f"{name}: {why_not_read(self._unread)}")


def split_prefix(line: str) -> tuple[str | None, str]:
    """The time that a line starts with, and the rest."""
    prefix = PREFIX.match(line)
    bare = line[prefix.end() :] if prefix else line
    return prefix["stamp"] if prefix else None, bare.lstrip("\ufeff")


def is_empty(line: str) -> bool:
    return not line.strip(' \t,;|"')
