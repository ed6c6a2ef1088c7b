"""Puts together the attribution that the settings ask for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpueff.attribution.attributor import NodeAttributor
from gpueff.attribution.base import Attributor
from gpueff.attribution.feed import Poller
from gpueff.attribution.job_mapping import read_job_mapping
from gpueff.attribution.jobs import JobFiles, Jobs
from gpueff.attribution.naming import Namer
from gpueff.attribution.processes import ProcessTable
from gpueff.config.settings import Settings
from gpueff.model import Claims


def build_attributor(
    settings: Settings, reported: Callable[[], Claims] | None = None
) -> Attributor:
    """`reported` gives the holders that a source names, used where nothing better is known."""
    namer = Namer(settings)
    mapping: Poller[JobFiles] | None = None
    if folder := settings.hpc_job_mapping_dir:
        timing = settings.attribution_interval, settings.attribution_grace
        mapping = Poller("hpc_job_mapping", partial(read_job_mapping, folder), *timing)
    processes = ProcessTable(settings.proc_root or Path("/proc"))
    return NodeAttributor(namer, processes, [Jobs(namer, mapping)], reported)
