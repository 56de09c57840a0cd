import re
from pathlib import Path

import api_reference
import nibabel
import numpy as np
import pytest
from typer.testing import CliRunner

from shapelearn import Study, compare
from shapelearn.cli import app

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = {
    page: code
    for page in sorted(ROOT.glob("docs/*.md"))
    if (code := "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)))
}
RUN_ELSEWHERE = {"python.md", "tutorial.md", "export.md"}


def test_python_page_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[ROOT / "docs" / "python.md"], {})
    assert "Run 3: manual landmarks" in capsys.readouterr().out
    assert len(list(tmp_path.glob("particles/*"))) == 20


@pytest.mark.parametrize("page", [page.name for page in EXAMPLES if page.name not in RUN_ELSEWHERE])
def test_other_page_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels").mkdir()
    nibabel.save(nibabel.Nifti1Image(np.pad(np.ones((6, 7, 8), np.uint8), 2), np.eye(4)), "labels/a.nii")
    namespace = {}
    exec(EXAMPLES[ROOT / "docs" / page], namespace)
    assert namespace.keys() & {"study", "cohort"}


def test_the_tutorial_finds_the_difference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[page := ROOT / "docs" / "tutorial.md"], {})
    commands = re.findall(r"^shapelearn (.*)", page.read_text("utf-8"), re.MULTILINE)
    outcomes = [CliRunner().invoke(app, command) for command in commands]
    assert [outcome.exit_code for outcome in outcomes] == [0] * 4
    assert compare(Study.open("organs.shapelearn"), "build").p_value < 0.05
    assert len(list(tmp_path.glob("particles/*"))) == 12


def test_every_link_target_exists():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert len(links) > 20
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_every_link_anchor_exists():
    missing = []
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text("utf-8")):
            headings = re.findall(
                r"^#+ (.*)", (page.parent / target if target else page).read_text("utf-8"), re.MULTILINE
            )
            if anchor not in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}:
                missing.append((page.name, target, anchor))
    assert missing == []


def test_api_reference_is_current():
    assert api_reference.PAGE_PATH.read_text("utf-8") == api_reference.build_page(), "Run scripts/api_reference.py."
