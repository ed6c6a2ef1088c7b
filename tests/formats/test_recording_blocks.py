"""A recording read in blocks gives what it gives line by line, whatever is wrong with it."""

import json
import random
import subprocess
import sys
from functools import cache

import pytest

from benchmarks.long_logs import job_recording_log
from gpueff.errors import InputError
from gpueff.formats import recording_blocks, recording_reader
from gpueff.formats.logs import open_log, open_log_in_blocks
from gpueff.formats.rounds import LogOptions, Round, as_rounds

ODD = (None, -1, 0.5, 1.01, 1e14, 1e300, 2147483632, float("nan"), True, "1", [], {}, 10**400)


@cache
def sound_lines():
    return list(job_recording_log(200))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(recording_reader, "_ROWS_BEFORE_BLOCKS", 16)
    monkeypatch.setattr(recording_blocks, "_ROWS_AT_ONCE", 200)


def spoil(chance, value):
    """Replaces or removes something, at any depth."""
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if isinstance(value[key], dict | list) and value[key] and chance.random() < 0.9:
        spoil(chance, value[key])
    elif chance.random() < 0.2:
        del value[key]
    else:
        value[key] = chance.choice(ODD)


def changed(chance, entry):
    if "rows" in entry and chance.random() < 0.3:
        chance.choice(entry["rows"])[chance.randrange(43)] = chance.choice(ODD[:7])
    for gpu in entry.get("gpus", ()):
        holder, roll = gpu["holders"][0], chance.random()
        if roll < 0.3:
            holder["utilization"] = chance.random()
        elif roll < 0.305:
            other = {"labels": {"workload": "other", "workload_kind": "process"}}
            news = [{"xids": [79]}, {"pids": []}, {"holders": [holder, other]}, {"holders": []}]
            gpu |= chance.choice([*news, {"holders": [holder, holder | {"memory_bytes": 1}]}])
    if chance.random() < (0.1 if "gpus" in entry else 0.02):
        spoil(chance, entry)
    line = json.dumps(entry)
    return line[: chance.randrange(len(line))] if chance.random() < 0.01 else line


def write(folder, lines, ending="\n"):
    (path := folder / "run.jsonl").write_bytes(ending.join(lines).encode())
    return str(path)


@pytest.mark.parametrize("seed", range(12))
def test_blocks_are_what_the_lines_are(tmp_path, seed):
    chance = random.Random(seed)
    header, *entries = map(json.loads, sound_lines())
    header["pressures"] = seed % 4 != 1
    if seed % 4 == 2:
        header["columns"][3:5] = "not_known_yet", "utilization"
    lines = [json.dumps(header), *(changed(chance, entry) for entry in entries)]
    lines += lines[:40] * (seed % 4 == 3)
    path = write(tmp_path, lines, chance.choice(["\n", "\r\n"]))
    facts, parts = open_log_in_blocks(path, LogOptions())
    parts = list(parts)
    expected_facts, expected = open_log(path, LogOptions())
    for found, own in zip(as_rounds(parts), expected, strict=True):
        assert (found.tick(), found.host) == (own.tick(), own.host)
    assert facts == expected_facts
    blocks = [part for part in parts if not isinstance(part, Round)]
    assert sum(len(block.times) for block in blocks) > 40
    assert not any(base.xids for block in blocks for base in block.bases)


def test_a_holders_new_memory_does_not_end_a_block(tmp_path):
    parts = open_log_in_blocks(write(tmp_path, sound_lines(), ""), LogOptions())[1]
    assert sum(isinstance(part, Round) for part in parts) < 15


def test_a_later_version_further_on_is_refused(tmp_path):
    path = write(tmp_path, [*sound_lines(), '{"gpueff_recording":2}'], "")
    with pytest.raises(InputError, match="upgrade gpueff"):
        list(open_log_in_blocks(path, LogOptions())[1])


def test_a_short_recording_loads_no_numpy(tmp_path):
    code = (
        "import sys; from gpueff.formats.logs import LogOptions, open_log_in_blocks;"
        "list(open_log_in_blocks(sys.argv[1], LogOptions())[1]);"
        "assert not {'numpy', 'msgspec'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, write(tmp_path, sound_lines(), "")], check=True)
