"""A file in which `srun -l` or pdsh has mixed the lines of several nodes, each behind its name."""

from __future__ import annotations

import marshal
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, cast

from gpueff.errors import InputError
from gpueff.formats.lines import Lines
from gpueff.formats.rounds import LogFacts, Part, Round
from gpueff.formats.stamps import PREFIX
from gpueff.formats.tables.headers import parse_header
from gpueff.model import UNIDENTIFIED_PREFIX, DeviceKey, Reading

Reader = Callable[[Lines, LogFacts], Iterator[Part]]
# The numbers of some lines, and the lines with breaks between them.
_Batch = tuple[list[int], str]

_LABEL = re.compile(r" *([A-Za-z\d][\w.-]{0,80}):(?: |$)", re.ASCII)
_MOST_LABELS = 4096
_LINES_IN_MEMORY = 10_000
# Of the lines without a label, headers and dates speak for all nodes. The rest may be a log too.
_EVERYONE, _NOBODY = "*", ""
_LIKE_A_ROW = re.compile(r"\W*\d[^,;\s]*[,;\s]+[^,;\s]+[,;\s]+\S")


def _label(line: str) -> re.Match[str] | None:
    found = _LABEL.match(line)
    # Seconds since the epoch are a time, and no task's number.
    return None if found and len(found[1]) > 9 and PREFIX.match(line) else found


def is_labelled(head: Sequence[str]) -> bool:
    lines = [line for line in head if line.strip()]
    return sum(_label(line) is not None for line in lines) > 0.4 * len(lines) > 0


def read_labelled(lines: Iterable[str], read: Reader, facts: LogFacts) -> Iterator[Part]:
    """Each node's lines are a log of their own, which `read` gets whole."""
    errors: list[tuple[int, InputError]] = []
    # The label that each card came from.
    cards: dict[str, str] = {}
    try:
        with tempfile.TemporaryFile() as file:
            spool = _Spool(file, lines, facts)
            for label in spool.labels():
                own = LogFacts(f"{facts.name}, the lines of {label}" if label else facts.name)
                rounds = read(Lines(spool.texts(label, own)), own)
                try:
                    first = next(rounds)
                except InputError as error:
                    # What srun itself says, or a task that does not log its GPUs.
                    errors.append((spool.counts[label], error))
                    _skip(label, error, spool, facts)
                    continue
                yield from _on_node(first, rounds, label, own, cards, facts)
                _add(own, facts, spool, label)
    except OSError as error:
        raise InputError(
            f"{facts.name}: sorting its lines by node in a temporary file: {error}"
        ) from None
    if errors and not cards:
        raise max(errors, key=lambda pair: pair[0])[1]


def _skip(label: str, error: InputError, spool: _Spool, facts: LogFacts) -> None:
    rows = facts.skipped_rows
    for number, line in spool.lines(label, alone=True):
        if line.strip():
            text = f"{label}: {line}" if label else line
            facts.skip(number, text, "not part of a log", row=bool(_LIKE_A_ROW.match(line)))
    if facts.skipped_rows - rows > max(1, spool.counts[label] / 2):
        facts.note(f"Left out: {error}.")


def _on_node(
    first: Part,
    rest: Iterable[Part],
    label: str,
    own: LogFacts,
    cards: dict[str, str],
    facts: LogFacts,
) -> Iterator[Part]:
    facts.format, facts.clock = facts.format or own.format, facts.clock or own.clock
    bases: tuple[Reading, ...] = ()
    renamed: dict[int, Reading] = {}
    keys: dict[DeviceKey, DeviceKey] = {}
    named = bases
    for each in chain([first], rest):
        if each.bases != bases:
            bases, renamed = each.bases, {}
            for place, base in enumerate(bases):
                device = base.device
                node = own.nodes.get(device.uuid, f"task {label}" if label.isdecimal() else label)
                if not device.identified:
                    uuid = f"{UNIDENTIFIED_PREFIX}{device.index}-{device.mig}-{node}"
                    device = device._replace(uuid=uuid)
                if cards.setdefault(device.uuid, label) != label:
                    facts.note(
                        "Several tasks logged the same GPU; only the first one's rows count."
                    )
                    continue
                facts.nodes |= {device.uuid: node} if node else {}
                renamed[place], keys[base.device.key] = base._replace(device=device), device.key
            named = tuple(renamed.values())
        claims = {keys[key]: held for key, held in each.claims.items() if key in keys}
        if named:
            kept = each if len(named) == len(bases) else _of_devices(each, list(renamed))
            yield kept._replace(bases=named, claims=claims, stream=label)
    identified = own.nodes or all(base.device.identified for base in bases)
    if label.isdecimal() and not identified and len(set(cards.values())) > 1:
        facts.note(
            "Each task's GPUs count as its own. If the tasks of one node see the same GPUs, add "
            "uuid to --query-gpu."
        )


