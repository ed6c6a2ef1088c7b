"""The committed dashboards are what `python -m dashboards` writes."""

import pytest

from dashboards.generator.boards.files import dashboard_files
from tests.dashboards.grafana import FOLDER


# Dashboards in the classic schema load in every Grafana; the newer one needs 12 or later.
@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_json_is_not_stale():
    assert {path.name: path.read_text() for path in FOLDER.glob("*.json")} == dashboard_files()
