from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import shapelearn as sl
from cohorts import SHAPE_FACTORIES, make_perturbed_ellipsoids, make_random_rotation, make_study, write_outlines
from shapelearn.cli import app
from shapelearn.compute.progress import Stage
from shapelearn.correspondence.thesis import spharm
from shapelearn.correspondence.thesis.tessellation import build_octasphere
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.shapes.cells import compute_point_weights
from shapelearn.shapes.closest_point import compute_distances_to_mesh

POINT_COUNTS = {"open": 64, "closed": 64, "surface": 258}


def make_small_study(kind, **settings):
    return make_study(kind, 4, **{"points": POINT_COUNTS[kind]} | settings)


def place_landmarks(study):
    for name, subject in study.subjects.items():
        for landmark_name, fraction in (("a", 0.25), ("b", 0.6)):
            study.landmarks.place(landmark_name, name, subject.shape.points[int(fraction * len(subject.shape.points))])
    return np.array(
        [[study.landmarks.all[landmark_name][name].point for name in study.names] for landmark_name in "ab"]
    )


def compute_max_landmark_error(result, landmark_points):
    """Return the largest distance, over shapes and landmarks, from a landmark to its best-matching model point."""
    return np.linalg.norm(result.points - landmark_points[:, :, None], axis=3).max(axis=1).min(axis=1).max()


@pytest.mark.parametrize(
    ("kind", "method"), [("closed", "thesis"), ("surface", "thesis"), ("open", "genetic"), ("open", "simplex")]
)
def test_cancelled_run_is_valid_and_resumes_within_budget(kind, method, tmp_path):
    study, fractions = make_small_study(kind, method=method, evaluations=2000, path=tmp_path / "s.shapelearn"), [0.0]
    callback = sl.Watcher(
        lambda stage, fraction: fractions.append(fraction if stage is Stage.OPTIMISING else 0),
        lambda: fractions[-1] > 0.4,
    )
    with pytest.raises(sl.Cancelled), sl.watched_by(callback):
        study.run()
    study = sl.Study.open(study.path)
    stopped = study.result()
    assert not stopped.run.finished and stopped.points.shape[1] == POINT_COUNTS[kind]
    finished = study.run()
    assert [run.finished for run in study.runs] == [True]
    assert finished.run.history[-1].evaluations < 2200
    assert finished.correspondence.bits < study.run("equal").correspondence.bits


def test_seed_determines_result():
    first, repeated, other = (
        make_small_study("open", method="thesis", evaluations=300, seed=seed).run().points for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated) and not np.allclose(first, other)


@pytest.mark.parametrize("kind", ["closed", "surface"])
def test_landmarks_are_fixed_only_if_use_landmarks_is_set(kind):
    study = make_small_study(kind, method="thesis", evaluations=600, start="manual")
    landmark_points = place_landmarks(study)
    assert compute_max_landmark_error(study.run(), landmark_points) < 1e-6
    study.configure(use_landmarks=False)
    assert compute_max_landmark_error(study.run(), landmark_points) > 1e-3
    study.landmarks.delete("a")
    assert study.get_run_config().describe_changes(study.last_run.plan) == ["the landmarks"]


def test_gradient_optimiser_minimises_selected_objective():
    study, results = make_small_study("open", stiffness=0, normals=0), {}
    for objective in ("trace", "determinant", "mdl", "staged"):
        study.configure(objective=objective)
        results[objective] = study.run()
    assert min(results, key=lambda name: results[name].model.variances.sum()) == "trace"
    assert max(results, key=lambda name: results[name].correspondence.bits) == "trace"
    assert len({result.correspondence.bits for result in results.values()}) == 4


def test_unused_setting_does_not_invalidate_run():
    study = make_small_study("open", method="simplex", evaluations=100)
    run = study.run().run
    settings = replace(study.state.settings, stiffness=3, pose=False, degree=4, kernel="shear", objective="staged")
    study.editor.apply_change("Change unused settings", settings=settings)
    assert study.find_latest_run() == run
    study.configure(levels=2)
    assert study.find_latest_run() is None


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("open", {"method": "spharm"}, "only for surfaces"),
        ("open", {"start": "spharm"}, "only for surfaces"),
        ("surface", {"method": "kernels"}, "only for outlines"),
        ("open", {"objective": "mdl-fixed"}, "objective must be one of .* with the method 'gradient'"),
        ("open", {"method": "thesis", "objective": "smooth"}, "objective must be one of staged"),
        ("open", {"method": "thesis", "start": "manual"}, "needs a landmark"),
        ("open", {"start": 7}, "no finished run 7"),
        ("open", {"levels": 0}, "levels must be an integer"),
        ("open", {"accuracy": float("nan")}, "accuracy must be a number"),
    ],
)
def test_invalid_settings_are_rejected(kind, settings, message):
    with pytest.raises(sl.ShapelearnError, match=message):
        make_small_study(kind, **settings).run()


