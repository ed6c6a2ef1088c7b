"""Reads the rows under one header. This runs for every row of a log, so it does little."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import getitem, itemgetter

from gpueff.formats.rounds import LogFacts, Numbers
from gpueff.formats.stamps import PREFIX, Stamp, parse_time_cell
from gpueff.formats.tables import columns
from gpueff.formats.tables.cells import Cells, is_blank_cell
from gpueff.formats.tables.headers import QUERY, TRACE, Header, split_cells
from gpueff.model import MEBIBYTE

RowIdentity = tuple[str, ...]
_Picker = Callable[[Sequence[str]], tuple[str, ...]]
_NAMING = (columns.INDEX, columns.UUID, columns.BUS, columns.SERIAL)
_LEAST_MEMORY = 200 * MEBIBYTE
_NO_PREFIX: tuple[str, str | None] = "", None


class Layout:
    def __init__(self, header: Header, facts: LogFacts) -> None:
        self.header = header
        self._width, self._delimiter = len(header.columns), header.delimiter
        known = [(place, column) for place, column in enumerate(header.columns) if column]
        best = {c.kind: min(o.rank for _, o in known if o.kind == c.kind) for _, c in known}
        chosen = [(place, column) for place, column in known if column.rank == best[column.kind]]
        measures = [(place, column) for place, column in chosen if column.measures]
        places = {column.kind: place for place, column in chosen if not column.measures}
        self.fields = tuple(column.kind for _, column in measures)
        self.cells = [Cells(column, self._delimiter == ";", facts) for _, column in measures]
        self.measure_places = [place for place, _ in measures]
        self._measures = _picker(self.measure_places)
        self._ends_in_a_measure = measures[-1][0] == self._width - 1
        # The kind of each cell of a row's identity.
        self.identity = tuple(kind for kind in columns.IDENTITY if kind in places)
        self.identity_places = [places[kind] for kind in self.identity]
        self._identity = _picker(self.identity_places)
        self.names_gpus = any(kind in self.identity for kind in _NAMING)
        self.time_place = places.get(columns.TIME, places.get(columns.ELAPSED))
        self._elapsed = columns.TIME not in places and columns.ELAPSED in places
        self._time_unit = 0.0 if self.time_place is None else dict(chosen)[self.time_place].scale
        self.unitless = [
            c for (_, own), c in zip(measures, self.cells, strict=True) if own.unitless
        ]
        self.may_have_prefix = self.time_place != 0
        # echo "$(date),$(nvidia-smi ...)" gives only the first GPU a time.
        self.may_lack_time = self.time_place == 0 and bool(self.identity) and not self._elapsed
        self._last_prefix = _NO_PREFIX

    def read(self, line: str) -> tuple[str | None, RowIdentity, Numbers]:
        """A row's time as text, the cells that name its GPU, and its numbers; or ValueError."""
        prefix, rest = _NO_PREFIX, line
        if self.may_have_prefix:
            # The rows of one round mostly bear the same time.
            prefix = self._last_prefix
            if prefix is _NO_PREFIX or not line.startswith(prefix[0]):
                prefix = time_prefix(line)
            rest = line[len(prefix[0]) :]
        stamp, delimiter = prefix[1], self._delimiter
        cells = split_cells(rest, delimiter) if '"' in rest else rest.split(delimiter)
        if len(cells) != self._width:
            cells = self._mend(line, rest, cells)
        if self.time_place is not None:
            stamp = cells[self.time_place] or stamp
        numbers = tuple(map(getitem, self.cells, self._measures(cells)))
        self._last_prefix = prefix
        return stamp, self._identity(cells), numbers

    @property
    def may_hold_shares(self) -> bool:
        return self.header.format == QUERY and any(cells.may_be_shares for cells in self.cells)

    @property
    def may_hold_gibibytes(self) -> bool:
        """No kernel runs in so little memory, and no card has so little."""
        seen = {
            f: [*filter(None, c.values())] for f, c in zip(self.fields, self.cells, strict=True)
        }
        used, total = seen.get("memory_used_bytes", []), seen.get("memory_total_bytes")
        if not any(amount % MEBIBYTE for amount in used) or max(used) > _LEAST_MEMORY:
            return False
        return max(total) < _LEAST_MEMORY if total else max(seen.get("utilization") or [0]) > 0.1

    def stamp(self, text: str) -> Stamp:
        return parse_time_cell(text, self._time_unit, elapsed=self._elapsed)

    def is_cut(self, line: str, before: str) -> bool:
        """Whether the last line, which lacks its break, stops in the middle of a value."""
        if not self._ends_in_a_measure:
            return False
        last, usual = (split_cells(text, self._delimiter)[-1].strip() for text in (line, before))
        if not last:
            return bool(usual)
        if is_blank_cell(last) or is_blank_cell(usual):
            return False
        if self.header.format in (QUERY, TRACE):
            # Only a unit that has gone missing shows it.
            return last[-1].isdigit() and not usual[-1].isdigit()
        if "." in usual:
            return len(last.partition(".")[2]) < len(usual.partition(".")[2])
        # dmon's values end where their column does.
        return line.startswith(" ") and len(line.rstrip()) < len(before.rstrip())

    def _mend(self, line: str, rest: str, cells: list[str]) -> list[str]:
        """Cells that fit the header. `rest` is the line without the time before it."""
        width, found = self._width, len(cells)
        if self._delimiter is None:
            # A wide value can run into a blank beside it.
            cells = rest.replace("N/A", " N/A ").split()
        elif found > width and not "".join(cells[width:]).strip():
            del cells[width:]
        elif found > width and self._delimiter == "," and '"' not in rest:
            # nvidia-smi puts a blank after each delimiter, and a decimal comma has none.
            cells = rest.split(", ") if rest.count(", ") + 1 == width else cells
        elif found < width and rest != line and self.header.format == QUERY:
            # The time has columns of its own, under names that gpueff does not know.
            cells = split_cells(line, self._delimiter)
            cells = cells if not any(self._is_used(place) for place in range(width - found)) else []
        if self.time_place == 0 and abs(len(cells) - width) == 1:
            timed = PREFIX.fullmatch(cells[0])
            if timed and len(cells) > width:
                del cells[0]
            elif not timed and len(cells) < width and self.may_lack_time:
                cells.insert(0, "")
        if len(cells) != width:
            raise ValueError(f"{found} cells where the header has {width}")
        return cells

    def _is_used(self, place: int) -> bool:
        column = self.header.columns[place]
        return column is not None and column.kind != columns.TIME


def time_prefix(line: str) -> tuple[str, str | None]:
    """The times that a line starts with, and the last of them: a logger's may precede dmon's."""
    end, stamp = 0, None
    while found := PREFIX.match(line, end):
        end, stamp = found.end(), found["stamp"]
    return (line[:end], stamp) if end else _NO_PREFIX


def _picker(places: Sequence[int]) -> _Picker:
    if len(places) > 1:
        return itemgetter(*places)
    if places:
        only = places[0]
        return lambda cells: (cells[only],)
    return lambda cells: ()
