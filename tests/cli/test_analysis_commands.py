import base64
import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from cohorts import make_study, write_outlines
from shapelearn import ShapelearnError, Study, cli, samples

UNSAFE_LABEL = "=<script>$\\x$"


def run_command(line):
    return CliRunner().invoke(cli.app, line.split(), catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def create_study_files(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    hands = samples.hands(12)
    make_study("open", path="study", shapes=dict(list(hands.items())[:10])).run()
    write_outlines(tmp_path / "new", dict(list(hands.items())[10:]))
    rows = [f"hand_{k:02d},{UNSAFE_LABEL if k % 2 else 'b'},{'' if k == 3 else k**2 % 7}" for k in (*range(1, 10), 99)]
    (tmp_path / "groups.csv").write_text("\n".join(["name,group,age", *rows]))
    np.savetxt("marks.csv", hands["hand_01"].points[[60]], delimiter=",")


def test_compare_lists_excluded_subjects_and_does_not_modify_the_study(tmp_path):
    result = json.loads(
        run_command("compare study --groups groups.csv --by group --covariate age --against equal --json -o out")
    )
    assert result["left_out"] == {"hand_03": "with no age", "hand_10": "with no group or age"}
    assert "Rows with no shape: 1." in result["notes"]
    assert "hand_99" not in (tmp_path / "out" / "notes.csv").read_text()
    assert 0 < result["p_value"] <= 1
    assert result["against"]["t"]["low_95"] < result["against"]["t"]["high_95"]
    assert f"'{UNSAFE_LABEL}" in (tmp_path / "out" / "projections.csv").read_text()
    assert Study.open("study").columns.all == {}
    with pytest.raises(ShapelearnError, match="--force"):
        run_command("regress study --on size -o out")
    assert "Shape against size" in run_command("regress study --on size -o out --force")


def test_evaluate_gives_a_curve_for_each_model():
    result = json.loads(run_command("evaluate study --against equal --modes 4 --samples 50 --json"))
    assert [model["specificity"]["modes"] for model in result["models"]] == [[1, 2, 3, 4]] * 2
    assert "equal spacing" in run_command("evaluate study --against 2 --samples 50")


def test_fit_transfer_complete_sample_and_add(tmp_path):
    run_command("fit study new -o fitted")
    assert np.loadtxt("fitted/hand_11.particles").shape == (128, 2)
    run_command("transfer study marks.csv --from hand_01 -o carried")
    assert (tmp_path / "carried" / "hand_07.csv").read_text().splitlines()[0] == "x,y"
    points = samples.hands(12)["hand_01"].points
    np.savetxt("values.csv", np.c_[points, points[:, 0] > 0][::-2], delimiter=",", header="x,y,side", comments="")
    run_command("transfer study values.csv --from hand_01 --labels -o labelled")
    transferred = np.loadtxt("labelled/hand_01.csv", delimiter=",", skiprows=1)
    assert ((transferred[:, 0] > 0) == transferred[:, 2]).mean() > 0.98
    np.savetxt("part.csv", points[:250], delimiter=",")
    run_command("complete study part.csv -o whole")
    assert np.loadtxt("whole/uncertainty.csv", delimiter=",", skiprows=1).shape == (128, 4)
    run_command("sample study --count 3 -o drawn")
    assert len(list(tmp_path.glob("drawn/*.particles"))) == 3
    assert "12 open outlines" in run_command("add study new")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("transfer study marks.csv --from nobody -o out", "no shape called 'nobody'"),
        ("transfer study absent.csv --from hand_01 -o out", "absent.csv"),
        ("transfer study marks.csv --from hand_01 --values -o out", "marks.csv has 1 values"),
        ("complete study groups.csv -o out", "groups.csv"),
        ("evaluate study --against nowhere", "nowhere is not a directory"),
        ("evaluate study --against manual", "needs a landmark"),
        ("compare study --by group", "--groups"),
        ("compare study --by group --groups groups.csv --asymmetry", "--subject"),
        ("report study -o study --force", "is a study"),
        ("report study -o page.html --groups groups.csv", "--by"),
    ],
)
def test_invalid_request_names_the_cause(line, cause):
    with pytest.raises(ShapelearnError, match=cause):
        run_command(line)


def test_report_is_self_contained_and_escapes_labels(tmp_path):
    run_command("report study -o page.html --groups groups.csv --by group --on age --permutations 99")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in page
    assert "=&lt;script&gt;" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "Nichols TE" in page
    assert "Holm S" not in page
    assert "hand_99" not in page
    table = base64.b64decode(re.search(r'download="projections.csv" href="[^,]*,([^"]*)"', page)[1]).decode()
    assert f"hand_01,'{UNSAFE_LABEL}," in table


def test_surfaces_are_reported_with_no_display(tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    make_study("surface", 4, path="solid", method="equal").run()
    run_command("report solid -o page.html --on size --permutations 99")
    assert (tmp_path / "page.html").read_text("utf-8").count("<figure>") == 6


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("evaluate own --samples 50 -o data", "quality"),
        ("regress own --on size --permutations 99 -o data", "shapes"),
        ("complete own new/hand_11.csv -o data", "completed"),
        ("sample own --count 1 -o data", "random_1"),
        ("report own -o data/page.csv", "page"),
    ],
)
def test_force_never_replaces_an_input_of_the_study(tmp_path, line, name):
    write_outlines(tmp_path / "data", dict(zip((name, *"abcdefg"), samples.hands(8).values(), strict=True)))
    original_bytes = (tmp_path / "data" / f"{name}.csv").read_bytes()
    run_command("build data -o own --open --points 64")
    with pytest.raises(ShapelearnError, match=f"{name}.csv is one of the input files"):
        run_command(f"{line} --force")
    assert (tmp_path / "data" / f"{name}.csv").read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("line", "source_path", "name"),
    [
        ("fit study own -o own", "new/hand_11.csv", "scores"),
        ("complete study own/completed.csv -o own", "new/hand_11.csv", "completed"),
        ("transfer study own/hand_01.csv --from hand_01 -o own", "marks.csv", "hand_01"),
        ("compare study --groups own/shapes.csv --by group --permutations 99 -o own", "groups.csv", "shapes"),
        ("evaluate study --groups own/quality.csv --subject group --samples 50 -o own", "groups.csv", "quality"),
    ],
)
def test_force_never_replaces_a_file_that_the_command_read(tmp_path, line, source_path, name):
    input_path, original_bytes = tmp_path / "own" / f"{name}.csv", (tmp_path / source_path).read_bytes()
    input_path.parent.mkdir()
    input_path.write_bytes(original_bytes)
    with pytest.raises(ShapelearnError, match=f"{name}.csv is one of the input files"):
        run_command(f"{line} --force")
    assert input_path.read_bytes() == original_bytes