def _of_devices(part: Part, places: list[int]) -> Part:
    if isinstance(part, Round):
        return part._replace(rows=[part.rows[place] for place in places])
    return part._replace(values=part.values[:, places])


def _add(own: LogFacts, facts: LogFacts, spool: _Spool, label: str) -> None:
    for example in own.skipped_examples:
        number, _ = next(islice(spool.lines(label), example.line - 1, None))
        facts.skip(number, example.text, example.reason, row=False)
    facts.skipped_lines += own.skipped_lines - len(own.skipped_examples)
    facts.skipped_rows += own.skipped_rows
    facts.impossible_values += own.impossible_values
    facts.segments = max(facts.segments, own.segments)
    for note in own.notes:
        facts.note(note)


class _Spool:
    """Sorts numbered lines by label into a file, so that memory does not grow with the log."""

    def __init__(self, file: IO[bytes], lines: Iterable[str], facts: LogFacts) -> None:
        self._file = file
        # By label and by the first line of a batch: where in the file that part is, and its size.
        self._parts: dict[str, dict[int, tuple[int, int]]] = {}
        self.counts: dict[str, int] = {}
        # By what stands before the first colon.
        self._labels: dict[str, str] = {}
        lines, first = iter(lines), 1
        while batch := self._sorted(islice(lines, _LINES_IN_MEMORY), first):
            for label, own in batch.items():
                place = file.tell(), file.write(marshal.dumps(own))
                self._parts.setdefault(label, {})[first] = place
                self.counts[label] = self.counts.get(label, 0) + len(own[0])
            first += _LINES_IN_MEMORY
        self._unterminated_line = facts.lines if facts.unterminated else None

    def labels(self) -> list[str]:
        return sorted(self._parts.keys() - {_EVERYONE}, key=lambda label: (len(label), label))

    def lines(self, label: str, *, alone: bool = False) -> Iterator[tuple[int, str]]:
        for numbers, text in self._batches([label] if alone else [label, _EVERYONE]):
            yield from zip(numbers, text.split("\n"), strict=True)

    def texts(self, label: str, own: LogFacts) -> Iterator[str]:
        for numbers, text in self._batches([label, _EVERYONE]):
            if numbers[-1] != self._unterminated_line:
                yield text
                continue
            *before, last = text.rsplit("\n", 1)
            yield from before
            own.unterminated = True
            yield last

    def _sorted(self, lines: Iterable[str], first: int) -> dict[str, _Batch]:
        labels = self._labels
        batch: dict[str, tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
        for number, line in enumerate(lines, first):
            start, colon, rest = line.partition(": ")
            label = labels.get(start) if colon else None
            if label is None:
                if len(labels) < _MOST_LABELS and (found := _label(line)):
                    label = labels[start] = found[1]
                else:
                    shared = PREFIX.fullmatch(line) or parse_header(line)
                    label, rest = _EVERYONE if shared else _NOBODY, line
            numbers, texts = batch[label]
            numbers.append(number)
            texts.append(rest)
        return {label: (numbers, "\n".join(texts)) for label, (numbers, texts) in batch.items()}

    def _batches(self, labels: Sequence[str]) -> Iterator[_Batch]:
        """The lines of those labels, in their order in the log."""
        parts = [self._parts.get(label, {}) for label in labels]
        for first in sorted(set().union(*parts)):
            found = [self._read(*own[first]) for own in parts if first in own]
            if len(found) > 1:
                pairs = (zip(numbers, text.split("\n"), strict=True) for numbers, text in found)
                by_number = dict(chain.from_iterable(pairs))
                numbers = sorted(by_number)
                found = [(numbers, "\n".join([by_number[number] for number in numbers]))]
            yield found[0]

    def _read(self, offset: int, size: int) -> _Batch:
        self._file.seek(offset)
        return cast(_Batch, marshal.loads(self._file.read(size)))
