"""Studies saved by earlier releases open with all their contents. The fixtures are never regenerated."""

import shutil
from pathlib import Path

import pytest

from shapelearn import Study

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


@pytest.mark.parametrize(
    ("kind", "variances"), [("outlines", [83.788711, 2.1356789]), ("surfaces", [0.69701176, 0.11607878])]
)
def test_format_1_opens_with_all_contents(kind, variances, tmp_path):
    study = Study.open(shutil.copy(FIXTURES / f"format-1-{kind}.shapelearn", tmp_path))
    first, second, mirrored, excluded = study.names
    assert (study.state.excluded, study.sides.mirrored, study.reference) == ({excluded}, {mirrored}, second)
    assert study.columns.all == {"group": {first: "ill", second: "ill"}}
    assert {name: entry.is_placed for name, entry in study.landmarks.all["tip"].items()} == {
        first: True,
        second: True,
        mirrored: False,
    }
    assert [(run.plan.method, run.finished) for run in study.runs] == [
        ("equal", True),
        ("gradient", True),
        ("gradient", False),
    ]
    assert study.result(study.runs[1]).model.variances == pytest.approx(variances)
    finished_run = study.run().run
    assert (finished_run.number, finished_run.finished) == (3, True)


@pytest.mark.parametrize(
    ("kind", "method", "variances"),
    [
        ("parts", "gradient", [0.15348453, 0.08333675]),
        ("thesis", "thesis", [5.93954406, 0.21561206]),
        ("sparse", "sparse", [0.9955636, 0.13040378]),
    ],
)
def test_format_2_opens_with_all_contents(kind, method, variances, tmp_path):
    study = Study.open(shutil.copy(FIXTURES / f"format-2-{kind}.shapelearn", tmp_path))
    result = study.result()
    assert (result.run.plan.method, result.run.finished) == (method, True)
    assert result.model.variances == pytest.approx(variances, rel=1e-5)
    if kind == "parts":
        assert (study.parts, study.sides.mirrored, len(study.cuts.all)) == (("bone", "vessel"), {"potato_2"}, 3)
        # The stored maps still match the shapes as this version cuts them.
        assert study.parameterise_shapes().domain.compute_points(
            result.correspondence.sampling.domain_coords
        ) == pytest.approx(result.points)


def test_format_1_keeps_maps_and_upgrades_on_first_edit(tmp_path):
    study = Study.open(shutil.copy(FIXTURES / "format-1-surfaces.shapelearn", tmp_path))
    correspondence = study.result(study.runs[1]).correspondence
    assert study.preprocessing.build_problem(correspondence.run.plan).domain.compute_points(
        correspondence.sampling.domain_coords
    ) == pytest.approx(correspondence.points)
    assert study.path.read_bytes()[63] == 1
    study.configure(seed=5)
    assert study.path.read_bytes()[63] == 2
    study.save_as(tmp_path / "copy")
    assert Study.open(tmp_path / "copy").preprocessing.maps.keys() == study.preprocessing.maps.keys()
