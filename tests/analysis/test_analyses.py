import numpy as np
import pytest
from openpyxl import Workbook

import shapelearn as sl
from cohorts import SHAPE_FACTORIES, make_study
from shapelearn import samples
from shared_data import get_shared_path


@pytest.fixture
def study():
    study = make_study("open", 8)
    study.run()
    return study


def test_exported_particles_have_the_quality_of_their_model(study, tmp_path):
    sl.export(study, "particles", tmp_path)
    (tmp_path / "hand_08.particles").unlink()
    evaluation = sl.evaluate(study, [tmp_path, "equal"], samples=200)
    current, imported, equal = (model.curves for model in evaluation.models)
    assert "hand_08" in evaluation.notes[0]
    for key in current:
        assert imported[key].values == pytest.approx(current[key].values, rel=1e-4)
    assert (current["generalisation"].values < equal["generalisation"].values).all()
    np.savetxt(tmp_path / "hand_02.particles", study.result().points[1] + 500)
    with pytest.raises(sl.ShapelearnError, match=r"hand_02\.particles.*own coordinates"):
        sl.evaluate(study, [tmp_path])


def test_landmark_error_uses_only_placed_landmarks_unused_by_the_model(study, tmp_path):
    def get_scored_landmarks(**options):
        evaluation = sl.evaluate(study, samples=2, surface=False, **options)
        return [model.landmark_error and model.landmark_error.landmarks for model in evaluation.models]

    study.configure(use_landmarks=False)
    study.landmarks.place("tip", "hand_01", study.subjects["hand_01"].shape.points[60])
    study.landmarks.propose()
    assert get_scored_landmarks() == [None]
    for name, subject in study.subjects.items():
        study.landmarks.place("tip", name, subject.shape.points[60])
        np.savetxt(tmp_path / f"{name}.csv", subject.shape.points[[60, 200]], delimiter=",")
    manual = study.run("manual")
    study.landmarks.rename("tip", "thumb")
    assert get_scored_landmarks(against=[manual]) == [("thumb",), None]
    assert get_scored_landmarks(against=[manual], landmarks=tmp_path) == [("2",), ("2",)]


@pytest.mark.parametrize("kind", ["closed", "surface"])
def test_asymmetry_requires_mirroring_and_identifies_the_asymmetric_subject(kind):
    left_shapes = SHAPE_FACTORIES[kind](5)
    stretches = zip(left_shapes.items(), (1.01, 1.02, 1.15, 1.0, 1.01), strict=True)
    right_shapes = {
        name: shape.replace_points(shape.points * [-1, factor, 1][: shape.points.shape[1]])
        for (name, shape), factor in stretches
    }
    for mirror in (True, False):
        study = make_study(kind, shapes=left_shapes, method="equal")
        sl.add_shapes(study, sl.Cohort.of(right_shapes), mirror=mirror, suffix="_r")
        study.sides.keep()
        study.run()
        study.columns.add("side")
        study.columns.add("person")
        for name in study.names:
            study.columns.set("side", name, "right" if name.endswith("_r") else "left")
            study.columns.set("person", name, name.removesuffix("_r"))
        if mirror:
            assert sl.asymmetry(study, "side", "person", permutations=99).asymmetry.by_subject.argmax() == 2
        else:
            with pytest.raises(sl.ShapelearnError, match="Mirror one side"):
                sl.asymmetry(study, "side", "person", permutations=99)


def test_report_rejects_a_stale_model(study, tmp_path):
    study.exclude("hand_01")
    with pytest.raises(sl.ShapelearnError, match="out of date"):
        sl.write_report(study, tmp_path / "report.html")


def test_evaluate_reports_progress_and_can_be_cancelled(study):
    stages = []
    watcher = sl.Watcher(lambda stage, _: stages.append(stage), lambda: "Drawing shapes" in stages)
    with sl.watched_by(watcher), pytest.raises(sl.Cancelled):
        sl.evaluate(study)
    assert stages[-1] == "Drawing shapes"


def test_workbook_names_match_without_leading_zeros(tmp_path):
    study = make_study("open", shapes=dict(zip(("001", "002", "010"), samples.hands(3).values(), strict=True)))
    workbook = Workbook()
    sheet = workbook.create_sheet("data")
    for row in (["My study"], [], ["id", "group", "age"], [1, "a", 31.5], [2, None, None], [10, "b", 40], [11, "b", 7]):
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    workbook.save(tmp_path / "groups.xlsx")
    assert study.columns.read(tmp_path / "groups.xlsx").unmatched_rows == ("11",)
    assert study.columns.all == {"group": {"001": "a", "002": "a", "010": "b"}, "age": {"001": "31.5", "010": "40"}}
    (tmp_path / "bad.xlsx").write_text("name,group")
    with pytest.raises(sl.ShapelearnError, match=r"bad\.xlsx: .* cannot be read as an Excel"):
        study.columns.read(tmp_path / "bad.xlsx")


def test_row_number_column_is_not_matched_as_names(tmp_path):
    study = make_study("open", shapes=dict(zip(("01", "02", "03"), samples.hands(3).values(), strict=True)))
    (tmp_path / "groups.csv").write_text("row,name,group\n1,03,a\n2,01,b\n3,09,c\n")
    study.columns.read(tmp_path / "groups.csv")
    assert study.columns.all["group"] == {"03": "a", "01": "b"}


def test_large_and_small_mice_differ():
    study = sl.build(get_shared_path("mouse-vertebrae/outlines"), points=64)
    table = get_shared_path("mouse-vertebrae/groups.csv")
    assert sl.compare(study, "group", table=table, levels=("s", "l"), permutations=999).p_value < 0.01
