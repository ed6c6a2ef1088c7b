import re

import pytest

from docs.generate import TABLES, refreshed
from gpueff.config.load import load_settings
from tests.support import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("dashboards/**/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_generated_tables_are_current_and_all_in_use():
    texts = {page.name: page.read_text() for page in PAGES}
    assert [name for name, text in texts.items() if refreshed(text) != text] == []
    assert [name for name in TABLES if f"generated: {name} " not in "".join(texts.values())] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in ROOT.glob("docs/*.md") if f"docs/{p.name}" not in readme] == []


def test_the_example_config_loads(tmp_path):
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.S)
    (tmp_path / "example.yaml").write_text(example)
    settings = load_settings({"config": tmp_path / "example.yaml"}, {})
    assert settings.price_per_hour("NVIDIA H100 80GB HBM3") == 2.9
