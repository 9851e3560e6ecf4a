"""The examples in the documentation run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import kktlab.problems
import pytest

import kktlab.api.registry

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setattr("kktlab.api.registry._PROBLEMS", dict(kktlab.api.registry.registered()))
    monkeypatch.setattr("kktlab.api.registry._SOLVERS", {})
    monkeypatch.syspath_prepend(tmp_path)
    # An example that starts with a file's name is that file, which the others import.
    for example in examples(page):
        named = re.match(r"# (\w+\.py)\n", example)
        with (tmp_path / (named[1] if named else "examples.py")).open(
            "a", encoding="utf-8"
        ) as file:
            file.write(example)
    script = tmp_path / "examples.py"
    assert runpy.run_path(str(script))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
