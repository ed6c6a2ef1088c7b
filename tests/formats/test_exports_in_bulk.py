"""Exports read a batch at a time give what they give line by line, whatever is wrong with them."""

import json
import random
import tempfile
from datetime import datetime

import numpy as np
import pytest

from gpueff.errors import InputError
from gpueff.formats.bulk import texts
from gpueff.formats.exports import csv_series, page_series, query_json, spool
from gpueff.formats.logs import open_log, open_log_in_blocks
from gpueff.formats.rounds import LogOptions, as_rounds

SEEDS = range(12)
START = 1767571200
NAMES = ("DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_SM_ACTIVE", "DCGM_FI_DEV_POWER_USAGE", "go_threads")
ODD_VALUES = ("", "NaN", "+Inf", "-3", "1e-05", "N/A", "45%", "900%", "x", "01", "1.2.3", "1.234")
ODD_VALUES += ("2147483632", "0,5", " 1", "1 2", "é", "0." + "3" * 40, '1"', "1,234", "1.234 ")
CLOCKS = (
    lambda time: datetime.fromtimestamp(time).isoformat(),
    lambda time: datetime.fromtimestamp(time).isoformat(" ", "milliseconds") + "+02:00",
    lambda time: f"{datetime.fromtimestamp(time):%a %b %d %H:%M:%S %Y}",
    lambda time: f"{time:.3f}",
    lambda time: f"{time * 1000:.0f}",
    lambda time: f"{datetime.fromtimestamp(time):%H:%M:%S}",
)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("gpueff.formats.lines._CHUNK_BYTES", 8000)
    monkeypatch.setattr("gpueff.formats.logs._HEAD_LINES", 300)
    monkeypatch.setattr(csv_series, "_CHARACTERS_AT_ONCE", 10_000)
    monkeypatch.setattr(page_series, "_CHARACTERS_AT_ONCE", 10_000)
    monkeypatch.setattr(spool, "_SAMPLES_AT_ONCE", 700)
    monkeypatch.setattr(spool, "_IN_MEMORY", 5000)
    monkeypatch.setattr(query_json, "_CHARACTERS_AT_ONCE", 500)


def samples(chance, seconds):
    """With a gap, and a GPU that comes and goes."""
    for second in range(seconds):
        time = START + second + 40 * (second > 90) + chance.choice([0, 0.125, 0.25])
        for gpu in (0, 1, 2) if second // 70 % 2 else (0, 1):
            for name, most in zip(NAMES, (100, 1, 700, 9), strict=True):
                value = str(round(chance.random() * most, chance.choice([0, 2, 6, 17])))
                yield (
                    time,
                    name,
                    gpu,
                    chance.choice(ODD_VALUES) if chance.random() < 0.004 else value,
                )


def damaged(chance, lines, whole=30):
    spoilt = lines[:whole]
    for line in lines[whole:]:
        if chance.random() < 0.01:
            cut, other = chance.randrange(len(line)), chance.choice(lines)
            line = chance.choice([line[:cut], line[cut:], line[:cut] + other, "", lines[0], ",,,"])
        spoilt.append(line)
    return chance.choice(["\n", "\r\n"]).join(spoilt)[: -chance.randint(1, 5)]


def as_csv(chance, rows):
    delimiter, always = chance.choice(",,;\t"), chance.random() < 0.3

    commas = delimiter == ";" and chance.random() < 0.6

    def cell(text):
        text = text.replace(".", ",") if commas and len(text) < 10 else text
        needed = delimiter in text or '"' in text
        return '"' + text.replace('"', '""') + '"' if always or needed else text

    return damaged(chance, [delimiter.join(map(cell, row)) for row in rows])


def long_csv(chance, clock):
    rows = list(samples(chance, 250))
    if chance.random() < 0.5:
        rows.sort(key=lambda row: row[1:3])
    names = chance.choice([["metric_name", "gpu_id", "Hostname"], ["metric"]])
    names = chance.sample(["timestamp", "value", "comment", *names], len(names) + 3)
    cells = [
        {
            "timestamp": clock(time), "value": value, "comment": str(chance.random()),
            "metric_name": name, "gpu_id": str(gpu), "Hostname": "n1",
            "metric": f'{name}{{gpu="{gpu}",Hostname="n1"}}',
        }
        for time, name, gpu, value in rows
    ]  # fmt: skip
    return as_csv(chance, [names, *([own[name] for name in names] for own in cells)])


