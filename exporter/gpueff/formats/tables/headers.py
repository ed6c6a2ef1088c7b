"""Tells a table's program and columns from its header, or from --columns."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpueff.errors import InputError
from gpueff.formats.tables import columns
from gpueff.formats.tables.columns import DMON, Column
from gpueff.formats.tables.headings import Heading

QUERY, SMI_DMON, DCGMI, TRACE = "nvidia-smi-csv", "nvidia-smi-dmon", "dcgmi-dmon", "gpueff-trace"

_DELIMITERS = ";\t,|"
_LONGEST_HEADER = 20_000
_QUERY_COMMAND = re.compile(r"""nvidia-smi.*--query-gpu[= ]["']?([\w.,]+).*noheader""")
_UNITS_LINE = re.compile(r"""[\s"]*(#\s*(YYYYMMDD|HH:MM:SS|Idx)|I[Dd]\b|sep=.$)""")
# dmon's time columns are read as a prefix, like any other time before a row.
_DMON_TIME = ("date", "time", "timestamp")
_TRACE_NAMES = frozenset(("time", "gpu_util", "gr_active", "pcie_tx_mib_s"))
_NUMBER = re.compile(r"[-+]?[\d.,]+ ?\S{0,3}")
# Beside one of those, the first is no index, and the second no time.
_NOT_BESIDE = {"gpu": {"cpu"}, "epoch": {"step", "batch", "iteration", "loss"}}
# A host has these too.
_NOT_ONLY_A_GPUS = ("utilization", "memory_", "power_", "temperature_")


class Header(NamedTuple):
    format: str
    # None for runs of blanks; empty where only the rows can tell.
    delimiter: str | None
    # None for a column that gpueff has no use for.
    columns: tuple[Column | None, ...]
    # What the user should know of how it was read.
    note: str = ""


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


# dmon repeats its header every few rounds, and a screen repeats most of its lines.
@lru_cache(maxsize=64)
def parse_header(line: str) -> Header | None:
    """None for any other line."""
    if len(line) > _LONGEST_HEADER:
        return None
    if command := _QUERY_COMMAND.search(line):
        return _query(command[1].split(","), "")
    if "nvidia-smi" in line or "dcgmi" in line:
        return None
    delimiter, names = headings_of(line)
    words = " ".join(names).lstrip("#").split()
    if words and words[0].lower() == "entity":
        return _dcgmi(words[1:])
    if delimiter is None and words[:1] == ["GPU"] and _only_dcgmi_names(words[1:]):
        return _dcgmi(words[1:], entities=False)
    if dmon := _dmon(words, delimiter):
        return dmon
    # Neither a title nor a line of some program's output is a header.
    prose = delimiter is None and not re.search(r"\w[._]\w|(?i:time)", line)
    if prose or any(map(_NUMBER.fullmatch, names)):
        return None
    return _query(names, delimiter or "")


def headings_of(line: str) -> tuple[str | None, list[str]]:
    """A line's delimiter and cells, without the empty ones at its end."""
    delimiter = delimiter_of(line)
    try:
        names = [name.strip() for name in split_cells(line.strip().lstrip("#"), delimiter)]
    except ValueError:
        names = []
    while names and not names[-1]:
        names.pop()
    return delimiter, names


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
    pairs = list(zip(header.columns, given.columns, strict=False))
    # The option may be meant for another of the files.
    if (
        header.format != given.format
        or len(header.columns) != len(given.columns)
        or any(own and told and not _may_be(own, told) for own, told in pairs)
    ):
        note = (
            "--columns does not fit the log's own header, and is not used. To name single "
            "columns, write HEADING=NAME, as in --columns load=utilization.gpu."
        )
        return header._replace(note=note)
    kinds = {own.kind for own in header.columns if own and not own.guessed}
    merged = (
        told._replace(rank=min(told.rank, own.rank if own else -1))
        if told and (own or told.kind not in kinds)
        else own
        for own, told in pairs
    )
    return Header(header.format, header.delimiter, tuple(merged))


