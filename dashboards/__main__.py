"""Rewrites dashboards/rules and dashboards/grafana."""

from __future__ import annotations

from pathlib import Path

from dashboards.generator.boards.files import dashboard_files
from dashboards.generator.rules.files import rule_files


def main() -> None:
    for folder, files in (("rules", rule_files()), ("grafana", dashboard_files())):
        for name, text in files.items():
            (Path(__file__).parent / folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