def wide_csv(chance, clock):
    table = {}
    for time, name, gpu, value in samples(chance, 700):
        table.setdefault(time, {})[f'{name}{{gpu="{gpu}"}}'] = value
    names = sorted({name for row in table.values() for name in row})
    rows = ([clock(time), *(row.get(name, "") for name in names)] for time, row in table.items())
    return as_csv(chance, [["Time", *names], *rows])


def pages(chance, clock):
    lines, before = [], None
    for time, name, gpu, value in samples(chance, 250):
        if time != before:
            lines += [clock(before := time), "# HELP go_threads Threads {now}.", "", "go_info 1"]
        lines.append(f'{name}{{gpu="{gpu}",UUID="GPU-{gpu}",modelName="NVIDIA H100"}} {value}')
    return damaged(chance, [line or " " * chance.randint(1, 2) for line in lines], 300)


def answer(chance):
    series = {}
    for time, name, gpu, value in samples(chance, 250):
        sound = value in ("NaN", "1e-05", "-3") or value not in ODD_VALUES or chance.random() < 0.2
        series.setdefault((name, gpu), []).append([time, value if sound else "0"])
    result = [
        {"metric": {"__name__": name, "gpu": str(gpu)}, "values": points}
        for (name, gpu), points in series.items()
    ]
    form = chance.choice([{}, {"indent": 1}, {"separators": (",", ":")}])
    text = json.dumps({"data": {"resultType": "matrix", "result": result}}, **form)
    for _ in range(2):
        cut = chance.randrange(200, len(text))
        text = text[:cut] + text[cut + chance.randint(1, 30) :]
    return text[: -chance.randint(1, 50)]


def read(folder, text, opener=open_log_in_blocks):
    (path := folder / "export").write_bytes(text.encode())
    facts, parts = opener(str(path), LogOptions())
    return list(as_rounds(parts)), facts


def results_of(monkeypatch, owner, name):
    function, results = getattr(owner, name), []

    def watched(*arguments):
        results.append(function(*arguments))
        return results[-1]

    monkeypatch.setattr(owner, name, watched)
    return results


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("writer", [long_csv, wide_csv])
def test_a_csv_by_column_is_what_it_is_by_line(tmp_path, monkeypatch, writer, seed):
    text = writer(random.Random(seed), CLOCKS[seed % len(CLOCKS)])
    expected = read(tmp_path, text, open_log)
    by_line = results_of(monkeypatch, csv_series._CsvReader, "_cells")
    assert read(tmp_path, text) == expected
    assert expected[1].skipped_lines
    assert len(by_line) < 100 + expected[1].lines / 8


@pytest.mark.parametrize("seed", SEEDS)
def test_pages_by_batch_are_what_they_are_by_line(tmp_path, monkeypatch, seed):
    text = pages(random.Random(seed), CLOCKS[seed % 3])
    by_line = results_of(monkeypatch, page_series._Reader, "one")
    found = read(tmp_path, text)
    assert 0 < len(by_line) < found[1].lines / 2
    monkeypatch.setattr(
        page_series._Reader,
        "together",
        lambda _, batch: (np.full(batch.size, page_series._UNKNOWN), np.zeros(batch.size)),
    )
    assert found == read(tmp_path, text)


@pytest.mark.parametrize("seed", SEEDS)
def test_plain_points_are_what_the_json_module_finds(tmp_path, monkeypatch, seed):
    text = answer(random.Random(seed))
    plain = results_of(monkeypatch, query_json, "_plain")
    found = read(tmp_path, text)
    assert sum(map(bool, plain)) > 3
    monkeypatch.setattr(query_json, "_plain", lambda *_: None)
    assert found == read(tmp_path, text)


def test_texts_that_hash_alike_or_are_cut_off_stay_apart(monkeypatch):
    monkeypatch.setattr(texts, "_HASH_FACTORS", texts._HASH_FACTORS * np.uint64(0))
    lines = ["x" * 3000 + "a", "x" * 3000 + "b", "", "a", "a\0", "b", "a", "é"]
    for own in (lines, lines[2:], lines[3:]):
        distinct, places = texts.Texts.of(own).distinct()
        assert [distinct[place] for place in places] == own


def test_each_formatted_value_that_cannot_be_is_counted(tmp_path):
    rows = (f"{START + n},{900 if n % 100 == 50 else 45}%\n" for n in range(300))
    text = "Time,DCGM_FI_DEV_GPU_UTIL gpu 0\n" + "".join(rows)
    assert read(tmp_path, text)[1].impossible_values == 3


def test_without_a_temporary_folder_a_long_export_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="set TMPDIR"):
        read(tmp_path, answer(random.Random(0)))
