"""A column's values from its cells, as its `Cells` give them one by one."""

from __future__ import annotations

import numpy as np

from gpueff.formats.blocks import Floats
from gpueff.formats.bulk.numbers import each_read, plain_numbers
from gpueff.formats.bulk.texts import Texts
from gpueff.formats.dcgm_columns import without_blanks
from gpueff.formats.tables.cells import Cells, PlainNumbers

_EXAMPLES = 16


def column_values(texts: Texts, cells: Cells) -> Floats:
    """NaN for a blank. UNREAD for what is no value or an impossible one, which is not counted."""

    def read(text: str) -> float | None:
        return cells[text] if text in cells else cells.possible(text)

    # Some may be blanks, or headings.
    examples = texts.take(slice(-_EXAMPLES, None)).strings()
    form = next(filter(None, map(cells.plain_numbers, examples)), None)
    if not form:
        return each_read(texts, read)
    values = _by_digits(texts, form)
    # Cells keep the greatest number that they have seen.
    values[values.argmax()] = 0
    others = np.flatnonzero(values == 0)
    values[others] = each_read(texts.take(others), read)
    return values


def _by_digits(texts: Texts, form: PlainNumbers) -> Floats:
    """For values that hardly repeat. 0 for a cell of another form, or one that has to be judged."""
    data, ending = texts.data, form.ending.encode()
    ends = np.maximum(texts.starts, texts.ends - len(ending))
    numbers = plain_numbers(texts.between(texts.starts, ends).unindented(), form.points)
    values = without_blanks(numbers) * form.scale
    sound = np.isfinite(values) & (values <= form.highest)
    for place, byte in enumerate(ending):
        sound &= data.take(ends + place, mode="clip") == byte
    return np.where(sound, values, 0.0)
