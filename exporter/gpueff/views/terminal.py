"""What every terminal view shares: the console, safe text, state colours, bars and figures."""

from __future__ import annotations

import io
import sys
from collections.abc import Mapping

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpueff.analysis import states
from gpueff.analysis.evidence import as_percent
from gpueff.analysis.states import STATES, Group

NOT_MEASURED = "-"

# A group wears the colour of its best-known state.
GROUP_COLOURS = {
    Group.FREE: states.FREE.colour,
    Group.WASTED: states.IDLE_WITH_PROCESS.colour,
    Group.COULD_BE_FASTER: states.STARVED.colour,
    Group.EFFICIENT: states.COMPUTE_BOUND.colour,
    Group.NOT_KNOWN: states.BUSY.colour,
}


def open_console(*, stderr: bool = False) -> Console:
    """A console on which a string is never markup. Style comes from `Text` objects alone."""
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="replace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Text from outside, with escapes, line breaks and direction marks spelt out, as in \\x1b."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def safe(text: str, style: str = "") -> Text:
    """A name, path or message from outside, fit to print or to put in a cell."""
    return Text(printable(text), style)


def state_text(name: str) -> Text:
    """A state's name in its colour. One from a newer gpueff is shown plain."""
    return safe(name, STATES[name].colour if name in STATES else "")


def percent(value: float | None) -> str:
    """A share for a cell: 57%, 0.8%, or a dash where it was not measured."""
    return NOT_MEASURED if value is None else as_percent(value)


def gibibytes(value: float | None) -> str:
    return NOT_MEASURED if value is None else f"{value / 2**30:.1f}"


def span(seconds: float) -> str:
    """A length of time in its two largest units: 45 s, 10 min 5 s, 6 d 23 h."""
    if seconds < 9.95:
        return f"{round(seconds, 1):g} s"
    rest = round(seconds)
    parts: list[str] = []
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(part for part in parts[:2] if part)


def bar(value: float | None, width: int, colour: str = "", *, ascii_only: bool = False) -> Text:
    """A share as a bar of `width` cells; blank where it was not measured.

    Pass `console.options.ascii_only`.
    """
    if value is None:
        return Text(" " * width)
    full, empty = "#." if ascii_only else "█░"
    cells = round(max(0.0, min(1.0, value)) * width)
    return Text.assemble((full * cells, colour), (empty * (width - cells), "dim"))


def state_bar(amounts: Mapping[str, float], width: int, *, ascii_only: bool = False) -> Text:
    """One bar of `width` cells, divided among states by their seconds or shares."""
    total, so_far, drawn = sum(amounts.values()), 0.0, Text()
    if not total:
        return Text(" " * width)
    for name, amount in amounts.items():
        so_far += amount
        cells = round(so_far / total * width) - len(drawn)
        drawn.append(("#" if ascii_only else "█") * cells, STATES[name].colour)
    return drawn


def plain_table(*, header: bool = True, expand: bool = False) -> Table:
    """A table without lines, with two spaces between columns."""
    return Table(box=None, pad_edge=False, show_header=header, header_style="bold", expand=expand)
