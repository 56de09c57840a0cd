import sqlite3
from contextlib import closing

import numpy as np
import pytest

import shapelearn
from cohorts import POINT_COUNTS, SHAPE_FACTORIES, make_perturbed_ellipsoids, make_study
from shapelearn import Cancelled, ShapelearnError, Study, Watcher, prepare, sample_cohort, summarise, watched_by
from shapelearn.errors import InvalidParameterError, InvalidShapeError
from shapelearn.study.methods import problem


def cancel_at_stage(stage, fraction=0.0):
    """Return a context that cancels the work once `stage` has reached `fraction`."""
    is_reached = []

    def on_progress(current_stage, current_fraction):
        is_reached.append(current_stage == stage and current_fraction >= fraction)

    return watched_by(Watcher(on_progress, lambda: any(is_reached)))


@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_study_round_trips_through_file(kind, tmp_path):
    study = make_study(kind, path=tmp_path / "a #1?.shapelearn", stiffness=2.0)
    study.exclude(study.names[0])
    study.set_reference(study.names[2])
    study.columns.add("groupe é")
    study.columns.set("groupe é", study.names[:2], "=1+1")
    study.landmarks.place("tip", study.names[1], study.subjects[study.names[1]].shape.points[9])
    study.landmarks.propose()
    result, reopened = study.run(), Study.open(study.path)
    assert (reopened.state, reopened.runs, summarise(reopened)) == (study.state, study.runs, summarise(study))
    np.testing.assert_array_equal(reopened.result().points, result.points)
    np.testing.assert_array_equal(
        reopened.subjects[study.names[0]].shape.points, study.subjects[study.names[0]].shape.points
    )
    assert [path.name for path in tmp_path.iterdir()] == ["a #1?.shapelearn"]


def test_contours_round_trip_through_file():
    study = shapelearn.prepare(shapelearn.sample_cohort("organs", 1))
    saved, reopened = (instance.subjects[study.names[0]].contours for instance in (study, Study.open(study.path)))
    np.testing.assert_array_equal(reopened, saved)
    assert len(saved) == 27


def test_edit_makes_model_stale_and_undo_restores_it():
    study = make_study("open")
    first = study.run()
    study.exclude(study.names[1])
    assert summarise(study)["state"] == "stale"
    with pytest.raises(ShapelearnError, match="out of date: the included shapes"):
        study.result()
    assert len(study.run().names) == 5
    study.editor.undo()
    assert study.result().run == first.run
    study.editor.redo()
    assert Study.open(study.path).result().run.number == 2


def test_size_columns_and_proposals_keep_correspondence_current():
    study = make_study("open")
    size_removed_result = study.run()
    study.configure(remove_size=False)
    study.columns.add("group")
    study.landmarks.place("tip", study.names[0], (0, 0))
    study.landmarks.propose()
    assert study.result().run == size_removed_result.run
    assert study.result().model.variances.sum() > 1.05 * size_removed_result.model.variances.sum()


@pytest.mark.parametrize("fraction", [0, 0.3, 0.7])
@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_cancelled_run_gives_valid_model_and_resumes(kind, fraction, tmp_path):
    study = make_study(kind, path=tmp_path / "study")
    with pytest.raises(Cancelled), cancel_at_stage("Optimising", fraction):
        study.run()
    study = Study.open(study.path)
    partial_result = study.result()
    assert summarise(study)["state"] == "unfinished"
    assert partial_result.points.shape[:2] == (6, POINT_COUNTS[kind])
    assert not study.parameterise_shapes().domain.find_folded_shapes(partial_result.correspondence.sampling).any()
    finished = study.run()
    assert (finished.run.number, finished.run.finished) == (1, True)
    assert finished.run.history[: len(partial_result.run.history)] == partial_result.run.history
    assert finished.correspondence.bits == pytest.approx(study.run(restart=True).correspondence.bits, rel=0.02)


@pytest.mark.parametrize("stage", ["Mapping the surfaces", "Preparing surfaces", "Choosing the reference", "Aligning"])
def test_cancelling_preprocessing_keeps_completed_maps(stage, tmp_path):
    study = make_study("surface", 4, path=tmp_path / "study")
    with pytest.raises(Cancelled), cancel_at_stage(stage, 0.3):
        study.run()
    study = Study.open(study.path)
    assert summarise(study)["state"] == "not built"
    assert len(study.preprocessing.maps) >= 2
    np.testing.assert_array_equal(study.run().points, make_study("surface", 4).run().points)


def test_unmappable_surface_is_skipped_with_reason(monkeypatch):
    shapes, real_map_surface = make_perturbed_ellipsoids(4), problem.map_surface

    def map_all_but_one(surface):
        if surface is shapes["potato_1"]:
            raise InvalidShapeError("too spiky")
        return real_map_surface(surface)

    monkeypatch.setattr(problem, "map_surface", map_all_but_one)
    study = make_study("surface", shapes=shapes)
    study.run()
    summary = summarise(Study.open(study.path))
    assert (summary["shapes"], summary["state"]) == (3, "finished")
    assert summary["skipped"] == [{"name": "potato_1", "source": "", "reason": "too spiky", "remedies": []}]


def test_save_as_switches_to_copy(tmp_path):
    study = make_study("open", path=tmp_path / "first")
    study.save_as(tmp_path / "second")
    study.exclude(study.names[0])
    assert [len(Study.open(tmp_path / name).get_run_config().names) for name in ("first", "second")] == [6, 5]
    with pytest.raises(ShapelearnError, match="already exists"):
        study.save_as(tmp_path / "first")


def test_cancelled_overwrite_keeps_existing_study(tmp_path):
    make_study("open", 3, path=tmp_path / "study")
    with pytest.raises(Cancelled), cancel_at_stage("Saving", 0.5):
        make_study("open", 5, path=tmp_path / "study", overwrite=True)
    assert len(Study.open(tmp_path / "study").names) == 3
    assert len(list(tmp_path.iterdir())) == 1


def test_edit_is_not_applied_if_write_fails():
    study = make_study("open")
    study.path.unlink()
    with pytest.raises(ShapelearnError, match="no longer there"):
        study.exclude(study.names[0])
    assert not study.state.excluded


def test_unreadable_study_files_are_rejected_with_cause(tmp_path):
    path = make_study("open", path=tmp_path / "study").path
    (tmp_path / "cut").write_bytes(path.read_bytes()[:9000])
    (tmp_path / "text").write_text("x,y\n1,2\n")
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    for name, cause in {
        "cut": "damaged or truncated",
        "text": "not a shapelearn",
        "study": "newer",
        "none": "no study",
    }.items():
        with pytest.raises(ShapelearnError, match=cause) as error:
            Study.open(tmp_path / name)
        assert name in str(error.value)


@pytest.mark.parametrize(
    "change", [{"points": 7}, {"points": 10**6}, {"seed": -1}, {"method": "best"}, {"normals": float("nan")}]
)
def test_out_of_range_settings_are_rejected(change):
    with pytest.raises(InvalidParameterError, match=f"^{next(iter(change))} must be") as raised:
        make_study("open").configure(**change)
    assert {raised.value.parameter: raised.value.value} == change


def test_run_with_all_subjects_excluded_raises():
    study = make_study("open")
    study.exclude(study.names)
    with pytest.raises(ShapelearnError, match="No shape is left"):
        study.run()


@pytest.mark.parametrize("sample", ["hands", "organs"])
def test_every_offered_method_can_be_configured(sample):
    study = prepare(sample_cohort(sample, count=3))
    assert "thesis" in study.methods
    for method in study.methods:
        study.configure(method=method)
