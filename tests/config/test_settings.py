import pytest

from gpueff.config.load import load_settings
from gpueff.config.settings import Settings
from gpueff.errors import InputError
from tests.support import run_gpueff

CONFIG = """\
interval: 5s
series-linger: 1h30m
pod_labels: [app, team]
prices: {NVIDIA H100 80GB HBM3: 2.5, default: 1}
peaks:
  NVIDIA X1: {tflops: 100, quote_clock_mhz: 1500}
thresholds: {window_seconds: 30s, transfer_bytes_per_second: 1e9}
workload_classes:
  - {class: training, match: {namespace: "train-.*"}}
"""


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "gpueff.yaml"
        path.write_text(text, encoding=encoding)
        return str(path)

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_kind_of_key_is_read(config, encoding):
    settings = load_settings({"config": config(CONFIG.replace("\n", "\r\n"), encoding)}, {})
    assert (settings.interval, settings.series_linger) == (5, 5400)
    assert settings.pod_labels == ("app", "team")
    assert settings.price_per_hour("NVIDIA H100 80GB HBM3") == 2.5
    assert settings.price_per_hour("NVIDIA H100 PCIe") == 1
    assert settings.peaks["x1"].quote_clock_mhz == 1500
    assert settings.thresholds.window_seconds == 30
    assert settings.thresholds.transfer_bytes_per_second == 1e9
    assert settings.workload_classes[0].match["namespace"].fullmatch("train-a")


def test_flag_beats_variable_beats_file(config):
    environment = {"GPUEFF_CONFIG": config(CONFIG), "GPUEFF_PORT": "tcp://from-a-service:1"}
    assert load_settings({}, environment).interval == 5
    environment["GPUEFF_INTERVAL"] = "3"
    assert load_settings({}, environment).interval == 3
    assert load_settings({"interval": "500ms"}, environment).interval == 0.5


def test_defaults_listen_on_loopback_only(config):
    assert str(load_settings({"config": config("")}, {}).listen) == "127.0.0.1:19400"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("intervall: 1", "unknown key 'intervall'; did you mean 'interval'"),
        ("interval: soon", "interval: 'soon' is not a duration"),
        ("interval: 0", "interval: 0 must lie between"),
        ("interval: 1\ninterval: 2", "line 2: interval is given twice"),
        ("series_linger: 1\nseries-linger: 2", "series-linger is given twice"),
        ("listen: 19400", "listen: 19400 is not HOST:PORT"),
        ("demo: perhaps", "demo: 'perhaps' is neither"),
        ("prices: {T4: '0,35'}", "prices: T4: '0,35' is not a number"),
        ("prices: {T4: -1}", "prices: T4: -1"),
        ("prices: {T4: .nan}", "prices: T4: nan"),
        ("prices: {A10: 1, NVIDIA A10: 2}", "already listed"),
        ("prices: {T4: 0,35}", "prices: 35: None is not a number"),
        ("peaks: {X: {tflops: 1}}", "peaks: X: quote_clock_mhz is missing"),
        ("peaks: {X: {tflops: 1, quote_clock_mhz: 1.8}}", "not a clock in MHz"),
        ("thresholds: {loaded: 30}", "thresholds: loaded: 30 must be a share"),
        ("thresholds: {window: 3}", "thresholds: unknown key 'window'"),
        ("workload_classes: [{class: batch}]", "rule 1: class: 'batch' is not one of"),
        ("workload_classes: [{class: training, match: {pod: '('}}]", "not a regular expression"),
        ("- a\n- b", "key: value"),
        ("a: [", "line 1"),
        ("\0\0", "not YAML"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(config, text, message):
    with pytest.raises(InputError, match=r"gpueff\.yaml") as raised:
        load_settings({"config": config(text)}, {})
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "env", "named"),
    [
        (["--frequency", "1"], {}, "--frequency"),
        (["--interval", "-1"], {}, "--interval"),
        (["--listen", "nowhere"], {}, "--listen"),
        (["--config", "missing.yaml"], {}, "missing.yaml"),
        (["--no-nvml"], {}, "--no-nvml"),
        (["--demo", "--dcgm", "embedded"], {}, "--dcgm"),
        ([], {"GPUEFF_SERIES_LINGER": "long"}, "GPUEFF_SERIES_LINGER"),
    ],
)
def test_bad_input_exits_2_with_one_line(arguments, env, named):
    result = run_gpueff("serve", *arguments, env=env)
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert named in line


@pytest.mark.parametrize(
    ("model", "price", "warned"),
    [
        ("NVIDIA H100 80GB HBM3", 1, True),
        ("NVIDIA H200", 4, False),
        ("NVIDIA H200 NVL", 1, False),
    ],
)
def test_a_price_under_part_of_a_name_is_not_passed_over_in_silence(caplog, model, price, warned):
    settings = Settings(prices={"h100": 3, "h200": 4, "default": 1})
    assert settings.price_per_hour(model) == price
    assert (model in caplog.text) == warned
