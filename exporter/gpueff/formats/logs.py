"""Opens any log that gpueff reads. Its format is told by its content, never by its name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, takewhile
from operator import eq

from gpueff.errors import InputError
from gpueff.formats import saved_pages
from gpueff.formats.exports.headers import JSON, ExportHeader, find_export_header, is_query_json
from gpueff.formats.labelled import is_labelled, read_labelled
from gpueff.formats.lines import STANDARD_INPUT, Lines, Progress, read_text, split_lines
from gpueff.formats.mixed_nodes import of_one_node
from gpueff.formats.pacing import StampedPart, pace
from gpueff.formats.pmon import is_pmon_header, read_pmon
from gpueff.formats.recording_reader import is_recording_line, recording_parts
from gpueff.formats.rounds import LogFacts, LogOptions, Part, Round, as_rounds, first_round
from gpueff.formats.saved_pages import are_many_dated_pages, is_page_line, read_pages
from gpueff.formats.screens import is_of_a_gpu, is_screen_row, read_screens
from gpueff.formats.tables.headers import parse_header
from gpueff.formats.tables.reader import read_table, trial_rows
from gpueff.model import Reading

# A page may open with the metrics of its exporter's runtime.
_SNIFFED_LINES = 500
# What only values can tell, such as a unit, is told from minutes of 8 GPUs at 10 Hz.
_HEAD_LINES, _HEAD_CHARACTERS = 20_000, 3_000_000
_LINES_AT_ONCE = 1000
_NOTICEABLE_ROWS = 0.01


def open_log(
    path: str, options: LogOptions, progress: Progress | None = None
) -> tuple[LogFacts, Iterator[Round]]:
    """Nothing is read until the rounds are. They raise InputError, also if there is none."""
    facts, parts = _open(path, options, progress)
    return facts, as_rounds(parts)


def open_log_in_blocks(
    path: str, options: LogOptions, progress: Progress | None = None
) -> tuple[LogFacts, Iterator[Part]]:
    """The same rounds, but most of a long log's as blocks, which are much faster to read."""
    return _open(path, options._replace(in_blocks=True), progress)


def _open(
    path: str, options: LogOptions, progress: Progress | None
) -> tuple[LogFacts, Iterator[Part]]:
    facts = LogFacts("standard input" if path == STANDARD_INPUT else path)
    rounds = _rounds(path, options, facts, progress)
    return facts, _with_model(rounds, options.model, facts) if options.model else rounds


def _rounds(
    path: str, options: LogOptions, facts: LogFacts, progress: Progress | None
) -> Iterator[Part]:
    pieces = read_text(path, facts, progress)
    start = next(pieces)
    pieces = chain([start], pieces)
    if is_query_json(start):
        rounds = _query_json(pieces, options, facts)
    else:
        rounds = _of_lines(options, split_lines(pieces, facts), facts, may_be_labelled=True)
    yield from rounds
    if facts.skipped_rows > max(1, _NOTICEABLE_ROWS * facts.lines):
        facts.note(
            f"{facts.skipped_rows:,} of {facts.lines:,} lines look like readings but could not be "
            "read. The figures rest on the others."
        )


def _of_lines(
    options: LogOptions, rest: Lines, facts: LogFacts, *, may_be_labelled: bool = False
) -> Iterator[Part]:
    head, size = [], 0
    for line in islice(rest, _HEAD_LINES):
        head.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS:
            break
    lines, top = _in_step(head, rest, facts), head[:_SNIFFED_LINES]
    rounds: Iterator[Part]
    if any(map(is_recording_line, top)):
        rounds = recording_parts(lines, options, facts)
    elif may_be_labelled and is_labelled(top):
        rounds = read_labelled(lines, partial(_of_lines, options), facts)
    elif header := find_export_header(top):
        rounds = _csv_export(lines, header, options, facts)
    elif any(map(is_page_line, top)):
        long = size > _HEAD_CHARACTERS or len(head) == _HEAD_LINES
        if long and are_many_dated_pages(head):
            rounds = _many_pages(lines, options, facts)
        else:
            rounds = pace(read_pages(lines, facts), options.interval, facts)
    else:
        stamped = of_one_node(_by_rows(lines, head, options, facts), _loops(top), facts)
        rounds = pace(stamped, options.interval, facts)
    first = next(rounds, None)
    if first is None:
        why = "".join(f"; line {each.line}: {each.reason}" for each in facts.skipped_examples[:1])
        raise InputError(f"{facts.name}: it holds no reading of a GPU{why}")
    if facts.clock == "relative" and _like_days(first):
        raise InputError(
            f"{facts.name}: its times look like a spreadsheet's count of days; save them as dates"
        )
    yield first
    yield from rounds


