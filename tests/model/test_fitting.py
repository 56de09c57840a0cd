from functools import cache

import numpy as np
import pytest

import shapelearn as sl
from cohorts import SHAPE_FACTORIES, make_random_rotation, make_study
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.shapes.file_contents import Mesh

KINDS = list(SHAPE_FACTORIES)


@cache
def build_trained_study(kind):
    """Return an optimised study of ten shapes, and two held-out shapes."""
    shapes = SHAPE_FACTORIES[kind](12)
    study = make_study(kind, shapes=dict(list(shapes.items())[:10]))
    study.run()
    return study, dict(list(shapes.items())[10:])


def apply_random_pose(shape, seed=0):
    rng, dim = np.random.default_rng(seed), shape.points.shape[1]
    return shape.replace_points(shape.points @ make_random_rotation(dim, rng) + rng.normal(size=dim) * 50)


def compute_size(shape):
    return np.linalg.norm(shape.points.std(axis=0))


@pytest.mark.parametrize("kind", KINDS)
def test_fit_recovers_true_correspondence_in_any_pose(kind):
    study, held_out = build_trained_study(kind)
    result, (name, shape) = study.result(), next(iter(held_out.items()))
    shape, first = apply_random_pose(shape), study.subjects[result.names[0]].shape
    input_shape = sl.Curve(shape.path[::-1], shape.closed) if kind != "surface" else shape
    (fit,) = sl.fit(study, sl.Cohort.of({name: input_shape})).fits
    # Vertex k corresponds across all members of a family.
    vertices = np.linalg.norm(result.points[0][:, None] - first.points, axis=2).argmin(axis=1)
    spacing = np.linalg.norm(result.points[0] - first.points[vertices], axis=1).mean()
    assert np.linalg.norm(fit.points - shape.points[vertices], axis=1).mean() < spacing + 0.03 * compute_size(shape)
    assert compute_distances_to_mesh(shape.points, shape.cells, fit.points).max() < 1e-6
    assert fit.distance < 0.01 * compute_size(shape)
    assert fit.scores == pytest.approx(result.model.project(fit.points))
    assert (fit.warnings, study.result()) == ((), result)


@pytest.mark.parametrize("kind", ["closed", "surface"])
def test_outlier_residual_exceeds_all_training_residuals(kind):
    study, held_out = build_trained_study(kind)
    shape = next(iter(held_out.values()))
    outlier = shape.replace_points(shape.points * [1, 1.5, 1][: study.dim])
    inlier_scores, outlier_scores = (
        sl.Fitter(study.result()).fit("", candidate).unusualness for candidate in (shape, outlier)
    )
    assert outlier_scores.residual_percentile == 100
    assert outlier_scores.residual > 2 * inlier_scores.residual


@pytest.mark.parametrize("kind", KINDS)
def test_completion_is_most_uncertain_in_the_unobserved_region(kind):
    study, held_out = build_trained_study(kind)
    shape = next(iter(held_out.values()))
    is_removed = shape.points[:, 0] > np.quantile(shape.points[:, 0], 0.75)
    shape = apply_random_pose(shape)
    if kind == "surface":
        partial_shape = Mesh(shape.points, shape.cells[~is_removed[shape.cells].any(axis=1), ::-1])
    else:
        partial_shape = sl.Curve(shape.points[: 3 * len(is_removed) // 4], closed=False)
    completion = sl.complete(study, partial_shape)
    assert 0.5 < completion.observed_mask.mean() < 0.92
    assert compute_distances_to_mesh(
        shape.points, shape.cells, completion.points[~completion.observed_mask]
    ).mean() < 0.02 * compute_size(shape)
    assert (
        completion.uncertainty[~completion.observed_mask].mean()
        > completion.uncertainty[completion.observed_mask].mean()
    )
    assert 0 < abs(completion.errors).mean() < 0.05 * compute_size(shape)


@pytest.mark.parametrize("kind", KINDS)
def test_run_resumes_with_added_shapes_after_reopening(kind, tmp_path):
    shapes = SHAPE_FACTORIES[kind](7)
    study = make_study(kind, path=tmp_path / "study", shapes=dict(list(shapes.items())[:5]))
    previous_result = study.run()
    sl.add_shapes(study, sl.Cohort.of({name: apply_random_pose(shapes[name]) for name in list(shapes)[5:]}))
    study = sl.Study.open(study.path)
    initial_result = study.result()
    assert (initial_result.names, initial_result.run.finished) == (tuple(shapes), False)
    assert (
        study.read_checkpoint(initial_result.run).domain_coords[:5]
        == previous_result.correspondence.sampling.domain_coords
    ).all()
    continued, restarted = study.run(), study.run(restart=True)
    assert continued.run.number == initial_result.run.number
    assert continued.model.variances.sum() < 1.3 * restarted.model.variances.sum()
    with pytest.raises(sl.ShapelearnError, match="already has"):
        sl.add_shapes(study, sl.Cohort.of(shapes))


@pytest.mark.parametrize("kind", KINDS)
def test_transferred_points_and_values_match_the_correspondence(kind):
    study = build_trained_study(kind)[0]
    result, (first, second) = study.result(), study.names[:2]
    source, target = study.subjects[first].shape, study.subjects[second].shape
    points = sl.transfer_points(study, first, result.points[0, 5::20]).points
    assert np.array(list(points.values())) == pytest.approx(result.points[:, 5::20], abs=1e-6)
    # With its own coordinates as the values, each target vertex receives its corresponding position on the source.
    values = sl.transfer_values(study, first, source.points).values[second]
    assert values == pytest.approx(sl.transfer_points(study, second, target.points).points[first], abs=1e-6)
    labels = sl.transfer_values(study, first, 7 * (source.points[:, 0] > 0), labels=True).values[second][:, 0]
    assert set(labels) == {0, 7}
    assert ((labels > 0) == (values[:, 0] > 0)).mean() > 0.95


def test_random_shapes_have_the_variances_of_the_selected_modes():
    study = build_trained_study("open")[0]
    model = study.result().model
    variances = model.project(sl.random_shapes(study, 3000, modes=2)).var(axis=0)
    assert variances[:3] == pytest.approx([*model.variances[:2], 0], rel=0.1, abs=1e-3 * model.variances[2])
