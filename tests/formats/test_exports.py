"""What is particular to series from Prometheus and Grafana."""

import json

import pytest

from benchmarks.long_logs import pages_log
from gpueff.errors import InputError
from tests.formats.forms import UTIL, query_json
from tests.formats.test_forms import EXAMPLE, assert_gives
from tests.reporting.logs import column, report, write


def answer(*series):
    result = [
        {"metric": labels, "values": [[1772442000 + 30 * t, str(v)] for t, v in points]}
        for labels, points in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def util(**labels):
    return {"__name__": UTIL, "gpu": "0", "Hostname": "a"} | labels


def test_pods_that_follow_each_other_share_their_gpu(tmp_path):
    first = util(pod="one", namespace="n"), [(t, 20) for t in range(4)]
    second = util(pod="two", namespace="n"), [(t, 80) for t in range(4, 6)]
    (gpu,) = report(write(tmp_path, answer(first, second)))["gpus"]
    assert (gpu["kernel"], gpu["seconds"]) == (0.4, 180)
    assert [(h["labels"]["pod"], h["seconds"]) for h in gpu["holders"]] == [
        ("one", 120),
        ("two", 60),
    ]


def test_answers_that_overlap_count_once_and_a_hole_is_a_gap(tmp_path):
    parts = (range(6), range(4, 10), range(50, 60))
    result = report(write(tmp_path, "".join(answer((util(), [(t, 50) for t in p])) for p in parts)))
    assert (column(result, "seconds"), result["files"][0]["gap_seconds"]) == ([600], 1200)


def test_a_long_export_is_read_in_slices_and_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("gpueff.formats.exports.collection._SAMPLES_AT_ONCE", 1)
    monkeypatch.setattr("gpueff.formats.lines._CHUNK_BYTES", 300)
    assert_gives(report(write(tmp_path, query_json(EXAMPLE * 30)))["gpus"], EXAMPLE * 30)


def test_an_answer_that_is_cut_off_gives_its_whole_series_with_a_warning(tmp_path):
    result = report(write(tmp_path, query_json(EXAMPLE)[0][:-100]))
    assert len(result["gpus"]) == 3
    assert "cut off" in result["files"][0]["warnings"][0]


def test_a_legend_names_the_gpu_and_columns_the_signal(tmp_path):
    rows = [f"2026-03-02 09:00:{second},10%,90%" for second in (10, 20)]
    path = write(tmp_path, ['"Time","n1 GPU 0","n2 GPU 0"', *rows])
    with pytest.raises(InputError, match=f"--columns {UTIL}"):
        report(path)
    for name in (UTIL, "utilization.gpu", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"):
        result = report(path, columns=name)
        assert (column(result, "node"), column(result, "kernel")) == (["n1", "n2"], [0.1, 0.9])


def test_another_exporters_names_are_read_by_their_words(tmp_path):
    labels = {"__name__": "nvidia_smi_utilization_gpu_ratio", "uuid": "a1"}
    assert column(report(write(tmp_path, answer((labels, [(0, 0.25)])))), "kernel") == [0.25]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (answer(), "no samples"),
        ("time,gpu0_util,gpu0_gflops\n", "no samples"),
        (answer(({"__name__": "up"}, [(0, 1)])), "only 'up'"),
        (answer(({"__name__": UTIL}, [(0, 1)])), "without sum"),
        (answer(({"gpu": "0"}, [(0, 1)])), "do not name their metric"),
        (answer((util(), [(0, 10)]), (util(), [(0, 90)])), "different values"),
        ('{"status":"error","errorType":"bad_data","error":"too many points"}', "too many points"),
    ],
    ids=lambda value: value[:25],
)
def test_refusals_name_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        report(write(tmp_path, content))


def test_thousands_with_points_beside_semicolons(tmp_path):
    lines = ["time;gpu0_mem_used_mb;gpu0_util", "1;9.000;12,5", "2;9.000;12,5"]
    (gpu,) = report(write(tmp_path, lines))["gpus"]
    assert (gpu["peak_memory_bytes"], gpu["kernel"]) == (9000 * 2**20, 0.125)


def test_a_scripts_columns_for_each_gpu_get_advice_that_a_script_can_follow(tmp_path):
    header = "time,cpu_pct,gpu0_util,gpu0_gflops,gpu1_util,gpu1_gflops"
    result = report(write(tmp_path, [header, *(f"{t},5,40,9,0,9" for t in range(600))]))
    assert column(result, "kernel") == [0.4, 0]
    assert result["files"][0]["warnings"] == [
        "Columns that name no known signal are left out: 'gflops'."
    ]
    assert "gpu0_mem_used_mib" in json.dumps(result)
    assert "Export" not in json.dumps(result)
    followed = ["time,gpu0_util,gpu0_mem_used_mib", "1,0,9000", "2,0,9000"]
    assert column(report(write(tmp_path, followed)), "allocation") == [1]


def test_many_pages_give_the_same_as_series_as_one_by_one(tmp_path, monkeypatch):
    path = write(tmp_path, "".join(pages_log(40)))
    one_by_one = report(path)
    monkeypatch.setattr("gpueff.formats.logs._HEAD_LINES", 1000)
    monkeypatch.delattr("gpueff.formats.logs.read_pages")
    assert report(path) == one_by_one
