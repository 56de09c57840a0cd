import numpy as np
import pytest

import shapelearn
from cohorts import SHAPE_FACTORIES, make_study
from input_files import load_inputs
from shapelearn import ShapelearnError, Study, export, prepare, samples
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.study.editing.mirroring import MixedChiralityError
from shared_data import get_shared_path


def make_mixed_cohort(kind):
    shapes = SHAPE_FACTORIES[kind](7)
    mirrored_names = tuple(sorted(shapes)[1::2])
    reflection = [1, -1, 1][: shapes[mirrored_names[0]].points.shape[1]]
    return shapes | {
        name: shapes[name].replace_points(shapes[name].points * reflection + 50) for name in mirrored_names
    }, mirrored_names


@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_mixed_chirality_blocks_run_and_mirroring_restores_model(kind, tmp_path):
    shapes, mirrored_names = make_mixed_cohort(kind)
    study = make_study(kind, shapes=shapes)
    with pytest.raises(MixedChiralityError) as raised:
        study.run()
    assert raised.value.names == mirrored_names == study.sides.mirror_suggested()
    expected = make_study(kind, 7).run().model.deviations
    np.testing.assert_allclose(study.run().model.deviations[:2], expected[:2], rtol=0.03)
    for path in export(study, "particles", tmp_path):
        shape = shapes[path.stem]
        assert compute_distances_to_mesh(shape.points, shape.cells, np.loadtxt(path)).max() < 1e-6


def test_mirroring_is_stored_undoable_and_makes_model_stale(tmp_path):
    study = make_study("open", path=tmp_path / "study")
    name = study.names[0]
    tip = study.subjects[name].shape.points[20]
    study.landmarks.place("tip", name, tip)
    run = study.run().run
    study.sides.flip(name)
    with pytest.raises(ShapelearnError, match="the mirroring changed"):
        study.result()
    reopened = Study.open(study.path)
    assert reopened.landmarks.all["tip"][name].point == pytest.approx(reopened.subjects[name].shape.points[20])
    (table,) = export(reopened, "landmarks", tmp_path)
    assert np.loadtxt(table, delimiter=",", skiprows=1, usecols=(3, 4)) == pytest.approx(tip)
    study.editor.undo()
    assert study.find_latest_run() == run


def test_column_rule_or_keep_resolves_mixed_chirality():
    shapes, mirrored_names = make_mixed_cohort("open")
    study = make_study("open", shapes=shapes, method="equal")
    study.columns.add("side")
    study.columns.set("side", mirrored_names, "L")
    with pytest.raises(ShapelearnError, match="does not give the side"):
        study.sides.resolve_mirroring("side=l")
    study.columns.set("side", set(shapes) - set(mirrored_names), "R")
    study.sides.resolve_mirroring("side=l")
    assert (study.get_run_config().mirrored, study.sides.suggest_mirroring()) == (mirrored_names, ())
    study.editor.undo()
    study.sides.resolve_mirroring("keep")
    assert not study.run().mirrored_mask.any()


@pytest.mark.parametrize(
    "directory", ["hands/outlines", "mouse-vertebrae/outlines", "brain-outlines/outlines", "chest/heart"]
)
def test_real_datasets_have_no_suggested_mirroring(directory):
    assert prepare(load_inputs(get_shared_path(directory))).sides.suggest_mirroring() == ()


def test_outputs_for_mirrored_subject_use_file_coordinates(tmp_path):
    shapes = samples.hands(5)
    shapes["hand_02"] = shapes["hand_02"].replace_points(shapes["hand_02"].points * [-1, 1] + 300)
    study = make_study("open", shapes=shapes)
    study.sides.flip("hand_02")
    study.run()
    for source, target in (("hand_01", "hand_02"), ("hand_02", "hand_01")):
        transferred = shapelearn.transfer_points(study, source, shapes[source].points[[140]]).points[target]
        assert np.linalg.norm(transferred - shapes[target].points[140]) < 5
    shapelearn.export(study, "particles", tmp_path)
    np.testing.assert_allclose(shapelearn.import_particles(study, tmp_path).points, study.result().points, atol=1e-6)


@pytest.mark.parametrize("count", [3, 5, 10, 24])
def test_bump_position_is_not_mistaken_for_chirality(count):
    for seed in range(10):
        assert make_study("closed", shapes=samples.bumps(count, seed)).sides.suggest_mirroring() == ()
