"""Tells an export from other logs by its start. Nothing here needs numpy."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpueff.formats.dcgm_fields import SPELLINGS
from gpueff.formats.exports.names import LABELS, NAME, labels_in
from gpueff.formats.tables import columns
from gpueff.formats.tables.headers import parse_header, split_cells

JSON, LONG, WIDE = "prometheus-json", "prometheus-csv", "grafana-csv"
# Read like WIDE, but a script wrote it: advice on what to export would not help.
BY_GPU = "csv-by-gpu"

_JSON = re.compile(r'"(resultType|errorType)"\s*:|"metric"\s*:\s*\{[^{}]*"(__name__|gpu|UUID)"')
_VALUE = re.compile(r"(metric[ _]?)?value( #\w+)?|val", re.IGNORECASE)
_METRIC = re.compile(r"__name__|metric([ _]?name)?|series|field([ _]?name)?", re.IGNORECASE)
_LABEL_SETS = ("labels", "labels_raw")
# Any other column may differ from row to row, and so is no label.
_OTHER_LABELS = re.compile(
    r"(exported_)?(pod|namespace|container|hpc_job|GPU_I_ID|GPU_I_PROFILE|vgpu|instance|node)"
    r"|pod_name|pod_namespace|container_name|nvlink|modelName"
)
_TITLE_LINES = 20


class ExportHeader(NamedTuple):
    """LONG has a row for each sample, and WIDE a column for each series."""

    format: str
    # Its line, counting from 1.
    line: int
    delimiter: str
    names: list[str]
    time: int
    time_unit: float
    value: int = 0
    # By place: the label of a column, or "" if each of its cells lists labels.
    labels: dict[int, str] | None = None


def is_query_json(start: str) -> bool:
    return _JSON.search(start[:2000]) is not None


def find_export_header(head: Sequence[str]) -> ExportHeader | None:
    for number, line in enumerate(head[:_TITLE_LINES], 1):
        # Labels within a heading have commas of their own.
        mark = re.search(r"[;\t,|]", line)
        try:
            names = [name.strip() for name in split_cells(line, mark[0])] if mark else []
        except ValueError:
            continue
        known = [columns.query_column(name[:100]) for name in names]
        times = [
            (own.rank, place, own.scale)
            for place, own in enumerate(known)
            if own and own.kind in (columns.TIME, columns.ELAPSED)
        ]
        if mark and times:
            header = ExportHeader(LONG, number, mark[0], names, *min(times)[1:])
            if found := _long(header, known) or _wide(header, known, line):
                return found
        if parse_header(line):
            break
    return None


def _long(header: ExportHeader, known: Sequence[columns.Column | None]) -> ExportHeader | None:
    values = [place for place, name in enumerate(header.names) if _VALUE.fullmatch(name)]
    labels = {}
    for place, (name, column) in enumerate(zip(header.names, known, strict=True)):
        if _METRIC.fullmatch(name) or name in _LABEL_SETS:
            labels[place] = ""
        elif _OTHER_LABELS.fullmatch(name):
            labels[place] = name
        elif column and column.kind in LABELS and name != "device":
            labels[place] = NAME if name.lower() == "name" else LABELS[column.kind]
    measured = any(column and column.measures for column in known)
    if len(values) != 1 or measured or not labels:
        return None
    return header._replace(value=values[0], labels=labels)


def _wide(
    header: ExportHeader, known: Sequence[columns.Column | None], line: str
) -> ExportHeader | None:
    if any(column and column.kind in (columns.INDEX, columns.UUID) for column in known):
        return None
    series = [(name, labels_in(name)) for name in header.names]
    of_gpus = [own for name, own in series if "gpu" in own or "{" in name]
    signals = {own[NAME] for own in of_gpus if own.get(NAME)}
    if signals and "{" not in line and signals.isdisjoint(SPELLINGS):
        return header._replace(format=BY_GPU)
    if signals or (of_gpus and not parse_header(line)):
        return header._replace(format=WIDE)
    return None
