"""Exports read a batch at a time give what they give line by line, whatever is wrong with them."""

import json
import random
import re
import tempfile
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pytest

from gpueff.errors import InputError
from gpueff.formats.bulk import UNREAD, texts
from gpueff.formats.bulk.numbers import EXPONENTS, plain_numbers
from gpueff.formats.bulk.times import seconds_of
from gpueff.formats.exports import csv_series, page_series, query_json, spool
from gpueff.formats.logs import open_log, open_log_in_blocks
from gpueff.formats.rounds import LogOptions, as_rounds
from gpueff.formats.stamps import parse_stamp, parse_time_cell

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


def two_days(form, pods):
    """The pods take turns on one GPU. The dates read two ways, so only their times count."""
    names = [f'{NAMES[0]}{{gpu="0",pod="{pod}",namespace="ml"}}' for pod in pods]
    cells = ['"' + name.replace('"', '""') + '"' for name in names]
    yield {"wide": ",".join(["Time", *cells]), "long": "timestamp,metric,value", "pages": "#"}[form]
    for minute in range(2880):
        time = f"{datetime(2026, 1, 5, 8) + timedelta(minutes=minute):%m/%d/%Y %T}"
        own = minute * len(pods) // 2880
        yield {
            "wide": ",".join([time, *("50" * (place == own) for place in range(len(pods)))]),
            "long": f"{time},{cells[own]},50",
            "pages": f"{time}\n{names[own]} 50",
        }[form]


@pytest.mark.parametrize(("form", "pods"), [("wide", "abcd"), ("pages", "abcd"), ("long", "a")])
def test_a_series_that_starts_after_midnight_is_on_its_day(tmp_path, form, pods):
    rounds, _ = read(tmp_path, "\n".join(two_days(form, pods)) + "\n")
    assert [each.time for each in rounds] == [8 * 3600 + 60 * minute for minute in range(2880)]


def turns(first_hour, minutes_of_pods):
    """The rounds' times, and a long CSV that has only their time of day."""
    rows = [(60 * (60 * first_hour + n), pod) for pod, own in minutes_of_pods.items() for n in own]
    lines = [
        f"{datetime(2026, 1, 5) + timedelta(seconds=time):%T},{NAMES[0]},0,{pod},ml,50\n"
        for time, pod in rows
    ]
    return sorted(time for time, _ in rows), "time,metric,gpu,pod,namespace,value\n" + "".join(
        lines
    )


@pytest.mark.parametrize(
    ("first_hour", "pods"),
    [
        (22, {"a": range(30), "b": range(30, 240)}),
        (22, {"a": range(110), "b": range(125, 240)}),
        (22, {"b": range(125, 240), "a": range(110)}),
        (4, {"a": range(900), "b": range(900, 1100)}),
    ],
)
def test_pods_that_take_turns_keep_their_order_around_midnight(tmp_path, first_hour, pods):
    times, text = turns(first_hour, pods)
    assert [each.time for each in read(tmp_path, text)[0]] == times


def test_most_of_a_day_that_may_begin_with_either_pod_is_refused(tmp_path):
    with pytest.raises(InputError, match="on which day each series starts"):
        read(tmp_path, turns(12, {"a": range(710), "b": range(725, 1380)})[1])


def test_rows_that_do_not_tell_the_day_of_a_series_are_refused(tmp_path):
    with pytest.raises(InputError, match="on which day each series starts"):
        read(tmp_path, "\n".join(two_days("long", "abcd")) + "\n")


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


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("2026-01-05T12:00:{:02}.1234", "2026-01-05T12:00:30+0100"),
        ("2026-01-05T12:00:{:02} Z", "2026-01-05T12:00:30.1"),
        ("2026-01-05 12:00:{:02} 2026-01-05 13:00", "2026-01-05 12:00:30 2026-01-05 13:00"),
        ("17675712{:02}", "1.767572e9"),
        ("17675712{:02}.00", "1.767571230e9"),
        ("17675712{:02}", "17675712\0\0"),
    ],
)
def test_a_time_that_only_looks_like_the_others_is_read_as_itself(usual, odd):
    own = [usual.format(second) for second in range(60)]
    own[30] = odd

    def one(text):
        try:
            return parse_stamp(text).seconds
        except ValueError:
            return UNREAD

    assert seconds_of(texts.Texts.of(own), parse_stamp, "date").tolist() == list(map(one, own))


def test_milliseconds_from_some_start_are_rounded_as_they_are_one_by_one():
    own, parse = [str(count) for count in range(1000, 2001)], partial(parse_time_cell, unit=0.001)
    found = seconds_of(texts.Texts.of(own), parse, "relative")
    assert found.tolist() == [parse(text).seconds for text in own]


@pytest.mark.parametrize("marks", ["", ".", ".,", "." + EXPONENTS])
def test_a_plain_number_is_what_float_gives(marks):
    chance = random.Random(0)
    own = [str(chance.randrange(10 ** chance.randint(1, 30))) for _ in range(2000)]
    own += [repr(chance.random() * 10 ** chance.randint(-9, 20)) for _ in range(2000)]
    own += ["", "1,5", "1 ", " 1", "1 2", "-1", "5.", "1\0", "1é1", "9" * 32, "9007199254740993"]
    form = re.compile(rf"\d([\d{re.escape(marks)}]{{0,29}}\d)?")
    expected = [float(text.replace(",", ".")) if form.fullmatch(text) else UNREAD for text in own]
    assert plain_numbers(texts.Texts.of(own), marks).tolist() == expected


@pytest.mark.parametrize(
    ("delimiter", "odd"),
    [
        (",", '{},DCGM_FI_DEV_GPU_UTIL,0,a 5" disk,a 3" one,99'),
        (";", "{};DCGM_FI_DEV_GPU_UTIL;0;; 12,5"),
        (";", '{};DCGM_FI_DEV_GPU_UTIL;0;"a";  12,5'),
    ],
)
def test_quotes_and_blanks_mean_by_column_what_they_mean_by_line(tmp_path, delimiter, odd):
    lines = [f'{START + n},DCGM_FI_DEV_GPU_UTIL,0,"a",{n % 7}' for n in range(300)]
    lines = ["timestamp,metric_name,gpu_id,comment,value", *lines]
    lines = [line.replace(",", delimiter) for line in lines]
    lines[201] = odd.format(START + 200)
    text = "\n".join(lines) + "\n"
    assert read(tmp_path, text) == read(tmp_path, text, open_log)
