"""The manual's examples run, and its links lead somewhere."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    script = tmp_path / "examples_of_page.py"
    script.write_text("\n".join(examples(page)))
    for package in re.findall(r"^(?:import|from) (\w+)", script.read_text(), re.MULTILINE):
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
    subprocess.run([sys.executable, script], check=True, cwd=tmp_path)


def test_links_lead_to_files_and_the_readme_lists_every_page():
    linked = {
        page: {(page.parent / x).resolve() for x in re.findall(r"\]\(([\w./-]+)", page.read_text())}
        for page in PAGES
    }
    assert [path for paths in linked.values() for path in paths if not path.exists()] == []
    assert set(PAGES[1:]) <= linked[PAGES[0]]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_headings():
    broken = [
        f"{page.name}: {path}#{anchor}"
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text())
        if anchor not in anchors(page.parent / path if path else page)
    ]
    assert broken == []
