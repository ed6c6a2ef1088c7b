"""The lines of a log: from a file or standard input, gzipped or not."""

from __future__ import annotations

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import cast

from gpueff.errors import InputError
from gpueff.formats.rounds import LogFacts
from gpueff.model import MEBIBYTE

STANDARD_INPUT = "-"
# Called with the bytes read so far; for a gzipped file, those on disk.
Progress = Callable[[int], None]

_CHUNK_BYTES = 128 * 1024
_SNIFFED_CHARACTERS = 1024
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")


class Lines:
    """Lines that can be gone through once: one by one, and from any on also many in one text."""

    def __init__(self, texts: Iterable[str]) -> None:
        """Each text is whole lines with breaks between them. An unterminated one comes alone."""
        self._texts = iter(texts)
        self._begun: Iterator[str] = iter(())
        self._lines = chain.from_iterable(map(self._begin, self._texts))

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def texts(self) -> Iterator[str]:
        """The rest."""
        if begun := list(self._begun):
            yield "\n".join(begun)
        yield from self._texts

    def _begin(self, text: str) -> Iterator[str]:
        self._begun = iter(text.split("\n"))
        return self._begun


def read_lines(path: str, facts: LogFacts, progress: Progress | None = None) -> Iterator[str]:
    """Lines without their breaks, in flat memory."""
    return iter(split_lines(read_text(path, facts, progress), facts))


def read_text(path: str, facts: LogFacts, progress: Progress | None = None) -> Iterator[str]:
    """In pieces that may end anywhere. Every line break is \\n."""
    chunks = _chunks(path, facts, progress)
    first = next(chunks, b"")
    # PowerShell's ">" writes UTF-16.
    wide = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder("utf-16" if wide else "utf-8-sig")("replace"), translate=True
    )
    text = decoder.decode(first)
    if _is_binary(text[:_SNIFFED_CHARACTERS]):
        raise InputError(
            f"{facts.name}: this is a binary file, not a log (save a spreadsheet as CSV, "
            "unpack an archive other than gzip, and save text as UTF-8)"
        )
    yield text
    yield from map(decoder.decode, chunks)
    yield decoder.decode(b"", final=True)


def split_lines(pieces: Iterable[str], facts: LogFacts) -> Lines:
    return Lines(_whole_lines(pieces, facts))


def _chunks(path: str, facts: LogFacts, progress: Progress | None) -> Iterator[bytes]:
    try:
        with sys.stdin.buffer if path == STANDARD_INPUT else Path(path).open("rb") as opened:
            file = cast(io.BufferedReader, opened)
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            done = 0
            while chunk := stream.read1(_CHUNK_BYTES):
                yield chunk
                done += len(chunk)
                if progress:
                    progress(file.tell() if file.seekable() else done)
    except EOFError:
        facts.note("The gzip data ends early; all before that was read.")
    except (zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{facts.name}: damaged gzip data: {error}") from None
    except OSError as error:
        raise InputError(f"{facts.name}: {error.strerror or error}") from None


def _is_binary(start: str) -> bool:
    """A stray control character is only a damaged line."""
    return len(_CONTROL.findall(start)) > len(start) / 50


def _whole_lines(pieces: Iterable[str], facts: LogFacts) -> Iterator[str]:
    rest = ""
    for piece in pieces:
        text = rest + piece
        # Text copied from a terminal or a web page brings colour codes and no-break spaces.
        text = _COLOUR.sub("", text) if "\x1b" in text else text
        whole, found, rest = text.replace("\u00a0", " ").rpartition("\n")
        # Only the line that began in an earlier piece can be this long.
        if (text.index("\n") if found else len(text)) > MEBIBYTE:
            raise InputError(
                f"{facts.name}: line {facts.lines + 1} is over 1 MiB long; this is no log"
            )
        if found:
            facts.lines += _breaks(whole) + 1
            yield whole
    if rest:
        facts.lines, facts.unterminated = facts.lines + 1, True
        yield rest


def _breaks(text: str) -> int:
    """`replace` skips from break to break, and so takes half the time that `count` does."""
    data = text.encode(errors="replace")
    return len(data) - len(data.replace(b"\n", b""))
