import numpy as np
import pytest

from cohorts import SHAPE_FACTORIES, make_perturbed_ellipsoids, make_study
from input_files import catch_question, load_inputs
from shapelearn import Study, Surface, export, prepare
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.formats.meshes import write_mesh
from shapelearn.loading import decimation
from shapelearn.loading.triangulation import triangulate_points
from shapelearn.model import learn_model
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.study.editing.mirroring import MixedChiralityError

SHAPES = make_perturbed_ellipsoids()
POINTS, FACES = np.array([surface.vertices for surface in SHAPES.values()]), SHAPES["potato_0"].faces


@pytest.fixture
def mesh_directory(tmp_path):
    for name, surface in SHAPES.items():
        write_mesh(tmp_path / f"{name}.vtp", surface.vertices, surface.faces)
    return tmp_path


def test_identical_triangles_raise_question_and_need_no_optimisation(mesh_directory):
    assert catch_question(mesh_directory).option == "corresponded"
    assert prepare(mesh_directory).get_run_config().method == "gradient"
    Study.create(load_inputs(mesh_directory, corresponded=True), mesh_directory / "study")
    study = Study.open(mesh_directory / "study")
    assert study.find_latest_run().finished
    np.testing.assert_allclose(study.result().model.variances, learn_model(POINTS, FACES, False).variances)
    np.testing.assert_allclose(
        study.parameterise_shapes().domain.compute_points(study.result().correspondence.sampling.domain_coords),
        POINTS,
        atol=1e-3,
    )
    study.exclude("potato_0")
    assert np.array_equal(study.result().points, POINTS[1:])


def test_particles_are_triangulated_and_mirrored_subject_is_detected(tmp_path):
    for name, surface in SHAPES.items():
        np.savetxt(tmp_path / f"{name}.particles", surface.vertices * [-1 if name == "potato_2" else 1, 1, 1])
    np.savetxt(tmp_path / "short.particles", POINTS[0, 1:])
    study = prepare(tmp_path)
    assert "641 points" in study.skipped[0].reason
    with pytest.raises(MixedChiralityError):
        study.result()
    assert study.sides.mirror_suggested() == ("potato_2",)
    result = study.result()
    assert np.array_equal(result.points, POINTS)
    triangulated = Surface(POINTS[0], result.model.cells)
    assert np.array_equal(triangulated.faces, result.model.cells)
    assert triangulated.volume == pytest.approx(SHAPES["potato_0"].volume, rel=0.02)


def test_world_particles_are_ignored_when_local_particles_exist(tmp_path):
    for frame, shift in ("local", 0), ("world", 9):
        np.savetxt(tmp_path / f"a_{frame}.particles", POINTS[0] + shift)
    assert [subject.name for subject in load_inputs(tmp_path).subjects] == ["a_local"]


def test_triangulation_of_bent_shape_does_not_span_its_concavity():
    sphere_points, faces = build_icosphere(3)
    angles, radii = 1.3 * sphere_points[:, 0], 30 + 7 * sphere_points[:, 1]
    bent_surface = Surface(
        np.column_stack([radii * np.sin(angles), radii * np.cos(angles), 7 * sphere_points[:, 2]]), faces
    )
    assert Surface(bent_surface.vertices, triangulate_points(bent_surface.vertices)).area == pytest.approx(
        bent_surface.area, rel=0.02
    )


def test_unordered_outline_particles_are_reordered(tmp_path):
    curves, order = SHAPE_FACTORIES["closed"](3), np.random.default_rng(0).permutation(400)
    for name, curve in curves.items():
        np.savetxt(tmp_path / f"{name}.particles", np.c_[curve.interpolate_points(order / 400), np.zeros(400)])
    for subject in load_inputs(tmp_path).subjects:
        assert subject.shape.length == pytest.approx(curves[subject.name].length, rel=0.02)


@pytest.mark.parametrize("kind", ["open", "surface"])
@pytest.mark.parametrize(("export_kind", "name"), [("statismo", "model.h5"), ("shapeworks", "project.swproj")])
def test_exported_model_can_be_reloaded(tmp_path, kind, export_kind, name):
    study = make_study(kind, method="equal")
    model = study.run().model
    export(study, export_kind, tmp_path)
    reloaded = prepare(tmp_path / name, remove_size=study.removes_size)
    assert reloaded.names == study.names
    np.testing.assert_allclose(model.project(reloaded.result().points), study.result().scores, atol=1e-3)


def test_dense_scan_is_decimated_and_points_are_projected_onto_it(mesh_directory, monkeypatch):
    monkeypatch.setattr(decimation, "MAX_UNDECIMATED_VERTEX_COUNT", 500)
    monkeypatch.setattr(decimation, "DECIMATED_VERTEX_COUNT", 300)
    study = Study.open(prepare(mesh_directory, mesh_directory / "study", points=200, method="equal").path)
    assert len(study.subjects["potato_0"].shape.points) <= 300
    assert compute_distances_to_mesh(POINTS[0], FACES, study.run().points[0]).max() < 1e-9
