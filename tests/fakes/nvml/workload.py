"""Writes what a card or MIG instance does over time. timeline.c reads it."""

import csv
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from . import layout
from .shared import SharedState

RECORDINGS = Path(__file__).parents[2] / "recordings"
_LARGEST_SANE_RATE = 1e7


def _row(end: float, given: Mapping[str, float | None]) -> layout.Row:
    if unknown := given.keys() - layout.IDLE.keys():
        raise TypeError(f"unknown columns {sorted(unknown)}; there are {list(layout.IDLE)}")
    values = {**layout.IDLE, "power_instant_w": given.get("power_w", layout.IDLE["power_w"])}
    values.update({name: math.nan if value is None else value for name, value in given.items()})

    def sane(column: str) -> float:
        # Garbage in a reading must not spoil a counter for ever.
        return values[column] if 0 <= values[column] < _LARGEST_SANE_RATE else 0

    for counter, (column, scale) in layout.RATE_COUNTERS.items():
        values[counter] = sane(column) * scale
    for counter, bit in layout.REASON_COUNTERS.items():
        values[counter] = 1e9 if int(sane("clock_reasons")) & bit else 0
    return layout.Row(end, tuple(values[name] for name in layout.COLUMNS))


def _load(shared: SharedState, path: Path) -> range:
    if path not in shared.recordings:
        with path.open(newline="") as file:
            lines = list(csv.DictReader(file))
        if not lines:
            raise ValueError(f"{path} has no rows")
        place = range(shared.rows_used, shared.rows_used + len(lines))
        for index, line in zip(place, lines, strict=True):
            values = {name: float(line[name] or "nan") for name in layout.IDLE if name in line}
            shared.state.rows[index] = _row(float(line["time"]), values)
        shared.recordings[path], shared.rows_used = place, place.stop
    return shared.recordings[path]


class Workload:
    """What whole cards and MIG instances have in common."""

    def __init__(self, shared: SharedState, device: layout.Device, now: float) -> None:
        self._shared, self._device = shared, device
        self.uuid: str = device.uuid.decode()
        self.name: str = device.name.decode()
        device.segment_count = device.process_count = device.process_memory_mib = 0
        self._begin(layout.Segment(start=now, constant=_row(0, {})))

    def replay(self, recording: str | Path) -> None:
        """Loop tests/recordings/NAME.csv, or the file at a Path, from now on in real time.

        It starts no process: call `processes` too.
        """
        path = recording if isinstance(recording, Path) else RECORDINGS / f"{recording}.csv"
        rows = _load(self._shared, path)
        self._switch(layout.Segment(first_row=rows.start, row_count=len(rows)))

    def set(self, **values: float | None) -> None:
        """Hold constant values, named as in `layout.IDLE`; all others go back to idle.

        Garbage is passed on. NaN or None makes a GPM metric NaN with a success code, and a point
        reading NOT_SUPPORTED. `power_instant_w` follows `power_w` unless it is given.
        """
        self._switch(layout.Segment(constant=_row(0, values)))

    def processes(
        self, processes: Iterable[tuple[int, float | None, int]], graphics: bool = False
    ) -> None:
        """Replace the compute (or graphics) processes by `(pid, memory MiB or None, SM percent)`.

        While the workload's `mem_used_mib` is 0, used memory is the sum of theirs.
        """
        device = self._device
        listed = [
            (old.pid, old.memory_bytes, old.sm, old.graphics)
            for old in device.processes[: device.process_count]
            if old.graphics != graphics
        ] + [
            (pid, -1 if mib is None else int(mib * 2**20), int(sm), graphics)
            for pid, mib, sm in processes
        ]
        with self._shared.change():
            device.processes[: len(listed)] = listed
            device.process_count = len(listed)
            device.process_memory_mib = sum(max(entry[1], 0) for entry in listed) / 2**20

    def _switch(self, segment: layout.Segment) -> None:
        with self._shared.change() as now:
            segment.start = now
            segment.counted_before[:] = self._counters(now)
            self._begin(segment)

    def _restart_counters(self, now: float) -> None:
        segment = layout.Segment.from_buffer_copy(self._current())
        segment.start = now
        segment.counted_before[:] = [0] * len(layout.COUNTERS)
        self._begin(segment)

    def _begin(self, segment: layout.Segment) -> None:
        device = self._device
        device.segments[device.segment_count % len(device.segments)] = segment
        device.segment_count += 1

    def _current(self) -> layout.Segment:
        return self._device.segments[(self._device.segment_count - 1) % len(self._device.segments)]

    def _counters(self, now: float) -> list[float]:
        segment = self._current()
        elapsed = now - segment.start
        spans = [(segment.constant, elapsed)]
        if segment.row_count:
            rows = self._shared.state.rows[
                segment.first_row : segment.first_row + segment.row_count
            ]
            loops, rest = divmod(elapsed, rows[-1].end)
            starts = [0, *(row.end for row in rows[:-1])]
            spans = [
                (row, loops * (row.end - start) + max(0, min(rest, row.end) - start))
                for row, start in zip(rows, starts, strict=True)
            ]
        return [
            before + sum(row.value[counter] * seconds for row, seconds in spans)
            for counter, before in enumerate(segment.counted_before)
        ]
