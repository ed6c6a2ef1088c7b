"""An export's series as rounds, through the reader that the audit of a Prometheus uses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np

from gpueff.errors import InputError
from gpueff.formats.blocks import Block, Floats
from gpueff.formats.dcgm_fields import FIELDS, SPELLINGS
from gpueff.formats.dcgm_page import device_of
from gpueff.formats.dcgm_page_holders import Labels
from gpueff.formats.dcgm_series import METRIC_NAMES, Series, SeriesReader
from gpueff.formats.exports.names import NAME, completed, given_signal, signal_column
from gpueff.formats.exports.spool import Stored, spool, store
from gpueff.formats.pacing import assumed_seconds
from gpueff.formats.rounds import LogFacts, LogOptions
from gpueff.formats.tables.cells import SURELY_PERCENT
from gpueff.formats.tables.units import PERCENT
from gpueff.signals import DECLARED

_SAMPLES_AT_ONCE, _FEWEST_ROWS = 200_000, 100


class _Kept(NamedTuple):
    """A series in the temporary file."""

    labels: Labels
    times: Stored
    values: Stored
    # By which its values come to be in the unit of its name.
    factor: float = 1.0


def series_rounds(found: Iterable[Series], options: LogOptions, facts: LogFacts) -> Iterator[Block]:
    """An export may be in any order, so all of it is read before its first round is known."""
    with spool(facts) as file:
        series = _in_dcgms_terms(_joined(_usable(found, options, facts), file, facts), facts)
        yield from _blocks(series, options, facts)


def _blocks(series: Sequence[_Kept], options: LogOptions, facts: LogFacts) -> Iterator[Block]:
    longest = max((each.times for each in series), key=lambda times: times.size)
    lone_seconds = 1.0 if longest.size > 1 else options.interval or assumed_seconds(facts)
    rows = max(_FEWEST_ROWS, _SAMPLES_AT_ONCE // len(series))
    edges = [-np.inf, *_between(longest.read(), rows), np.inf]
    cuts = {times: times.read().searchsorted(edges) for times in {each.times for each in series}}
    reader = SeriesReader(facts=facts)
    facts.segments = 1
    for number in range(len(edges) - 1):
        parts = []
        for labels, times, values, factor in series:
            part = cuts[times][number : number + 2].tolist()
            parts.append(Series(labels, times.read(*part), values.read(*part) * factor))
        for block in reader.together(parts, lone_seconds):
            facts.segments += int(np.count_nonzero(block.gaps > 0))
            yield block


def _between(times: Floats, rows: int) -> list[float]:
    """Slices are cut half way between two rows, and the last one is not short."""
    places = np.arange(rows, len(times) - rows // 2, rows)
    return list(((times[places - 1] + times[places]) / 2).tolist())


def _usable(found: Iterable[Series], options: LogOptions, facts: LogFacts) -> Iterator[Series]:
    signal = given_signal(options.columns)
    unknown: dict[str, None] = {}
    legends: dict[str, None] = {}
    usable = without_gpu = empty = 0
    for each in found:
        labels = completed(each.labels, signal)
        name = labels.get(NAME, "")
        if name not in METRIC_NAMES and (name in SPELLINGS or not _dcgm_id(name)):
            unknown[name] = None
            if not name and "legend" in labels:
                legends[labels["legend"]] = None
        elif device_of(METRIC_NAMES[0], labels) is None:
            without_gpu += "nvlink" not in labels
        elif len(each.times):
            usable += 1
            yield each._replace(labels=labels)
        else:
            empty += 1
    no_gpu = (
        "no label gpu or UUID; export them without sum() or avg(), and with {{gpu}} in a legend"
    )
    if usable and without_gpu:
        facts.note(f"{without_gpu} series are left out, since they have {no_gpu}.")
    if usable and legends:
        facts.note(f"Columns that name no known signal are left out: {', '.join(legends)[:200]!r}.")
    elif usable and "" in unknown:
        facts.note("Series without a metric's name are left out.")
    if usable:
        return
    if empty or not (without_gpu or unknown):
        why = "it holds no samples"
    elif without_gpu:
        why = f"its series have {no_gpu}"
    elif "" in unknown:
        why = "its series do not name their metric; give it, as in --columns DCGM_FI_DEV_GPU_UTIL"
    else:
        why = f"it has none of dcgm-exporter's signals, only {', '.join(unknown)[:200]!r}"
    raise InputError(f"{facts.name}: {why}")


def _dcgm_id(name: str) -> int | None:
    column = signal_column(name)
    return next(iter(DECLARED[column.kind].dcgm), None) if column else None


def _joined(found: Iterable[Series], file: IO[bytes], facts: LogFacts) -> list[_Kept]:
    """One series for each set of labels, in the order of time. Most share their times."""
    parts: dict[frozenset[tuple[str, str]], list[_Kept]] = {}
    before, stored = np.empty(0), store(file, np.empty(0))
    for labels, times, values in found:
        if not np.array_equal(times, before):
            before, stored = times, store(file, times)
        own = _Kept(labels, stored, store(file, values))
        parts.setdefault(frozenset(labels.items()), []).append(own)
    return [_in_order(own, file, facts) for own in parts.values()]


def _in_order(parts: Sequence[_Kept], file: IO[bytes], facts: LogFacts) -> _Kept:
    if len(parts) == 1 and (np.diff(parts[0].times.read()) > 0).all():
        return parts[0]
    values = np.concatenate([each.values.read() for each in parts])
    everything = np.concatenate([each.times.read() for each in parts])
    times, firsts, places = np.unique(everything, return_index=True, return_inverse=True)
    # Queries that overlap repeat themselves. Different values at one time are of different GPUs.
    kept = values[firsts][places]
    if np.count_nonzero((kept < values) | (kept > values)) > len(times) / 10:
        labels = parts[0].labels
        raise InputError(
            f"{facts.name}: GPU {labels.get('gpu') or labels.get('UUID')!r} has different values "
            f"of {labels[NAME]!r} at the same time; export Hostname or UUID too"
        )
    return _Kept(parts[0].labels, store(file, times), store(file, values[firsts]))


def _in_dcgms_terms(series: Sequence[_Kept], facts: LogFacts) -> list[_Kept]:
    """Series of scripts and of other exporters get DCGM's name and unit."""
    by_name: dict[str, list[Stored]] = {}
    for each in series:
        if each.labels[NAME] not in SPELLINGS:
            by_name.setdefault(each.labels[NAME], []).append(each.values)
    scales = _scales(by_name, facts)
    renamed = []
    for each in series:
        if number := (name := each.labels[NAME]) in scales and _dcgm_id(name):
            field = FIELDS[number]
            own = {**each.labels, NAME: field.name}
            renamed.append(each._replace(labels=own, factor=scales[name] / field.scale))
        else:
            renamed.append(each)
    return renamed


def _scales(by_name: Mapping[str, Sequence[Stored]], facts: LogFacts) -> dict[str, float]:
    known = {name: column for name in by_name if (column := signal_column(name))}
    greatest = {n: max(np.fmax.reduce(own.read(), initial=0) for own in by_name[n]) for n in known}
    percent = any(c.unitless and greatest[n] > SURELY_PERCENT for n, c in known.items())
    for name, column in known.items():
        unclear = column.kind == "utilization" and column.scale == PERCENT and greatest[name] <= 1
        if unclear and any((own.read() % 1 > 0).any() for own in by_name[name]):
            raise InputError(
                f"{facts.name}: {name!r} has fractions and never passes 1, so it may be a share "
                "or percent; for shares, name it gpu_util_ratio"
            )
    return {n: PERCENT if percent and c.unitless else c.scale for n, c in known.items()}
