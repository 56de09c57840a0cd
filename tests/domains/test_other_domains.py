import numpy as np
import pytest

import shapelearn as sl
from shapelearn import Cohort, Surface, samples
from shapelearn.correspondence.gradient.cost import DEFAULT_COST_WEIGHTS, Cost
from shapelearn.domains.base import Sampling
from shapelearn.domains.surface.atlas import locate_coords
from shapelearn.domains.surface.parameterisation import get_domain_class, map_surface, refine_for_mapping
from shapelearn.domains.surface.periodic import CylinderDomain, TorusDomain
from shapelearn.shapes.cells import compute_cell_sizes
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.shapes.triangles import find_opposite_corners, make_grid_faces
from synthetic_shapes import make_torus_mesh

FAMILIES = {"disc": samples.bowls, "cylinder": samples.tubes, "torus": samples.rings}


@pytest.fixture(scope="module", params=FAMILIES)
def study(request):
    return sl.build(Cohort.of(FAMILIES[request.param](6, resolution=40)), points=500, method="gradient")


def compute_area_distortion(surface):
    domain_class, coords, surface = get_domain_class(surface), map_surface(surface), refine_for_mapping(surface)
    assert domain_class.is_bijective(coords, surface.faces)
    fractions = compute_cell_sizes(surface.vertices, surface.faces) / surface.area
    return np.sqrt(
        fractions @ np.log(domain_class.compute_face_areas(coords, surface.faces) / domain_class.area / fractions) ** 2
    )


def make_cylinder(column_count, row_count, length):
    angles, heights = np.meshgrid(np.arange(column_count) * 2 * np.pi / column_count, np.linspace(0, length, row_count))
    return Surface(
        np.stack([np.cos(angles), np.sin(angles), heights], 2).reshape(-1, 3),
        make_grid_faces(column_count, row_count, False),
    )


@pytest.mark.parametrize("domain", FAMILIES)
def test_map_is_bijective_with_low_area_distortion(domain):
    (surface,) = FAMILIES[domain](1).values()
    assert surface.topology.domain == domain
    assert compute_area_distortion(surface) < 0.15


def test_coarse_long_and_flat_shapes_are_mapped():
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 0, 0], [2, 1, 0]])
    sheet = Surface(square, [[0, 1, 2], [0, 2, 3], [1, 4, 5], [1, 5, 2]])
    for surface in (
        sheet,
        make_cylinder(3, 2, 2),
        make_cylinder(12, 300, 200),
        make_cylinder(200, 4, 0.1),
        Surface(**vars(make_torus_mesh(30, 1))),
    ):
        assert compute_area_distortion(surface) < 0.6


def test_one_mode_is_found_without_folds(study):
    result = study.result()
    assert result.model.shares[0] > 0.98
    assert not study.parameterise_shapes().domain.find_folded_shapes(result.correspondence.sampling).any()
    assert Surface(result.model.mean, result.model.cells).topology == study.inputs[study.names[0]].shape.topology


@pytest.mark.parametrize("domain", ["disc", "cylinder"])
def test_boundary_points_stay_on_boundary(domain):
    study = sl.build(Cohort.of(FAMILIES[domain](4, resolution=30)), points=200)
    result, equal = study.result(), study.run("equal")
    boundary = Surface(result.model.mean, result.model.cells).boundary_edges[0]
    for points, subject in zip(result.points, study.inputs.values(), strict=True):
        tails, heads = subject.shape.boundary_edges
        assert (
            compute_distances_to_mesh(subject.shape.points, np.c_[tails, heads, heads], points[boundary]).max() < 1e-6
        )
    assert result.model.variances[1:].sum() < equal.model.variances[1:].sum() / 2


def test_gradient_matches_finite_differences(study):
    domain, sampling = study.parameterise_shapes().domain, study.run("equal").correspondence.sampling
    cost = Cost(domain, sampling, np.zeros(sampling.domain_coords.shape[:2], bool), DEFAULT_COST_WEIGHTS[3], None)
    gradient = cost(cost.initial_parameters)[1]
    step = 1e-3 * gradient / np.linalg.norm(gradient)
    assert cost(step)[0] - cost(-step)[0] == pytest.approx(2 * np.vdot(gradient, step), rel=0.03)


def test_landmark_is_transferred_and_fixed(study):
    copy = sl.prepare(Cohort(tuple(study.inputs.values())), points=200, method="gradient")
    transferred = sl.transfer_points(study, study.names[0], study.result().points[0, [300]]).points
    assert np.array(list(transferred.values()))[:, 0] == pytest.approx(study.result().points[:, 300], abs=1e-4)
    for name, points in transferred.items():
        copy.landmarks.place("landmark", name, points[0])
    errors = np.linalg.norm(copy.run().points - np.array(list(transferred.values())), axis=2)
    assert errors.max(axis=0).min() < 1e-2


def test_new_shapes_are_fitted_and_added(study, tmp_path):
    domain = study.parameterise_shapes().domain.name
    new_cohort = Cohort.of({f"new_{name}": shape for name, shape in FAMILIES[domain](2, seed=5, resolution=40).items()})
    assert max(fit.distance for fit in sl.fit(study, new_cohort).fits) < 0.15
    study.save_as(tmp_path / "first.shapelearn")
    copy = sl.Study.open(study.path)
    copy.save_as(tmp_path / "copy.shapelearn")
    sl.add_shapes(copy, new_cohort)
    assert copy.result().model.shares[0] > 0.9
    assert copy.run().model.shares[0] > 0.98


def test_point_location_succeeds_on_sheared_torus_mesh():
    steps = np.stack(np.meshgrid(np.arange(12) / 12, np.arange(12) / 12), 2).reshape(-1, 2) @ [[1, 0], [3, 1]]
    coords, faces = np.c_[steps, np.ones(144)], make_grid_faces(12, 12, True)
    targets = np.c_[np.random.default_rng(0).random((500, 2)), np.ones(500)]
    assert (
        locate_coords((1.0, 1.0), coords, faces, find_opposite_corners(faces, 144).reshape(-1, 3) // 3, targets)[
            1
        ].min()
        > -1e-9
    )


@pytest.mark.parametrize("domain_class", [CylinderDomain, TorusDomain])
def test_point_location_terminates_half_a_period_from_target(domain_class):
    rng, is_v_periodic = np.random.default_rng(0), domain_class is TorusDomain
    steps = np.stack(np.meshgrid(np.arange(20) / 20, np.linspace(0, 1, 20, endpoint=not is_v_periodic)), 2).reshape(
        -1, 2
    )
    coords = np.c_[steps + rng.uniform(-0.01, 0.01, (400, 2)) * domain_class.periods, np.ones(400)]
    # Faces whose first corners lie on opposite sides of the half-period line unwrap a target differently.
    faces = np.array([np.roll(face, rng.integers(3)) for face in make_grid_faces(20, 20, is_v_periodic)])
    targets = np.c_[rng.random((2000, 2)), np.ones(2000)]
    domain = domain_class([Surface(domain_class.embed_coords(coords), faces)], [coords], [False])
    assert np.array_equal(domain.surfaces[0].faces, faces)
    barycentric_points = domain.locate_in_cells(Sampling(faces, coords[None]), 0, targets)
    assert barycentric_points.weights.min() > -1e-9
    np.testing.assert_allclose(
        domain.compute_points(targets[None])[0],
        barycentric_points.interpolate_values(domain_class.embed_coords(coords), faces),
        atol=1e-9,
    )