def _like_days(part: Part) -> bool:
    """Between the years 2009 and 2064, and too close together to be seconds."""
    first = first_round(part)
    return 40_000 < (first.time or 0.0) < 60_000 and first.seconds < 0.005


# Only series are worth the time that numpy takes to load.
def _csv_export(
    lines: Iterable[str], header: ExportHeader, options: LogOptions, facts: LogFacts
) -> Iterator[Part]:
    from gpueff.formats.exports.collection import series_rounds
    from gpueff.formats.exports.csv_series import read_csv_series

    facts.format = header.format
    return series_rounds(read_csv_series(lines, header, options, facts), options, facts)


def _many_pages(lines: Iterable[str], options: LogOptions, facts: LogFacts) -> Iterator[Part]:
    from gpueff.formats.exports.collection import series_rounds
    from gpueff.formats.exports.page_series import read_page_series

    facts.format = saved_pages.FORMAT
    return series_rounds(read_page_series(lines, facts), options, facts)


def _query_json(pieces: Iterable[str], options: LogOptions, facts: LogFacts) -> Iterator[Part]:
    from gpueff.formats.exports.collection import series_rounds
    from gpueff.formats.exports.query_json import read_query_json

    facts.format = JSON
    return series_rounds(read_query_json(pieces, facts), options, facts)


def _by_rows(
    lines: Iterable[str], head: Sequence[str], options: LogOptions, facts: LogFacts
) -> Iterator[StampedPart]:
    # A job's output often has one screen above its log, or a table below its screens.
    screen_rows = sum(map(is_screen_row, head))
    # Each line of a screen would be tried as a header, which takes long.
    others = [line for line in head if not is_of_a_gpu(line)] if screen_rows else head
    if screen_rows > sum(1 for _ in islice(trial_rows(others, options), screen_rows)):
        return read_screens(lines, options, facts)
    if any(map(is_pmon_header, head[:_SNIFFED_LINES])):
        return read_pmon(lines, facts, head, in_blocks=options.in_blocks)
    return read_table(lines, options, facts, head)


def _loops(top: Sequence[str]) -> int:
    """How often the first header comes before any row does."""
    for place, line in enumerate(top):
        if header := parse_header(line):
            return sum(1 for _ in takewhile(partial(eq, header), map(parse_header, top[place:])))
    return 1


def _in_step(head: list[str], rest: Lines, facts: LogFacts) -> Lines:
    """All lines again. If looking ahead reached the last one, that is told only when it comes."""

    def last() -> Iterator[str]:
        facts.unterminated = True
        yield head[-1]

    before, after = (head[:-1], last()) if facts.unterminated else (head, rest.texts())
    facts.unterminated = False
    starts = range(0, len(before), _LINES_AT_ONCE)
    return Lines(chain(("\n".join(before[n : n + _LINES_AT_ONCE]) for n in starts), after))


def _with_model(rounds: Iterable[Part], model: str, facts: LogFacts) -> Iterator[Part]:
    bases: tuple[Reading, ...] = ()
    named = bases
    for each in rounds:
        if each.bases != bases:
            bases = each.bases
            named = tuple(
                base._replace(device=base.device._replace(model=_whole(base) or model))
                for base in bases
            )
            if any(base.device.model != model for base in named):
                facts.note("The log names its GPUs' model, so --model is not used for them.")
        yield each._replace(bases=named)


def _whole(base: Reading) -> str:
    """nvidia-smi's screen cuts a long name short."""
    return "" if base.device.model.endswith("...") else base.device.model