def test_disc_topology_is_rejected():
    coords, faces = build_icosphere(2)
    vertex_indices, cap = np.unique(faces[coords[faces, 2].mean(axis=1) > -0.3], return_inverse=True)
    caps = {
        name: sl.Surface(shape.vertices[vertex_indices], cap.reshape(-1, 3))
        for name, shape in make_perturbed_ellipsoids(3, subdivisions=2).items()
    }
    for method in ("thesis", "spharm"):
        with pytest.raises(sl.ShapelearnError, match="one closed surface with no handle"):
            make_small_study("surface", shapes=caps, method=method).run()


@pytest.mark.parametrize("kind", ["open", "closed", "surface"])
def test_shuffled_particles_initialise_run_and_displacement(kind, tmp_path):
    study = make_small_study(kind)
    source_result = study.run()
    order = np.random.default_rng(0).permutation(POINT_COUNTS[kind])
    for name, points in zip(source_result.names, source_result.points, strict=True):
        np.savetxt(tmp_path / f"{name}.particles", points[order])
    study.configure(method="thesis", evaluations=1)
    imported = sl.start_from_particles(study, tmp_path)
    assert imported.bits == pytest.approx(source_result.correspondence.bits, rel=0.02)
    study.run()
    initial_displacement = sl.movement(study).mean
    study.configure(method="gradient", stiffness=0, normals=0, points=48)
    study.run()
    displacement = sl.movement(study)
    assert displacement.mean > 5 * initial_displacement
    assert displacement.distances[study.result().correspondence.reference_index].max() < 1e-6

    np.savetxt(tmp_path / f"{source_result.names[-1]}.particles", source_result.points[-1])
    with pytest.raises(sl.ShapelearnError, match="do not lie in the order"):
        sl.start_from_particles(study, tmp_path)


def test_harmonics_are_orthonormal():
    coords, faces = build_octasphere(4098)
    basis = spharm.evaluate_harmonics(coords, 5)
    np.testing.assert_allclose(basis.T * compute_point_weights(coords, faces) @ basis, np.eye(36), atol=0.01)


def test_first_degree_harmonics_are_scaled_coordinates():
    coords = build_octasphere(66)[0]
    x, y, z = np.sqrt(3) * coords.T
    expected = np.column_stack([np.ones(len(coords)), z, -x, -y])
    np.testing.assert_allclose(spharm.evaluate_harmonics(coords, 1), expected, atol=1e-14)


def test_spharm_matches_rotated_copies_and_converges_with_degree():
    rng, (shape,) = np.random.default_rng(0), make_perturbed_ellipsoids(1).values()
    copies = {f"copy_{k}": shape.replace_points(shape.vertices @ make_random_rotation(3, rng)) for k in range(3)}
    study, errors = make_small_study("surface", shapes=copies, method="spharm"), []
    for degree in (1, 4, 12):
        study.configure(degree=degree)
        result = study.run()
        errors.append(compute_distances_to_mesh(copies["copy_0"].vertices, shape.faces, result.points[0]).mean())
    assert errors[0] > 2 * errors[1] > 4 * errors[2]
    assert np.sqrt(result.model.variances.sum()) < 0.3
    # The tessellation's poles are the ends of the longest axis.
    assert np.linalg.norm(result.points[0, 2] - result.points[0, 5]) > 0.85 * np.ptp(shape.vertices[:, 0])


def test_cli_applies_and_validates_thesis_flags(tmp_path):
    directory = write_outlines(tmp_path / "in", SHAPE_FACTORIES["open"](4))

    def invoke_build(*flags):
        return CliRunner().invoke(
            app, ["build", str(directory), "-o", str(tmp_path / "s"), "--force", "--points", "64", *flags]
        )

    assert (
        invoke_build(
            "--method", "thesis", "--objective", "trace", "--evaluations", "200", "--no-pose", "--all-at-once"
        ).exit_code
        == 0
    )
    study = sl.Study.open(tmp_path / "s")
    plan = study.result().run.plan
    assert (plan.objective, plan.evaluations, plan.pose, plan.one_at_a_time) == ("trace", 200, False, False)
    sl.export(study, "particles", tmp_path / "particles")
    assert "The points moved" in invoke_build("--start", str(tmp_path / "particles")).output
    for flags in (["--no-pose"], ["--refine"], ["--method", "equal", "--objective", "mdl"]):
        assert "has no effect" in str(invoke_build(*flags).exception)
    assert "a directory of particles" in str(invoke_build("--start", "nowhere").exception)


@pytest.mark.parametrize("method", ["thesis", "simplex", "genetic"])
@pytest.mark.parametrize("shape_count", [1, 2, 3])
def test_identical_shapes_keep_identical_points(method, shape_count):
    (hand,) = SHAPE_FACTORIES["open"](1).values()
    study = make_small_study(
        "open", shapes={f"copy_{k}": hand for k in range(shape_count)}, method=method, evaluations=150
    )
    assert np.ptp(study.run().points, axis=0).max() < 1e-6


def test_methods_text_describes_run_settings():
    study = make_small_study(
        "surface", method="thesis", pose=False, objective="mdl-fixed", accuracy=0.5, start="spharm"
    )
    text = study.method.describe_procedure(study.get_run_config(), 3)
    assert all(
        phrase in text for phrase in ("Δ = 0.5/200", "§11.3, but with the pose fixed", "80,000", "from spherical")
    )
    assert "stiffness" not in text and "smooth" not in text
