"""The model is invariant to the pose, units, vertex order and file order of the input.

The optimiser stops before the exact minimum, so the tolerances are 3% for the leading standard deviations and 1% for
the description length.
"""

import numpy as np
import pytest

from cohorts import SHAPE_FACTORIES, make_random_rotation, make_study, replace_points
from shapelearn import Curve, Surface, using_threads


def randomise_poses(shapes, rng):
    dim = next(iter(shapes.values())).points.shape[1]
    return {
        name: replace_points(shape, shape.points @ make_random_rotation(dim, rng) + rng.normal(size=dim) * 500)
        for name, shape in shapes.items()
    }


def permute_vertices(shapes, rng):
    def permute_shape(shape):
        if isinstance(shape, Curve):
            shift = rng.integers(100)
            return Curve(np.roll(shape.points, shift if shape.closed else 0, axis=0), shape.closed)
        order = rng.permutation(len(shape.vertices))
        return Surface(shape.vertices[order], np.argsort(order)[shape.faces])

    return {name: permute_shape(shape) for name, shape in shapes.items()}


def reverse_alternate_shapes(shapes, rng):
    def reverse_shape(shape):
        if isinstance(shape, Curve):
            return Curve(shape.path[::-1], shape.closed)
        return Surface(shape.vertices, shape.faces[:, ::-1])

    return {name: reverse_shape(shape) if index % 2 else shape for index, (name, shape) in enumerate(shapes.items())}


def permute_shapes(shapes, rng):
    return dict(zip(shapes, [list(shapes.values())[index] for index in rng.permutation(len(shapes))], strict=True))


@pytest.fixture(scope="module", params=SHAPE_FACTORIES)
def baseline_run(request):
    return request.param, make_study(request.param, 8).run()


def assert_same_model(result, expected, unit=1):
    np.testing.assert_allclose(result.model.deviations[:2] / unit, expected.model.deviations[:2], rtol=0.03)
    assert result.correspondence.bits == pytest.approx(expected.correspondence.bits, rel=0.01)


@pytest.mark.parametrize("transform", [randomise_poses, permute_vertices, reverse_alternate_shapes, permute_shapes])
def test_model_is_invariant_to_transform(baseline_run, transform):
    kind, expected = baseline_run
    assert_same_model(
        make_study(kind, shapes=transform(SHAPE_FACTORIES[kind](8), np.random.default_rng(4))).run(), expected
    )


@pytest.mark.parametrize("unit", [1e-5, 1e4])
def test_model_is_invariant_to_units(baseline_run, unit):
    kind, expected = baseline_run
    shapes = {name: replace_points(shape, shape.points * unit) for name, shape in SHAPE_FACTORIES[kind](8).items()}
    assert_same_model(make_study(kind, shapes=shapes).run(), expected, unit)


@pytest.mark.parametrize("thread_count", [1, 3])
def test_points_are_independent_of_thread_count(baseline_run, thread_count):
    kind, expected = baseline_run
    with using_threads(thread_count):
        np.testing.assert_array_equal(make_study(kind, 8).run().points, expected.points)


def test_seed_changes_surface_sample_positions():
    first, second = (make_study("surface", 3, seed=seed).run().points for seed in (0, 1))
    assert np.linalg.norm(first - second, axis=2).mean() > 1