def _may_be(own: Column, told: Column) -> bool:
    times = {own.kind, told.kind} == {columns.TIME, columns.ELAPSED}
    return own.guessed or own.kind == told.kind or times


def given_names(text: str) -> dict[str, Column | None]:
    """From --columns HEADING=NAME,…, by heading in lower case. Without a name it is left out."""
    named = {}
    for pair in text.split(","):
        heading, equals, name = (part.strip() for part in pair.rpartition("="))
        column = columns.query_column(name)
        if not (heading and equals) or (name and not column):
            raise InputError(
                f"--columns: {pair!r} is not a heading with a name that gpueff knows, such as "
                "load=utilization.gpu, busy=sm_active_pct or sent=nvlink_tx_mib_s"
            )
        named[heading.lower()] = column and column._replace(rank=-1)
    return named


def renamed_header(line: str, named: Mapping[str, Column | None]) -> Header | None:
    """None unless the line has all of those headings."""
    delimiter, names = headings_of(line[:_LONGEST_HEADER])
    if not named.keys() <= {name.lower() for name in names}:
        return None
    own = zip(names, _script_columns(names)[0], strict=True)
    merged = tuple(named.get(name.lower(), column) for name, column in own)
    return _useful(Header(QUERY, delimiter or "", merged))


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
    # A script's header may start with `gpu` too, and then has names that dmon has not.
    if any(name not in DMON and columns.query_column(name) for name in names[1:]):
        return None
    known = DMON if "gract" in names else DMON | {"smutil": columns.ROUNDED_SM_ACTIVE}
    return _useful(Header(SMI_DMON, delimiter, tuple(map(known.get, names))))


def _query(names: Sequence[str], delimiter: str) -> Header | None:
    if _TRACE_NAMES.issubset(name.lower() for name in names):
        return Header(TRACE, delimiter, tuple(map(columns.trace_column, names)))
    found, note = _script_columns(names)
    kinds = {column.kind for column in found if column and column.measures}
    if "pid" in names and kinds == {"memory_used_bytes"}:
        return None
    # A lone column has no delimiter, and may have decimal commas.
    header = Header(QUERY, delimiter if len(names) > 1 else ";", found, note)
    # A lone word such as "Power" is a title.
    return _useful(header) if len(names) > 1 or re.search("[._]", "".join(names)) else None


def _script_columns(names: Sequence[str]) -> tuple[tuple[Column | None, ...], str]:
    """Without those that may be the host's, and with a note if that leaves a signal out."""
    found = [(name, Heading.of(name), columns.query_column(name)) for name in names]
    marked = {own.kind for _, words, own in found if own and own.measures and words.of_a_gpu}
    beside_host = any(words.of_the_host for _, words, _ in found)
    names_a_gpu = any(words.of_a_gpu or "." in name for name, words, _ in found)
    lower = {name.lower() for name in names}
    kept: list[Column | None] = []
    doubtful: list[str] = []
    for name, words, own in found:
        if own and own.kind.startswith(_NOT_ONLY_A_GPUS) and "." not in name and not words.of_a_gpu:
            unclear = beside_host and bool(marked or not names_a_gpu) and own.kind not in marked
            doubtful += [name] * unclear
            if unclear or (own.kind in marked and own.kind != "utilization"):
                kept.append(None)
                continue
        kept.append(None if lower & _NOT_BESIDE.get(name.lower(), set()) else own)
    note = (
        f"Not read, since it may be the host's: {', '.join(doubtful)}. If it is the GPU's, say "
        f"so with --columns {','.join(f'{name}={name}' for name in doubtful)!r}."
    )
    return tuple(kept), note if doubtful else ""


def _useful(header: Header) -> Header | None:
    return header if any(column and column.measures for column in header.columns) else None
