"""A long log read in blocks is the log read row by row, however it is damaged."""

import random
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from gpueff.errors import InputError
from gpueff.formats import lines
from gpueff.formats.logs import open_log, open_log_in_blocks
from gpueff.formats.rounds import LogOptions, Round, as_rounds
from gpueff.formats.stretches.of_pmon import PmonScanner
from gpueff.formats.stretches.of_screens import ScreenScanner
from gpueff.formats.stretches.of_tables import TableScanner
from gpueff.formats.tables import cells

GPUS = 4
MODEL = "NVIDIA H100 80GB HBM3"
QUERY = "timestamp, index, name, utilization.gpu [%], memory.used [MiB], power.draw [W]"


def moments(rng, count, step=1.0, rough=False):
    """From shortly before midnight. Rough ones have gaps, jumps back and a GPU that vanishes."""
    moment, gpus = datetime(2026, 1, 31, 23, 40), range(GPUS)
    for _ in range(count):
        moment += timedelta(seconds=step * rng.uniform(0.98, 1.02))
        if rough and rng.random() < 0.006:
            moment += timedelta(seconds=rng.choice([3, 40, 5000, -30]))
        if rough and rng.random() < 0.003:
            gpus = rng.choice([range(GPUS), range(1, GPUS), range(GPUS - 1), [1, 0, 2, 3]])
        yield moment, gpus


def load(rng):
    return rng.choice([0, 100, rng.randrange(101)])


def query_row(rng, gpu):
    return f"{gpu}, {MODEL}, {load(rng)} %, {30000 + rng.randrange(200)} MiB, {power(rng)} W"


def power(rng):
    return f"{rng.uniform(60, 700):.2f}"


def milliseconds(moment, gpu):
    return f"{moment + timedelta(milliseconds=3 * gpu):%Y/%m/%d %H:%M:%S.%f}"[:-3]


def query(rng, rounds):
    yield QUERY
    for moment, gpus in rounds:
        yield from (f"{milliseconds(moment, gpu)}, {query_row(rng, gpu)}" for gpu in gpus)


def semicolons(rng, rounds):
    for place, line in enumerate(query(rng, rounds)):
        own = line.replace(", ", ";")
        yield (own.replace(".", ",") if place else own) + ";"


def labelled(rng, rounds):
    yield QUERY
    for moment, gpus in rounds:
        for gpu in gpus:
            yield from (f"n{n}: {milliseconds(moment, gpu)}, {query_row(rng, gpu)}" for n in (1, 2))


def tasks_that_share_gpus(rng, rounds):
    yield from (f"{task}: uuid, utilization.gpu [%]" for task in (0, 1))
    for _, gpus in rounds:
        for gpu in gpus:
            yield from (f"{task}: GPU-0000000{gpu + task}-a, {load(rng)} %" for task in (0, 1))


def date_lines(rng, rounds):
    for moment, gpus in rounds:
        yield f"{moment:%a %b %e %H:%M:%S UTC %Y}"
        yield QUERY.removeprefix("timestamp, ")
        yield from (query_row(rng, gpu) for gpu in gpus)


def first_row_dated(rng, rounds):
    yield QUERY
    for moment, gpus in rounds:
        yield from (f"{moment:%F %T}, " * (gpu == gpus[0]) + query_row(rng, gpu) for gpu in gpus)


def logger_times(rng, rounds):
    yield QUERY.removeprefix("timestamp, ")
    for moment, gpus in rounds:
        yield from (f"[{milliseconds(moment, gpu)}] {query_row(rng, gpu)}" for gpu in gpus)


def bursts(rng, rounds):
    yield QUERY.replace(" index,", "")
    for moment, gpus in rounds:
        yield from (f"{milliseconds(moment, gpu)}, {query_row(rng, gpu)[3:]}" for gpu in gpus)


def counted(rng, rounds):
    for _, gpus in rounds:
        yield "utilization.gpu [%], power.draw [W]"
        yield from (f"{load(rng)} %, {power(rng)} W" for _ in gpus)


