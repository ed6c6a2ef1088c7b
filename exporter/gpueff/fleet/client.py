"""Prometheus' query API."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpueff.errors import InputError, SourceError
from gpueff.remote import RefusedError, Remote, tls_context

# Longer than Prometheus' own limit, so that its explanation arrives.
_TIMEOUT_SECONDS = 150.0
_TOO_HEAVY = (422, 503, 504)
_LOGIN_HINT = (
    "give the user as in https://USER@HOST with GPUEFF_PROMETHEUS_PASSWORD, or set "
    "GPUEFF_PROMETHEUS_TOKEN or GPUEFF_PROMETHEUS_TENANT"
)


class Series(NamedTuple):
    labels: Mapping[str, str]
    # Time and value, oldest first.
    points: Sequence[tuple[float, float]]


class _TooHeavyError(InputError):
    """The query may work over fewer steps."""


class Prometheus:
    """Whatever goes wrong is an InputError that names the server."""

    def __init__(self, url: str, environment: Mapping[str, str] = os.environ) -> None:
        def setting(name: str) -> str:
            return environment.get(f"GPUEFF_PROMETHEUS_{name}", "").strip()

        headers = {}
        for name, header, form in (
            ("TOKEN", "Authorization", "Bearer {}"),
            ("TENANT", "X-Scope-OrgID", "{}"),
        ):
            if not (setting(name).isascii() and setting(name).isprintable()):
                raise InputError(f"GPUEFF_PROMETHEUS_{name} must be one line of ASCII")
            if setting(name):
                headers[header] = form.format(setting(name))
        self._remote = Remote(
            url,
            timeout=_TIMEOUT_SECONDS,
            password=environment.get("GPUEFF_PROMETHEUS_PASSWORD", ""),
            tls=tls_context(*(setting(f"{name}_FILE") or None for name in ("CA", "CERT", "KEY"))),
            headers=headers,
        )
        self.url = self._remote.url
        # Such as Thanos' word that a store did not answer.
        self.warnings: set[str] = set()

    def at(self, query: str, time: int) -> list[Series]:
        return self._ask("query", {"query": query, "time": str(time)})

    def at_each(self, query: str, times: range) -> list[Series]:
        """A series may come in several parts, each with some of the times."""
        if len(times) == 1:
            return self.at(query, times[0])
        steps = {"start": str(times[0]), "end": str(times[-1]), "step": str(times.step)}
        try:
            return self._ask("query_range", {"query": query, **steps})
        except _TooHeavyError:
            half = len(times) // 2
            return self.at_each(query, times[:half]) + self.at_each(query, times[half:])

    def _ask(self, path: str, form: Mapping[str, str]) -> list[Series]:
        try:
            answer = self._remote.json(f"/api/v1/{path}", form)
        except RefusedError as error:
            kind = _TooHeavyError if error.status in _TOO_HEAVY else InputError
            raise kind(f"{error}{_reason(error)}") from None
        except SourceError as error:
            raise InputError(str(error)) from None
        try:
            self.warnings.update(map(str, answer.get("warnings") or ()))
            return [
                Series(each["metric"], _points(each.get("values") or [each["value"]]))
                for each in answer["data"]["result"]
            ]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{self.url} does not answer as Prometheus does") from None


def _points(pairs: Sequence[tuple[float, str]]) -> list[tuple[float, float]]:
    return [(time, value) for time, text in pairs if math.isfinite(value := float(text))]


def _reason(error: RefusedError) -> str:
    if error.status in (401, 403):
        return f": {_LOGIN_HINT}"
    if error.status in (404, 405):
        return ": give the address of Prometheus itself, with its path prefix if it has one"
    try:
        return f": {json.loads(error.body)['error']}"
    except (ValueError, KeyError, TypeError):
        return ""
