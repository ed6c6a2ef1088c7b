"""Opens any log that gpueff reads. Its format is told by its content, never by its name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from gpueff.errors import InputError
from gpueff.formats.lines import STANDARD_INPUT, Progress, read_lines
from gpueff.formats.pacing import pace
from gpueff.formats.recording_reader import is_recording_line, read_recording
from gpueff.formats.rounds import LogFacts, LogOptions, Round
from gpueff.formats.saved_pages import is_page_line, read_pages
from gpueff.formats.tables.reader import read_table
from gpueff.model import Reading

# A page may open with the metrics of its exporter's runtime.
_SNIFFED_LINES = 500
_SNIFFED_CHARACTERS = 2_000_000


def open_log(
    path: str, options: LogOptions, progress: Progress | None = None
) -> tuple[LogFacts, Iterator[Round]]:
    """Nothing is read until the rounds are. They raise InputError, also if there is none."""
    facts = LogFacts("standard input" if path == STANDARD_INPUT else path)
    rounds = _rounds(path, options, facts, progress)
    return facts, _with_model(rounds, options.model, facts) if options.model else rounds


def _rounds(
    path: str, options: LogOptions, facts: LogFacts, progress: Progress | None
) -> Iterator[Round]:
    rest = read_lines(path, facts, progress)
    head, size = [], 0
    for line in islice(rest, _SNIFFED_LINES):
        head.append(line)
        if (size := size + len(line)) > _SNIFFED_CHARACTERS:
            break
    lines = _in_step(head, rest, facts)
    if any(map(is_recording_line, head)):
        rounds = read_recording(lines, facts)
    elif any(map(is_page_line, head)):
        rounds = pace(read_pages(lines, facts), options.interval, facts)
    else:
        rounds = pace(read_table(lines, options, facts), options.interval, facts)
    first = next(rounds, None)
    if first is None:
        why = "".join(f"; line {each.line}: {each.reason}" for each in facts.skipped_examples[:1])
        raise InputError(f"{facts.name}: it holds no reading of a GPU{why}")
    yield first
    yield from rounds


def _in_step(head: list[str], rest: Iterator[str], facts: LogFacts) -> Iterable[str]:
    """All lines again. If looking ahead reached the last one, that is told only when it comes."""

    def last() -> Iterator[str]:
        facts.unterminated = True
        yield head[-1]

    if not facts.unterminated:
        return chain(head, rest)
    facts.unterminated = False
    return chain(head[:-1], last())


def _with_model(rounds: Iterable[Round], model: str, facts: LogFacts) -> Iterator[Round]:
    bases: tuple[Reading, ...] = ()
    named = bases
    for each in rounds:
        if each.bases != bases:
            bases = each.bases
            named = tuple(
                base._replace(device=base.device._replace(model=base.device.model or model))
                for base in bases
            )
            if any(base.device.model != model for base in named):
                facts.note("The log names its GPUs' model, so --model is not used for them.")
        yield Round(each.time, each.seconds, each.fields, named, *each[4:])
