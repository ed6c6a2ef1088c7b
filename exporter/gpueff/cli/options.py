"""Turns settings into command-line options."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from gpueff.config import values
from gpueff.config.load import FLAGS, flag_name

F = TypeVar("F", bound=Callable[..., Any])

# What a command needs in order to read this node's GPUs and their holders.
SAMPLING = (
    "interval",
    "demo",
    "nvml",
    "dcgm",
    "dcgm_exporter_url",
    "kubelet_socket",
    "hpc_job_mapping_dir",
)


def setting_options(*names: str) -> Callable[[F], F]:
    """Adds --config and the named settings. Pass what the command receives to `load_settings`."""

    def decorate(command: F) -> F:
        for name in reversed(names):
            command = _option(name)(command)
        meaning = "A YAML file of settings. A flag beats a GPUEFF_ variable, which beats the file."
        return click.option("--config", metavar="FILE", help=meaning)(command)

    return decorate


def _option(name: str) -> Callable[[F], F]:
    about, flag = FLAGS[name].metadata, flag_name(name)
    if about["parse"] is values.switch:
        return click.option(f"{flag}/--no-{flag[2:]}", name, default=None, help=about["meaning"])
    meaning = about["meaning"] + (f"  [default: {about['default']}]" if about["default"] else "")
    if about["parse"] is values.names:
        return click.option(
            flag, name, metavar=about["metavar"], help=meaning, multiple=True,
            callback=lambda _context, _option, given: given or None,
        )  # fmt: skip
    return click.option(flag, name, metavar=about["metavar"], help=meaning)
