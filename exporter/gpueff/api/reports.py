"""Reports on files, as objects."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Collection, Mapping, Sequence
from html import escape
from typing import Any

from rich.console import Console

from gpueff.api.recording import WorkloadClass, check_class
from gpueff.config.load import load_settings
from gpueff.config.prices import with_prices
from gpueff.formats.logs import open_log_in_blocks
from gpueff.formats.rounds import LogOptions
from gpueff.reporting.build import build_report, scope_for
from gpueff.reporting.report import LogReport
from gpueff.reporting.selection import parse_bound
from gpueff.reporting.summary import JobSummary
from gpueff.reporting.views.html import notebook_html, report_html
from gpueff.reporting.views.json import report_json
from gpueff.reporting.views.terminal import print_reports

_COLUMNS = 96


class Report:
    """What `gpueff.report` returns. It prints as the terminal's report, and a notebook shows it."""

    def __init__(self, logs: Sequence[LogReport], why_empty: str = "") -> None:
        self._logs, self._why_empty = logs, why_empty

    @property
    def jobs(self) -> list[JobSummary]:
        """One verdict for each job: the `jobs` of `to_dict`."""
        jobs: list[JobSummary] = self.to_dict()["jobs"]
        return jobs

    def to_dict(self) -> dict[str, Any]:
        """What `gpueff report --json` prints."""
        document: dict[str, Any] = json.loads(report_json(self._logs))
        return document

    def to_html(self) -> str:
        """One self-contained page."""
        return report_html(self._logs)

    def __repr__(self) -> str:
        if not self._logs:
            return f"Nothing was recorded: {self._why_empty}"
        text = io.StringIO()
        console = Console(
            file=text, width=_COLUMNS, color_system=None, force_jupyter=False,
            markup=False, emoji=False, highlight=False,
        )  # fmt: skip
        print_reports(console, self._logs)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def _repr_html_(self) -> str:
        return notebook_html(self._logs) if self._logs else f"<p>{escape(repr(self))}</p>"


def report(
    path: str | os.PathLike[str],
    *more: str | os.PathLike[str],
    workload_class: WorkloadClass | None = None,
    prices: float | Mapping[str, float] | None = None,
    gpus: Collection[int] = (),
    since: str | None = None,
    until: str | None = None,
    model: str = "",
    columns: str = "",
    config: str | os.PathLike[str] | None = None,
) -> Report:
    """Report on recordings or logs. The arguments are the options of `gpueff report`.

    `prices` are of a GPU-hour: one for every GPU, or one for each model. Raises InputError for a
    file or an argument that cannot be used.
    """
    check_class(workload_class)
    by_model = (
        prices if isinstance(prices, Mapping) else {} if prices is None else {"default": prices}
    )
    settings = with_prices(
        load_settings({"config": config}), [f"{name}={price}" for name, price in by_model.items()]
    )
    scope = scope_for(settings)._replace(
        since=parse_bound("since", since),
        until=parse_bound("until", until),
        gpus=gpus,
        workload_class=workload_class or "",
    )
    options = LogOptions(columns, model)
    return Report(
        [build_report(*open_log_in_blocks(os.fspath(p), options), scope) for p in (path, *more)]
    )
