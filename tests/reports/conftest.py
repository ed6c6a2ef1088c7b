import time

import pytest


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    """The logs in tests/recordings were written in UTC, and name no zone."""
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()
