"""The template method on surfaces that have no common domain, where the true correspondence is known."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from typer.testing import CliRunner

import shapelearn as sl
from shapelearn import samples
from shapelearn.cli import app
from shapelearn.formats.meshes import write_mesh
from shapelearn.registration.neighbours import NeighbourTree, sort_spatially
from shapelearn.registration.template_mesh import build_template_mesh
from shapelearn.shapes.cells import compute_cell_sizes
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from synthetic_assemblies import LANDMARK_INDICES, make_assembly_meshes

POINT_COUNT = 500
MESHES = make_assembly_meshes(7)
TRUTH = {name: vertices[LANDMARK_INDICES] for name, (vertices, _) in MESHES.items()}
TRAINING_NAMES = list(MESHES)[:6]


def write_meshes(directory, meshes):
    directory.mkdir()
    for name, (vertices, faces) in meshes.items():
        write_mesh(directory / f"{name}.ply", vertices=vertices, faces=faces)
    return directory


def compute_transfer_error(study, truth=TRUTH):
    transferred = sl.transfer_points(study, "s0", truth["s0"]).points
    return np.mean(
        [np.linalg.norm(points - truth[name], axis=1) for name, points in transferred.items() if name != "s0"]
    )


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_meshes(tmp_path_factory.mktemp("template") / "in", {name: MESHES[name] for name in TRAINING_NAMES})


@pytest.fixture(scope="module")
def study(directory):
    return sl.build(directory, directory.parent / "study.shapelearn", points=POINT_COUNT)


@pytest.mark.parametrize("count", [1, 17, 700])
def test_neighbour_search_is_exact(count):
    rng = np.random.default_rng(count)
    features, queries = rng.normal(size=(count, 6)), rng.normal(size=(200, 6))
    features, indices = features[sort_spatially(features[:, :3])], rng.integers(count, size=200)
    squared_distances = NeighbourTree(features).update_nearest(queries, indices)
    expected_distances, expected_indices = KDTree(features).query(queries)
    np.testing.assert_array_equal(indices, expected_indices)
    np.testing.assert_allclose(squared_distances, expected_distances**2, rtol=1e-4)


def test_template_mesh_covers_every_piece():
    vertices, faces = MESHES["s0"]
    points, cells = build_template_mesh(vertices, faces, POINT_COUNT)
    area = compute_cell_sizes(vertices, faces).sum()
    assert len(points) == pytest.approx(POINT_COUNT, rel=0.02)
    assert compute_cell_sizes(points, cells).sum() == pytest.approx(area, rel=0.1)
    assert KDTree(points).query(vertices)[0].max() < 1.1 * np.sqrt(area / POINT_COUNT)


def test_meshes_in_pieces_default_to_the_template_and_recover_the_correspondence(study):
    summary, result = sl.summarise(sl.Study.open(study.path)), study.result()
    assert (summary["method"], summary["shapes"], summary["skipped"], summary["warnings"]) == ("template", 6, [], [])
    assert summary["points"] == result.points.shape[1]
    # The shapes are about 100 long, and their warps move the landmarks by about 3.
    assert compute_transfer_error(study) < 1
    for name, points in zip(result.names, result.points, strict=True):
        assert compute_distances_to_mesh(*MESHES[name], points).max() < 1e-3


def test_inconsistent_winding_and_a_distant_origin_do_not_matter(tmp_path):
    rng, meshes = np.random.default_rng(0), {}
    for name in TRAINING_NAMES[:4]:
        vertices, faces = MESHES[name]
        meshes[name] = vertices + 1e6, np.where(rng.random((len(faces), 1)) < 0.5, faces, faces[:, ::-1])
    study = sl.build(write_meshes(tmp_path / "in", meshes), points=POINT_COUNT)
    assert compute_transfer_error(study, {name: points + 1e6 for name, points in TRUTH.items()}) < 1


def test_varied_topology_skips_no_shape(tmp_path):
    shapes = samples.rings(3, resolution=24) | samples.tubes(3, resolution=24)
    directory = write_meshes(tmp_path / "in", {name: (shape.points, shape.cells) for name, shape in shapes.items()})
    study = sl.prepare(directory)
    assert (study.method.name, len(study.names), study.skipped) == ("template", 6, ())
    assert len(sl.prepare(directory, odd_topology="exclude").skipped) == 3


def test_stopped_run_is_a_model_and_resumes_to_the_same_points(study, directory):
    stopped, observations = sl.prepare(directory, points=POINT_COUNT), []
    with pytest.raises(sl.Cancelled), sl.watched_by(sl.Watcher(wants_stop=lambda: bool(observations))):
        stopped.run(observe=observations.append)
    assert (stopped.result().run.finished, len(stopped.result().model.variances)) == (False, 5)
    with sl.using_threads(1):
        np.testing.assert_array_equal(sl.Study.open(stopped.path).run().points, study.result().points)


def test_first_template_points_cover_the_surface():
    (ring,) = samples.rings(1).values()
    points = build_template_mesh(ring.points, ring.cells, 1000)[0]
    assert KDTree(points[:50]).query(points)[0].max() < 1.5 * np.sqrt(ring.area / 50)


def test_landmarks_are_held_and_proposed(directory):
    study = sl.prepare(directory, points=POINT_COUNT)
    for name in TRAINING_NAMES[:3]:
        study.landmarks.place("tip", name, TRUTH[name][0])
    points = study.run().points[:3]
    distances = np.linalg.norm(points - [TRUTH[name][:1] for name in TRAINING_NAMES[:3]], axis=2)
    assert distances.max(axis=0).min() < 1e-3
    study.landmarks.propose()
    assert np.linalg.norm(study.landmarks.all["tip"]["s5"].point - TRUTH["s5"][0]) < 1.5


def test_model_is_fitted_evaluated_exported_and_extended(study, directory, tmp_path):
    new_directory = write_meshes(tmp_path / "new", {"s6": MESHES["s6"]})
    (fit,) = sl.fit(study, new_directory).fits
    indices = KDTree(study.result().points[0]).query(TRUTH["s0"])[1]
    extended = sl.Study.open(study.path)
    extended.save_as(tmp_path / "extended.shapelearn")
    sl.add_shapes(extended, new_directory)
    assert extended.run().names == tuple(MESHES)
    # The model's points are about 5 apart.
    assert np.linalg.norm(fit.points[indices] - TRUTH["s6"], axis=1).mean() < 3.5
    assert sl.check(study).suspicion.shape == (6,)
    sl.write_report(study, tmp_path / "report.html", evaluation=sl.evaluate(study, samples=50))
    assert "registration of a template" in (tmp_path / "report.html").read_text("utf-8")
    assert len(sl.export(study, "meshes", tmp_path / "meshes")) == 6


def test_pooled_transfer_outvotes_a_misplaced_landmark(study, tmp_path):
    (tmp_path / "landmarks").mkdir()
    for name, points in {"s0": TRUTH["s0"], "s1": TRUTH["s1"], "s2": TRUTH["s2"][[1, 1, 2, 3]]}.items():
        np.savetxt(tmp_path / "landmarks" / f"{name}.csv", points, delimiter=",")
    arguments = ["transfer", str(study.path), str(tmp_path / "landmarks"), "-o", str(tmp_path / "out")]
    assert "Annotate these next" in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    pooled = np.loadtxt(tmp_path / "out" / "s4.csv", delimiter=",", skiprows=1)
    assert np.linalg.norm(pooled - TRUTH["s4"], axis=1).max() < 2.5
    spreads = sl.transfer_landmarks(study, tmp_path / "landmarks").spreads["s4"]
    assert spreads[0] > 5 * spreads[1:].max()
    with pytest.raises(sl.ShapelearnError, match="s0 has 4, s1 has 3"):
        sl.transfer_landmarks(study, {"s0": TRUTH["s0"], "s1": TRUTH["s1"][:3]})