def dmon(rng, rounds):
    rows = 0
    for moment, gpus in rounds:
        for gpu in gpus:
            if rows % 43 == 0:
                yield "#Time        gpu    pwr  gtemp     sm    enc    dec     fb "
                yield "#HH:MM:SS    Idx      W      C      %      %      %     MB "
            row = gpu, rng.randrange(700), "-", load(rng), load(rng), load(rng), 529
            yield f" {moment:%T}" + "".join(f"{cell:>7}" for cell in row) + " "
            rows += 1


def dcgmi(rng, rounds):
    for place, (_, gpus) in enumerate(rounds):
        if place % 10 == 0:
            yield from ("#Entity   GPUTL  POWER  SMACT  PCITX", "ID           W")
        for gpu in gpus:
            sent = rng.choice([0, 2147483632, "N/A", *[rng.randrange(10**10)] * 9])
            yield f"GPU {gpu}   {load(rng)}   {power(rng)}0   {rng.random():.3f}   {sent}"


def script(rng, rounds):
    yield "timestamp,gpu,gpu_util_pct,sm_active,pcie_tx_bytes_s"
    for moment, gpus in rounds:
        for gpu in gpus:
            share = rng.choice([rng.random(), round(rng.uniform(0, 1.01), 6)])
            yield f"{moment.timestamp()},{gpu},{load(rng)},{share},{rng.randrange(10**7)}"


def pmon(rng, rounds, dated=False):
    pid = 100
    for place, (moment, gpus) in enumerate(rounds):
        pid += rng.random() < 0.004
        time = "" if dated else f" {moment:%Y%m%d  %T}"
        yield from [f"{moment:%F %T}"] * dated
        if place % 7 == 0:
            yield "#Date Time gpu pid type sm mem enc dec fb command"
            yield "#YYYYMMDD HH:MM:SS Idx # C/G % % % % MB name"
        for gpu in gpus:
            if gpu == 1:
                yield f"{time} {gpu:5} - - - - - - - -"
            for own, kind in [(pid, "C"), (7, "C+G"), (9, "G")][: (3, 0, 2, 1)[gpu]]:
                # The last GPU's processes can be measured only from some time on.
                sm = "-" if gpu == 3 and place < 1700 else rng.choice(["-", load(rng)])
                used = rng.randrange(9000)
                yield f"{time} {gpu:5} {own} {kind} {sm} 0 {load(rng)} - {used} python a.py"


def dated_pmon(rng, rounds):
    return pmon(rng, rounds, dated=True)


def screens(rng, rounds):
    frame = f"+{'-' * 60}+"
    for moment, gpus in rounds:
        yield from (f"{moment:%a %b %e %H:%M:%S %Y}       ", frame)
        for gpu in gpus:
            used = rng.choice([f"{rng.randrange(81559):6}MiB /  81559MiB"] * 9 + ["Not Supported"])
            yield f"| {gpu:3}  {MODEL}   On  |   00000000:1{gpu}:00.0 Off |    0 |"
            yield (
                f"| N/A   {rng.randrange(30, 80)}C    P0   {rng.randrange(700):4}W /  700W | "
                f"{used} | {load(rng):4}%      Default |"
            )
        yield from ("    ", f"|  0  N/A  N/A  17  C  python  {rng.randrange(9000)}MiB |", frame)


def undated_screens(rng, rounds):
    return (line for line in screens(rng, rounds) if "|" in line)


def grepped_screens(rng, rounds):
    return (line for line in screens(rng, rounds) if "Default" in line)


WRITERS = [
    query, semicolons, labelled, tasks_that_share_gpus, date_lines, first_row_dated, logger_times,
    bursts, counted, dmon, dcgmi, script, pmon, dated_pmon, screens, undated_screens,
    grepped_screens,
]  # fmt: skip
STRAYS = [
    "", "  ", ",,,,,", "Unable to determine the device handle", "2026-02-01 00:00:07", "25:61:00",
    "timestamp, index, name, utilization.memory [%], memory.used [MiB], power.limit [W]",
    "# gpu pid type fb sm mem enc dec command", "ID", "é\u2003 1",
]  # fmt: skip


