import numpy as np
import pytest

from cohorts import make_perturbed_ellipsoids, make_random_rotation
from shapelearn import ShapelearnError
from shapelearn.model import learn_model
from shapelearn.shapes.curve import make_segments


@pytest.fixture(scope="module")
def training():
    shapes = list(make_perturbed_ellipsoids(7).values())
    return np.array([shape.vertices for shape in shapes]), shapes[0].faces


def make_ellipses(angles, widths):
    return np.array([np.c_[width * np.cos(angles), np.sin(angles)] for width in widths]), make_segments(
        len(angles), True
    )


def test_modes_are_orthonormal_and_scores_have_their_variances(training):
    model = learn_model(*training, remove_size=False)
    products = np.einsum("apk,bpk,p->ab", model.modes, model.modes, model.weights)
    np.testing.assert_allclose(products, np.eye(len(products)), atol=1e-4)
    np.testing.assert_allclose(np.cov(model.project(training[0]).T), np.diag(model.variances), atol=1e-6)


def test_variance_of_growing_circles_is_that_of_their_radii():
    circle, cells = make_ellipses(np.linspace(0, 2 * np.pi, 50, endpoint=False), [1])
    radii = np.array([3.0, 4, 8, 9])
    points = circle * radii[:, None, None]
    assert learn_model(points, cells, remove_size=False).variances == pytest.approx([radii.var(ddof=1)])
    scaled = learn_model(points, cells, remove_size=True)
    assert (len(scaled.variances), scaled.size) == (0, pytest.approx(radii.mean()))


def test_variance_is_independent_of_sampling_density():
    uniform = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    non_uniform = uniform + 0.45 * np.sin(2 * uniform)
    first, second = (
        learn_model(*make_ellipses(angles, [1.8, 2, 2.3]), False).variances[0] for angles in (uniform, non_uniform)
    )
    assert second == pytest.approx(first, rel=1e-3)


def test_model_reconstructs_more_shapes_than_coordinates():
    widths = np.linspace(1.5, 2.5, 30)
    points, cells = make_ellipses(np.linspace(0, 2 * np.pi, 8, endpoint=False), widths)
    model = learn_model(points, cells, False)
    assert len(model.modes) == 1
    np.testing.assert_allclose(model.shape(model.project(points)), points, atol=1e-9)


@pytest.mark.parametrize("remove_size", [False, True])
def test_projection_is_invariant_to_pose_and_to_removed_size(training, remove_size):
    model, points = learn_model(*training, remove_size), training[0][2]
    transformed = points @ make_random_rotation(3, np.random.default_rng(0)) + 40
    np.testing.assert_allclose(model.project(transformed), model.project(points), atol=1e-9)
    assert np.allclose(model.project(2 * transformed), model.project(points), atol=1e-9) == remove_size


def test_truncated_model_rejects_wrong_array_shapes(training):
    model = learn_model(*training, False).truncate(2)
    np.testing.assert_allclose(model.shape([0, -2 * model.deviations[1]]), model.along_mode(1, -2))
    with pytest.raises(ShapelearnError, match="only 2 modes"):
        model.shape([1, 2, 3])
    with pytest.raises(ShapelearnError, match="takes points of shape"):
        model.project(np.zeros((5, 3)))
