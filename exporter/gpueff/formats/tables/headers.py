"""Tells a table's program and columns from its header, or from --columns."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpueff.errors import InputError
from gpueff.formats.tables import columns
from gpueff.formats.tables.columns import DMON, Column

QUERY, SMI_DMON, DCGMI, TRACE = "nvidia-smi-csv", "nvidia-smi-dmon", "dcgmi-dmon", "gpueff-trace"

_DELIMITERS = ";\t,|"
_LONGEST_HEADER = 20_000
_QUERY_COMMAND = re.compile(r"""nvidia-smi.*--query-gpu[= ]["']?([\w.,]+).*noheader""")
_UNITS_LINE = re.compile(r"""[\s"]*(#\s*(YYYYMMDD|HH:MM:SS|Idx)|I[Dd]\b|sep=.$)""")
# dmon's time columns are read as a prefix, like any other time before a row.
_DMON_TIME = ("date", "time", "timestamp")


class Header(NamedTuple):
    format: str
    # None for runs of blanks; empty where only the rows can tell.
    delimiter: str | None
    # None for a column that gpueff has no use for.
    columns: tuple[Column | None, ...]


def split_cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return line.split()
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        raise ValueError("its quotes do not pair up") from None


def delimiter_of(line: str) -> str | None:
    return next((mark for mark in _DELIMITERS if mark in line), None)


def is_units_line(line: str) -> bool:
    """The second line of a dmon header, or a spreadsheet's hint at its delimiter."""
    return bool(_UNITS_LINE.match(line))


# dmon repeats its header every few rounds.
@lru_cache(maxsize=16)
def parse_header(line: str) -> Header | None:
    """None for any other line."""
    if len(line) > _LONGEST_HEADER:
        return None
    if command := _QUERY_COMMAND.search(line):
        return _query(command[1].split(","), "")
    if "nvidia-smi" in line or "dcgmi" in line:
        return None
    delimiter = delimiter_of(line)
    try:
        names = [name.strip() for name in split_cells(line.strip().lstrip("#"), delimiter)]
    except ValueError:
        return None
    while names and not names[-1]:
        names.pop()
    words = " ".join(names).lstrip("#").split()
    if words and words[0].lower() == "entity":
        return _dcgmi(words[1:])
    if delimiter is None and words[:1] == ["GPU"] and _only_dcgmi_names(words[1:]):
        return _dcgmi(words[1:], entities=False)
    return _dmon(words, delimiter) or _query(names, delimiter or "")


def given_header(text: str) -> Header:
    """From --columns: the list given to --query-gpu or to dcgmi's -e, or dmon's headings."""
    names = [name for name in re.split(r"\s*[,;]\s*", text.strip()) if name]
    words = " ".join(names).lstrip("#").split()
    dcgmi = all(map(columns.dcgmi_field, words)) and _dcgmi(words)
    header = dcgmi or _dmon(words, "") or _query(names, "")
    if not header:
        raise InputError(
            f"--columns: {text!r} names no column that gpueff reads; give the list as it was "
            "typed, such as timestamp,index,utilization.gpu or gpu,pwr,gtemp,mtemp,sm or 203,1002"
        )
    return header


def completed(header: Header, given: Header) -> Header:
    """A script's own header, with what --columns says of the headings that gpueff does not know."""
    if header.format != given.format or len(header.columns) != len(given.columns):
        return header
    pairs = list(zip(header.columns, given.columns, strict=True))
    # The option may be meant for another of the files.
    if any(own and told and own.kind != told.kind for own, told in pairs):
        return header
    kinds = {column.kind for column in header.columns if column}
    merged = (own or (told if told and told.kind not in kinds else None) for own, told in pairs)
    return header._replace(columns=tuple(merged))


def _dcgmi(names: Sequence[str], *, entities: bool = True) -> Header | None:
    entity = (Column(columns.ENTITY),) * entities
    fields = map(columns.dcgmi_column, names)
    return _useful(Header(DCGMI, None, (*entity, Column(columns.INDEX), *fields)))


def _only_dcgmi_names(names: Sequence[str]) -> bool:
    """An old dcgmi heads its rows like nvidia-smi dmon, but its GRACT is a share, not percent."""
    return all(
        name.isupper() and (columns.dcgmi_field(name) or name.lower() not in DMON) for name in names
    )


def _dmon(words: Sequence[str], delimiter: str | None) -> Header | None:
    names = [word.lower() for word in words]
    while names and names[0] in _DMON_TIME:
        del names[0]
    # pmon has the same columns, for each process.
    if names[:1] != ["gpu"] or "pid" in names or any("." in n or "_" in n for n in names):
        return None
    known = DMON if "gract" in names else DMON | {"smutil": columns.ROUNDED_SM_ACTIVE}
    return _useful(Header(SMI_DMON, delimiter, tuple(map(known.get, names))))


def _query(names: Sequence[str], delimiter: str) -> Header | None:
    if len(names) > 1 and "gr_active" in (name.lower() for name in names):
        return Header(TRACE, delimiter, tuple(map(columns.trace_column, names)))
    # A lone column has no delimiter, and may have decimal commas.
    header = Header(
        QUERY, delimiter if len(names) > 1 else ";", tuple(map(columns.query_column, names))
    )
    # A lone word such as "Power" is a title.
    return _useful(header) if len(names) > 1 or "." in "".join(names) else None


def _useful(header: Header) -> Header | None:
    return header if any(column and column.measures for column in header.columns) else None
