"""Pieces of a self-contained HTML page: no script, and no outside asset. All text is escaped."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import groupby

from gpueff.analysis.accounts import Moment
from gpueff.analysis.evidence import as_percent
from gpueff.analysis.states import State

_CURVES = {
    "utilization": "utilization.gpu",
    "kernel": "kernels",
    "sm_active": "SMs",
    "tensor_active": "tensor",
}
_WIDTH, _HEIGHT, _BAND = 600, 100, 10


def document(title: str, body: str, *, refresh_seconds: int | None = None) -> str:
    """A whole page around `body`, which is HTML."""
    style = (pkgutil.get_data(__name__, "style.css") or b"").decode()
    refresh = f'<meta http-equiv="refresh" content="{refresh_seconds}">' if refresh_seconds else ""
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">{refresh}'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{style}</style>'
        f"</head><body>{body}</body></html>\n"
    )


def state_badge(state: State) -> str:
    return (
        f'<span class="state" title="{escape(state.meaning)}">'
        f'<i style="background:{state.colour}"></i>{state.name}</span>'
    )


def bars(shares: Mapping[str, float | None]) -> str:
    """Labelled bars from 0 to 1, such as the steps of the funnel."""
    rows = []
    for label, value in shares.items():
        if value is None:
            bar = '<span class="track missing">not measured</span><b></b>'
        else:
            bar = (
                f'<span class="track"><i style="width:{value * 100:.1f}%"></i></span>'
                f"<b>{as_percent(value)}</b>"
            )
        rows.append(f"<span>{escape(label)}</span>{bar}")
    return f'<div class="bars">{"".join(rows)}</div>'


def state_strip(amounts: Iterable[tuple[State, float]]) -> str:
    """One bar, divided among states in proportion."""
    parts = "".join(
        f'<i style="flex:{amount:.6g};background:{state.colour}" title="{state.name}"></i>'
        for state, amount in amounts
        if amount > 0
    )
    return f'<div class="strip">{parts}</div>'


def chart(moments: Sequence[Moment], left: str, right: str) -> str:
    """Activity over time, above a band of states. `left` and `right` label the time axis.

    Moments are spaced evenly, and a curve breaks where it was not measured.
    """
    step = _WIDTH / max(1, len(moments))
    shapes = [
        f'<path class="grid" d="M0 0H{_WIDTH}M0 {_HEIGHT / 2}H{_WIDTH}M0 {_HEIGHT}H{_WIDTH}"/>'
    ]
    legend = []
    for field, label in _CURVES.items():
        if path := _path([getattr(moment, field) for moment in moments], step):
            shapes.append(f'<path class="curve {field}" d="{path}"/>')
            legend.append(f'<span class="key {field}">{label}</span>')
    position = 0
    for state, run in groupby(moment.state for moment in moments):
        length = len(list(run))
        shapes.append(
            f'<rect x="{position * step:.1f}" y="{_HEIGHT + 5}" width="{length * step:.1f}" '
            f'height="{_BAND}" fill="{state.colour}"><title>{state.name}</title></rect>'
        )
        position += length
    return (
        '<figure class="chart"><div class="scale"><span>100%</span><span>0</span></div>'
        f'<svg viewBox="0 -2 {_WIDTH} {_HEIGHT + _BAND + 7}" preserveAspectRatio="none" role="img" '
        f'aria-label="Activity and state over time">{"".join(shapes)}</svg>'
        f"<figcaption><span>{escape(left)}</span><span>{''.join(legend)}</span>"
        f"<span>{escape(right)}</span></figcaption></figure>"
    )


def _path(values: Sequence[float | None], step: float) -> str:
    commands = []
    drawing = False
    for position, value in enumerate(values):
        if value is not None:
            height = f"{(1 - value) * _HEIGHT:.1f}"
            if not drawing:
                commands.append(f"M{position * step:.0f} {height}")
            commands.append(f"L{(position + 1) * step:.0f} {height}")
        drawing = value is not None
    return "".join(commands)
