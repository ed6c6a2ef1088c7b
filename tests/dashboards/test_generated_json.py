"""The committed dashboards are what `python -m dashboards` writes."""

from dashboards.generator.boards.files import dashboard_files
from tests.dashboards.grafana import FOLDER


def test_the_json_is_not_stale():
    assert {path.name: path.read_text() for path in FOLDER.glob("*.json")} == dashboard_files()
