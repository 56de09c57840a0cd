import csv

import numpy as np
import pytest

from cohorts import SHAPE_FACTORIES, make_perturbed_ellipsoids, make_study
from shapelearn import ShapelearnError, export
from shapelearn.formats.registry import read_file


@pytest.fixture(scope="module", params=["open", "surface"])
def study(request):
    study = make_study(request.param, 5)
    study.run()
    return study


def read_points(path):
    contents = read_file(path)
    return contents.points if path.suffix == ".csv" else contents.vertices


def test_particles_and_meshes_are_in_input_coordinates(study, tmp_path):
    particles, shapes = export(study, "particles", tmp_path), export(study, "meshes", tmp_path)
    assert [path.name for path in particles] == [f"{name}.particles" for name in study.names]
    np.testing.assert_allclose([np.loadtxt(path) for path in particles], study.result().points, atol=1e-8)
    np.testing.assert_allclose([read_points(path) for path in shapes], study.result().points, atol=1e-4)


def test_mode_shapes_are_two_standard_deviations_from_mean(study, tmp_path):
    files = {path.stem: path for path in export(study, "modes", tmp_path)}
    model = study.result().model
    for stem, deviations in (("mean", 0), ("mode_2_minus_2sd", -2), ("mode_2_plus_2sd", 2)):
        offsets = read_points(files[stem]) - model.mean
        score = np.einsum("pk,pk,p->", offsets, model.modes[1], model.weights)
        assert score == pytest.approx(deviations * model.deviations[1], abs=1e-4)
    np.testing.assert_allclose(np.loadtxt(files["variances"], delimiter=",", skiprows=1)[:, 1], model.variances)


def test_scores_keep_full_precision_and_formulas_are_escaped(study, tmp_path):
    study.columns.add("group")
    study.columns.set("group", study.names[0], "=cmd()")
    (path,) = export(study, "scores", tmp_path / "new" / "scores.csv")
    header, *rows = csv.reader(path.read_text().splitlines())
    assert (header[:3], rows[0][:2]) == (["name", "group", "mode_1"], [study.names[0], "'=cmd()"])
    np.testing.assert_array_equal(np.array([row[2:] for row in rows], float), study.result().scores)


def test_overwrite_is_required_and_never_replaces_study(study, tmp_path):
    existing_file = tmp_path / f"{study.names[-1]}.particles"
    existing_file.write_text("mine")
    with pytest.raises(ShapelearnError, match="would replace"):
        export(study, "particles", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    export(study, "particles", tmp_path, overwrite=True)
    assert existing_file.read_text() != "mine"
    with pytest.raises(ShapelearnError, match="is a study"):
        export(study, "scores", study.path, overwrite=True)


def test_mesh_far_from_origin_is_written_in_double_precision(tmp_path):
    shapes = {name: shape.replace_points(shape.points + 5e6) for name, shape in make_perturbed_ellipsoids(2).items()}
    study = make_study("surface", shapes=shapes, method="equal")
    points = study.run().points[0]
    body = export(study, "meshes", tmp_path)[0].read_bytes().partition(b"end_header\n")[2]
    np.testing.assert_array_equal(np.frombuffer(body, "<f8", points.size), points.ravel())
    with pytest.raises(ShapelearnError, match="STL is too coarse"):
        export(study, "meshes", tmp_path, mesh_format="stl")


def test_unsafe_names_raise_and_formula_names_round_trip(tmp_path):
    hands = list(SHAPE_FACTORIES["open"](3).values())
    with pytest.raises(ShapelearnError, match="cannot name a shape"):
        make_study("open", shapes={"../up": hands[0]})
    study = make_study("open", shapes=dict(zip(("-x", "=1+1", "plain"), hands, strict=True)), method="equal")
    study.run()
    assert study.columns.read(export(study, "scores", tmp_path)[0]).unmatched_subjects == ()
