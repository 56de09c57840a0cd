"""A shape's parameterisation, as plain arrays for a display."""

from dataclasses import dataclass

import numpy as np

from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.analysis.alignment_view import compute_centroid, compute_display_rotation
from shapelearn.compute.threads import using_threads
from shapelearn.domains.base import Sampling
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.domains.curve.warp import compute_steps
from shapelearn.domains.multipart.domain import JointDomain
from shapelearn.domains.surface.base import SurfaceDomain
from shapelearn.domains.surface.coordinates import compute_offsets
from shapelearn.domains.surface.parameterisation import compute_flat_scales
from shapelearn.domains.surface.relaxation import compute_face_metric
from shapelearn.domains.surface.sphere import SphereDomain
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.cells import compute_cell_sizes, compute_point_weights
from shapelearn.study.state.run import Run
from shapelearn.study.study import Study

_CHECKER_SQUARE_COUNT = 12
"""From pole to pole of the sphere."""


@dataclass(frozen=True, eq=False)
class ParameterisationView:
    """One shape's map to the cohort's domain. Points with equal domain coordinates correspond."""

    points: Array
    """In the shape's own coordinates: a surface's vertices, or an outline's samples."""
    cells: Array
    domain_coords: Array
    """Where a surface's vertices are drawn on the domain; or the parameter of an outline, from 0 to 1."""
    cell_fractions: Array
    """Each cell's fraction of the shape's length or area."""
    stretch: Array
    """Each cell's fraction of the shape over its fraction of the domain, as a base 2 logarithm."""
    shear: Array | None = None
    """The mean change in each triangle's angles, in degrees."""
    domain: str = ""
    spherical_coords: Array | None = None
    """Each vertex's longitude and latitude on the domain, in degrees."""
    checker_coords: Array | None = None
    """Coordinates for a checkerboard at each corner (triangles, 3, 2), in pairs of squares."""


@using_threads(None)
def build_parameterisation_view(study: Study, name: str, run: Run | None, part: int = 0) -> ParameterisationView:
    """Return the map of `part` of the shape `name` after `run`, or before optimisation if `run` is None."""
    if run:
        correspondence, problem = study.result(run).correspondence, study.preprocessing.build_problem(run.plan)
        sampling, reference = correspondence.sampling, correspondence.reference_index
    else:
        problem = study.parameterise_shapes()
        initialisation = study.preprocessing.get_initialisation(problem)
        sampling, reference = initialisation.uniform_sampling, initialisation.reference
    domain, index = problem.domain, problem.config.names.index(name)
    point_count = problem.config.points
    if isinstance(domain, JointDomain):
        part_sampling, point_count = (
            domain.split_sampling(sampling)[part],
            domain.allocate_point_counts(point_count)[part],
        )
        domain, sampling = part_sampling.domain, part_sampling.sampling
    if isinstance(domain, CurveDomain):
        shape_sampling = Sampling(sampling.cells, sampling.domain_coords[[index]])
        shape_sampling = shape_sampling if run else domain.resample_uniformly(shape_sampling, point_count)
        cell_fractions = compute_steps(shape_sampling.domain_coords[0], domain.closed)
        parameter = np.arange(shape_sampling.point_count) / len(cell_fractions)
        return ParameterisationView(
            domain.compute_points(shape_sampling.domain_coords, [index])[0],
            shape_sampling.cells,
            parameter,
            cell_fractions,
            np.log2(cell_fractions * len(cell_fractions)),
        )
    assert isinstance(domain, SurfaceDomain)
    barycentric_points = domain.locate_in_cells(sampling, index, domain.maps[index])
    domain_coords = domain.interpolate_coords(
        Sampling(sampling.cells, sampling.domain_coords[[reference]]), barycentric_points
    )[0]
    if isinstance(domain, SphereDomain):
        domain_coords = domain_coords @ _compute_sphere_rotation(domain.surfaces[reference], domain.maps[reference])
    return _build_surface_view(
        domain, domain.surfaces[index], domain_coords, domain.surfaces[reference], domain.maps[reference]
    )


def _compute_sphere_rotation(surface: Surface, domain_coords: Array) -> Array:
    """Return the rotation that aligns `domain_coords` with the display orientation of `surface`."""
    display_points = (surface.vertices - compute_centroid(surface)) @ compute_display_rotation(surface.vertices)
    return find_nearest_rotations(
        domain_coords.T @ (display_points * compute_point_weights(surface.vertices, surface.faces)[:, None])
    )


def _build_surface_view(
    domain: SurfaceDomain, surface: Surface, domain_coords: Array, reference: Surface, reference_coords: Array
) -> ParameterisationView:
    """Return the view of `surface`. The map `reference_coords` of `reference` sets a flat domain's aspect ratio."""
    faces, embedded_coords = surface.faces, domain.embed_coords(domain_coords)
    cell_fractions, domain_areas = (
        compute_cell_sizes(surface.vertices, faces) / surface.area,
        abs(domain.compute_face_areas(domain_coords, faces)),
    )
    corners = domain_coords[faces[:, :1]] + compute_offsets(
        domain.periods, domain_coords[faces], domain_coords[faces[:, :1]]
    )
    if domain.is_flat:
        metric = compute_face_metric(
            np.array(reference.vertices),
            np.array(reference.faces),
            compute_cell_sizes(reference.vertices, reference.faces),
        )
        scales = compute_flat_scales(domain.periods, reference_coords, reference.faces, metric)
        checker_coords, corners = corners[..., :2] * np.ceil(2 * scales[:2]), corners * scales
        spherical_coords = np.column_stack(
            [360 * (domain_coords[:, 0] % 1) - 180, 180 * (domain_coords[:, 1] % (1 + 1e-9)) - 90]
        )
    else:
        x, y, z = domain_coords.T if isinstance(domain, SphereDomain) else domain_coords.T[[1, 2, 0]]
        spherical_coords = np.degrees([np.arctan2(x, z), np.arcsin(y.clip(-1, 1))]).T
        revolutions = spherical_coords[faces] / 360
        revolutions -= (revolutions - revolutions[:, :1]).round() * [1, 0]
        checker_coords = (
            _CHECKER_SQUARE_COUNT * revolutions
            if isinstance(domain, SphereDomain)
            else _CHECKER_SQUARE_COUNT / 4 * embedded_coords[faces, :2]
        )
    shear = abs(_compute_corner_angles(corners) - _compute_corner_angles(surface.vertices[faces])).mean(axis=1)
    stretch = np.log2((cell_fractions + 1e-12) / (domain_areas / domain.area + 1e-12))
    return ParameterisationView(
        surface.vertices,
        faces,
        embedded_coords,
        cell_fractions,
        stretch,
        shear,
        domain.name,
        spherical_coords,
        checker_coords,
    )


def _compute_corner_angles(corners: Array) -> Array:
    edges = normalise_vectors(np.roll(corners, -1, axis=1) - corners)
    return np.asarray(np.degrees(np.arccos((-edges * np.roll(edges, 1, axis=1)).sum(axis=2).clip(-1, 1))))