def damaged(rng, sound, rate):
    for line in sound:
        if rng.random() >= rate:
            yield line
            continue
        words, place = line.split(" "), rng.randrange(len(line) + 1)
        words[rng.randrange(len(words))] = rng.choice(
            ["N/A", "[N/A]", "-", "", "-5", "99999999", "1e3", '"7"', "1.2.3", "5.", "x" * 200]
        )
        changed = line[:place] + rng.choice('0369 ,.:"\t\0') + line[place + 1 :]
        yield from rng.choice(
            [
                [], [line, line], [line[:place]], [line[place:]], [line[:place] + line],
                [" ".join(words)], [" ".join(words)], [changed], [changed],
                [rng.choice(STRAYS), line], [rng.choice(STRAYS), line],
            ]
        )  # fmt: skip


def outcome(opener, path, options):
    """All that a caller can tell, and the share of the rounds that came in blocks."""
    facts, parts = opener(str(path), options)
    try:
        parts = list(parts)
    except InputError as error:
        return str(error), None, 1.0
    rounds = [
        (each.time, each.seconds, each.gap, each.stream, each.bases, numbers(each))
        for each in as_rounds(parts)
    ]
    return rounds, facts, 1 - sum(isinstance(part, Round) for part in parts) / len(rounds)


def numbers(each):
    """By field and device. Of two fields alike, the greater counts."""
    pairs = [
        (number, name, place)
        for place, row in enumerate(each.rows)
        for name, number in zip(each.fields, row, strict=True)
        if number is not None
    ]
    return {(name, place): number for number, name, place in sorted(pairs)}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """A log this short then has many batches, and more values than a column remembers."""
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 8000)
    monkeypatch.setattr(cells, "_MOST_REMEMBERED", 300)
    for scanner in (TableScanner, PmonScanner, ScreenScanner):
        monkeypatch.setattr(scanner, "characters", 120_000)


def read_both_ways(path, writer=None):
    options = LogOptions(gpu_count=GPUS if writer in (counted, grepped_screens) else None)
    rounds, facts, _ = outcome(open_log, path, options)
    own_rounds, own_facts, in_blocks = outcome(open_log_in_blocks, path, options)
    assert own_facts == facts
    for own, expected in zip(own_rounds, rounds, strict=True):
        assert own == expected
    return rounds, in_blocks


@pytest.mark.parametrize("writer", [query, semicolons, dmon, dcgmi, script, pmon, screens])
def test_a_sound_log_comes_in_blocks(writer, tmp_path):
    rng, path = random.Random(1), tmp_path / "log"
    step = 1.0 if writer in (bursts, pmon) else 0.3
    path.write_text("\n".join(writer(rng, moments(rng, 2500, step))) + "\n")
    rounds, in_blocks = read_both_ways(path, writer)
    assert len(rounds) >= 2500
    assert in_blocks > 0.7


@pytest.mark.parametrize("writer", WRITERS)
def test_a_damaged_log_is_read_as_it_is_row_by_row(writer, tmp_path):
    rng, path = random.Random(2), tmp_path / "log"
    own = list(writer(rng, moments(rng, 2000, rough=True)))
    text = rng.choice(["\n", "\r\n"]).join([*own[:99], *damaged(rng, own[99:], 0.002)])
    path.write_bytes(text[: -rng.randrange(1, 9)].encode())
    assert read_both_ways(path, writer)[1] > 0.15


@pytest.mark.parametrize(
    ("heading", "late", "refusal"),
    [
        ("utilization.gpu", "0.5", "may be a share"),
        ("sm_active", "50", "go on like percent"),
    ],
)
def test_what_only_late_values_show_is_refused(heading, late, refusal, tmp_path):
    path = tmp_path / "log"
    values = ["0"] * 21_000 + [late] * 20 + ["0"] * 500
    rows = (f"{place % GPUS},{value}\n" for place, value in enumerate(values))
    path.write_text(f"index,{heading}\n{''.join(rows)}")
    assert refusal in read_both_ways(path)[0]


def test_a_short_log_does_not_load_numpy(tmp_path):
    rng, path = random.Random(1), tmp_path / "log"
    path.write_text("\n".join(query(rng, moments(rng, 450))))
    program = (
        "import sys; from gpueff.formats.logs import LogOptions, open_log_in_blocks;"
        "list(open_log_in_blocks(sys.argv[1], LogOptions())[1]); sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, str(path)], check=True)
