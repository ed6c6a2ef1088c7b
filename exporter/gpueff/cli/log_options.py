"""What `report` and `compare` share: the options that describe a log, and reading one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from gpueff.cli.options import F, setting_options
from gpueff.config import values
from gpueff.config.load import load_settings
from gpueff.config.prices import with_prices
from gpueff.config.sections import WORKLOAD_CLASSES
from gpueff.errors import InputError
from gpueff.formats.lines import STANDARD_INPUT, Progress
from gpueff.formats.logs import open_log_in_blocks
from gpueff.formats.rounds import LogOptions
from gpueff.reporting.build import ReportScope, build_report, scope_for
from gpueff.reporting.report import LogReport
from gpueff.reporting.selection import parse_bound
from gpueff.views.terminal import open_console, printable

# Those that mean something only for files, by parameter name.
FILE_ONLY = ("gpu", "model", "columns", "interval", "gpu_count", "workload_class", "config")
# Under this, a log is read before a bar would be seen.
_BYTES_BEFORE_A_BAR = 1_000_000

class_option = click.option(
    "--class", "workload_class", type=click.Choice(WORKLOAD_CLASSES),
    help="What the job is. A server's gaps are low traffic, and a notebook's are pauses.",
)  # fmt: skip

_OPTIONS = (
    click.option(
        "--since",
        metavar="WHEN",
        help="Start at a time (14:30, '2026-03-01 14:30'), or this long after a log's start (90s).",
    ),
    click.option("--until", metavar="WHEN", help="End there; written like --since."),
    click.option(
        "--gpu", type=click.IntRange(0), multiple=True, metavar="INDEX",
        help="Only this GPU; may be repeated.",
    ),
    click.option("--model", metavar="NAME", help="The GPU model, if a log lacks it."),
    click.option(
        "--columns", metavar="NAMES",
        help="All columns of a log in order, or HEADING=NAME for some, or the signal of an export.",
    ),
    click.option(
        "--interval", metavar="DURATION",
        help="The time between rows of a log without timestamps.  [default: 1s]",
    ),
    click.option(
        "--gpu-count", type=click.IntRange(1, 1024), metavar="N",
        help="How many GPUs take turns in a log that has no index column.",
    ),
    class_option,
    setting_options(),
)  # fmt: skip


def log_options(command: F) -> F:
    """Pass what the command receives from these to `read_reports`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def read_reports(paths: Sequence[str], given: Mapping[str, Any]) -> list[LogReport]:
    if list(paths).count(STANDARD_INPUT) > 1:
        raise InputError("standard input can be read only once")
    settings = load_settings({"config": given["config"], "currency": given.get("currency")})
    since, until = (parse_bound(f"--{name}", given[name]) for name in ("since", "until"))
    scope = scope_for(with_prices(settings, given.get("price") or ()))._replace(
        since=since,
        until=until,
        gpus=given["gpu"],
        workload_class=given.get("workload_class") or "",
    )
    options = LogOptions(
        given["columns"] or "",
        given["model"] or "",
        _interval(given["interval"]),
        given["gpu_count"],
    )
    return [read_report(path, options, scope) for path in paths]


def read_report(path: str, options: LogOptions, scope: ReportScope) -> LogReport:
    with _progress(path) as progress:
        return build_report(*open_log_in_blocks(path, options, progress), scope)


def _interval(text: str | None) -> float | None:
    seconds = None if text is None else values.of_flag("--interval", values.duration, text)
    if seconds is not None and not 0.001 <= seconds <= 86400:
        raise InputError(f"--interval: {text!r} must lie between 1ms and 1d")
    return seconds


@contextmanager
def _progress(path: str) -> Iterator[Progress | None]:
    console = open_console(stderr=True)
    if not console.is_terminal:
        yield None
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
    )
    bar = progress.Progress(*columns, console=console, transient=True, refresh_per_second=4)
    size = Path(path).stat().st_size if Path(path).is_file() else None
    task = bar.add_task(printable(Path(path).name), total=size)

    def advance(done: int) -> None:
        bar.update(task, completed=done)
        if done > _BYTES_BEFORE_A_BAR or (size or 0) > _BYTES_BEFORE_A_BAR:
            bar.start()

    try:
        yield advance
    finally:
        bar.stop()
