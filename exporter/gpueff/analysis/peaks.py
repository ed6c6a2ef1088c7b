"""Peak rates by GPU model."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import yaml


class Peak(NamedTuple):
    tflops: float
    quote_clock_mhz: float


def model_key(name: str) -> str:
    """The form in which model names are compared. Names nest (A10, A10G, A100), so it is whole.

    Old drivers leave out the maker, and dcgm-exporter can turn blanks into dashes.
    """
    return " ".join(name.casefold().replace("-", " ").split()).removeprefix("nvidia ")


@cache
def _shipped() -> dict[str, Peak]:
    table = yaml.safe_load(pkgutil.get_data(__name__, "peaks.yaml") or b"")
    return {model_key(name): Peak(**row) for name, row in table.items()}


def find_peak(model: str, configured: Mapping[str, Peak] | None = None) -> Peak | None:
    """The model's peak: from the config file (keyed by `model_key`), else the shipped table."""
    key = model_key(model)
    return (configured or {}).get(key) or _shipped().get(key)
