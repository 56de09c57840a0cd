import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as PillowImage
from typer.testing import CliRunner

import shapelearn
from shapelearn import Cancelled, Cohort, Image, PointSet, ShapelearnError, Study, Watcher, samples, watched_by
from shapelearn.cli import app
from shapelearn.sparse.criterion import compute_texture_bits, estimate_entropy
from shapelearn.sparse.learning import LearnerState
from shapelearn.sparse.piecewise_affine import PiecewiseAffineWarp
from shapelearn.sparse.refinement import refine_landmarks
from synthetic_images import OCCLUSION_CORNERS, render_lobed_object, write_lobed_images


@pytest.fixture(scope="module")
def study_and_landmarks(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sparse")
    true_landmarks = write_lobed_images(directory / "pictures")
    return shapelearn.build(directory / "pictures", directory / "lobes.shapelearn", points=240), true_landmarks


@pytest.fixture
def study_copy(study_and_landmarks, tmp_path):
    return Study.open(shutil.copy(study_and_landmarks[0].path, tmp_path))


def compute_mean_errors(transferred_points, true_landmarks):
    return {
        name: np.linalg.norm(points - true_landmarks[name], axis=1).mean()
        for name, points in transferred_points.items()
    }


def test_transfer_is_invariant_to_rotation_scale_and_bit_depth(study_and_landmarks):
    study, true_landmarks = study_and_landmarks
    mean_errors = compute_mean_errors(
        shapelearn.transfer_points(study, "c", true_landmarks["c"]).points, true_landmarks
    )
    assert mean_errors.keys() == true_landmarks.keys()
    assert max(mean_errors["a"], mean_errors["b"], mean_errors["turned"], mean_errors["deep"] / 2) < 1.6
    assert mean_errors["hidden"] < 2.5
    assert study.result().model.shares[0] > 0.8


def test_criterion_decreases(study_and_landmarks):
    history = study_and_landmarks[0].find_latest_run().history
    assert history[-1].bits < history[0].bits
    assert history[0].points < history[-1].points


def test_blank_and_unrelated_images_are_skipped_with_reasons(study_and_landmarks):
    reasons = {entry.name: entry.reason for entry in Study.open(study_and_landmarks[0].path).skipped}
    assert reasons.keys() == {"blank", "unrelated"}
    assert "blank" in reasons["blank"] and "something else" in reasons["unrelated"]


def test_occluded_landmarks_are_flagged(study_and_landmarks):
    correspondence = study_and_landmarks[0].result().correspondence
    points, present = (
        array[correspondence.names.index("hidden")] for array in (correspondence.points, correspondence.present)
    )
    is_occluded = ((points > OCCLUSION_CORNERS[0]) & (points < OCCLUSION_CORNERS[1])).all(axis=1)
    assert is_occluded.sum() > 15
    assert present[is_occluded].mean() < 0.2 < 0.8 < present[~is_occluded].mean()


def test_new_image_is_fitted(study_and_landmarks):
    (study, true_landmarks), (values, expected) = study_and_landmarks, render_lobed_object(-0.7, -1.0, seed=20)
    (fit,) = shapelearn.fit(study, Cohort.of({"new": Image(values.T[..., None], np.eye(3))})).fits
    transferred = PiecewiseAffineWarp(study.result().points[study.result().names.index("c")]).transfer_points(
        true_landmarks["c"], fit.points
    )
    assert np.linalg.norm(transferred - expected, axis=1).mean() < 1.2
    assert not fit.warnings


def test_user_landmark_is_appended_without_a_new_search(study_and_landmarks, study_copy):
    true_landmarks, before = study_and_landmarks[1], study_copy.result()
    study_copy.landmarks.place("tip", "c", true_landmarks["c"][13])
    after = study_copy.run()
    assert len(after.run.history) == 1
    assert np.array_equal(after.points[:, :-1], before.points)
    assert np.allclose(after.points[after.names.index("c"), -1], true_landmarks["c"][13])
    assert np.linalg.norm(after.points[after.names.index("turned"), -1] - true_landmarks["turned"][13]) < 2


def test_cancelled_run_has_a_model_and_resumes_exactly_within_its_region(study_and_landmarks, study_copy, tmp_path):
    study_copy.exclude(["deep", "hidden", "unrelated", "turned"])
    study_copy.sparse.set_region([[0, 0], [80, 110]], "c")
    uninterrupted = Study.open(shutil.copy(study_copy.path, tmp_path / "other"))
    snapshots = []
    with pytest.raises(Cancelled), watched_by(Watcher(wants_stop=lambda: len(snapshots) > 3)):
        study_copy.run(observe=snapshots.append)
    stopped = Study.open(study_copy.path)
    assert not stopped.result().run.finished and len(stopped.result().model.modes) == 2
    with shapelearn.using_threads(1):
        assert np.array_equal(stopped.run().points, uninterrupted.run().points)
    assert 70 < uninterrupted.result().points[2, :, 0].max() < 84


def test_appearance_model_reconstructs_an_image(study_and_landmarks):
    study = study_and_landmarks[0]
    result, model = study.result(), study.sparse.appearance()
    index, positions = result.names.index("a"), model.grid.points[::7]
    actual = study.subjects["a"].shape.sample_values(result.poses.select_rows([index]).undo(positions[None])[0])

    def compute_error(deviations):
        rendered = model.render("combined", deviations, positions)
        return 1 - np.corrcoef(rendered[np.isfinite(rendered)], actual[np.isfinite(rendered)])[0, 1]

    assert compute_error(model.modes["combined"].scores[index]) < min(0.01, compute_error([]) / 5)
    assert not model.modes["intensity"].shape.any() and not model.modes["shape"].intensity.any()


def test_refinement_corrects_a_perturbed_warp(study_and_landmarks):
    study = study_and_landmarks[0]
    learner = study.method.build_learner(study, study.get_run_config())
    state = LearnerState.from_arrays(list(study.result().correspondence.state))
    expected = state.placement.points
    points = expected.copy()
    points[1, :, 0] += np.sin(points[1, :, 1] / 15)
    initial_error = np.linalg.norm(points[1] - expected[1], axis=1).mean()
    for _ in range(2):
        points = refine_landmarks(
            learner.examples,
            points,
            learner.build_group_model(replace(state, placement=replace(state.placement, points=points))),
        )
    assert np.linalg.norm(points[1] - expected[1], axis=1).mean() < 0.7 * initial_error


def test_cli_commands_support_a_sparse_study(study_and_landmarks, study_copy, tmp_path):
    def run_command(*arguments):
        result = CliRunner().invoke(
            app, [arguments[0], str(study_copy.path), *map(str, arguments[1:])], catch_exceptions=False
        )
        return result.stdout

    assert json.loads(run_command("info", "--json"))["shapes"] == 6
    PillowImage.fromarray(np.uint8(7) * (render_lobed_object(0.1)[0] > 85)).save(tmp_path / "mask.png")
    run_command("transfer", tmp_path / "mask.png", "--from", "c", "-o", tmp_path / "masks")
    transferred, expected = (
        np.asarray(PillowImage.open(tmp_path / "masks/deep.png")),
        render_lobed_object(0.5, 0.3, (280, 220))[0] > 85,
    )
    assert set(np.unique(transferred)) == {0, 7} and ((transferred > 0) != expected).sum() < 0.05 * expected.sum()
    run_command("export", "--format", "found", "-o", tmp_path / "found.csv")
    assert (tmp_path / "found.csv").read_text().count(",imputed,") == (
        ~study_copy.result().correspondence.present
    ).sum()
    run_command("export", "--format", "appearance", "-o", tmp_path / "modes")
    assert np.ptp(PillowImage.open(tmp_path / "modes/combined_1_plus_2sd.png")) > 100
    run_command("export", "--format", "maps", "-o", tmp_path / "maps")
    assert "generalisation" in run_command("evaluate", "--samples", "50").lower()
    for arguments, cause in [
        (("export", "--format", "meshes", "-o", tmp_path / "meshes"), "must be a format that this model has"),
        (("edit", "--method", "equal"), "needs outlines or surfaces"),
        (("edit", "--region", "c:500,500:600,600"), "outside c"),
    ]:
        with pytest.raises(ShapelearnError, match=cause):
            run_command(*arguments)


def test_rotated_clouds_of_varying_topology_are_matched():
    family = samples.clouds(4, points=700)
    rotation = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]])
    rotations = dict(zip(family, [np.eye(3), rotation, np.eye(3), rotation.T], strict=True))
    study = shapelearn.build(
        Cohort.of({name: PointSet(cloud.points @ rotations[name]) for name, (cloud, _) in family.items()}), points=400
    )
    true_landmarks = {name: landmarks @ rotations[name] for name, (_, landmarks) in family.items()}
    mean_errors = compute_mean_errors(
        shapelearn.transfer_points(study, "cloud_01", true_landmarks["cloud_01"]).points, true_landmarks
    )
    # The set is 60 across, and its points are about 3 apart.
    assert np.mean(list(mean_errors.values())) < 3


def test_warp_is_exact_at_landmarks_and_for_affine_maps():
    rng = np.random.default_rng(0)
    for dim in (2, 3):
        source, matrix, points = (
            rng.normal(size=(60, dim)),
            rng.normal(size=(dim, dim)),
            4 * rng.normal(size=(200, dim)),
        )
        assert np.allclose(
            PiecewiseAffineWarp(source).transfer_points(points, source @ matrix + 3), points @ matrix + 3, atol=1e-6
        )
        assert np.allclose(
            PiecewiseAffineWarp(source).transfer_points(source, np.sin(source)), np.sin(source), atol=1e-6
        )


def test_criterion_penalises_collapsed_points_and_mismatched_textures():
    rng = np.random.default_rng(0)
    points = rng.uniform(size=(50, 2))
    assert estimate_entropy(points[np.arange(50) // 2]) < estimate_entropy(points) - 1
    features, present = rng.normal(size=(30, 8)) + 0.1 * rng.normal(size=(9, 30, 8)), np.ones((9, 30), bool)
    shuffled = np.array([rng.permutation(descriptors) for descriptors in features])
    assert (
        compute_texture_bits(features, present)
        < compute_texture_bits(features, ~present)
        < compute_texture_bits(shuffled, present)
    )
