"""The state of a search: the shapes' domain coordinates, poses and Gram matrix (Davies 2002, eq. 9.1)."""

from collections.abc import Callable, Sequence
from math import exp, inf

import numpy as np

from shapelearn.alignment.procrustes import align_shapes
from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.progress import check_cancelled
from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.correspondence.thesis.maps import Reparameterisation
from shapelearn.correspondence.thesis.samplers import CurveSampler, ShapeSampler, SurfaceSampler
from shapelearn.correspondence.thesis.sphere_maps import build_rotation_matrix
from shapelearn.domains.base import Sampling
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.domains.surface.sphere import SphereDomain
from shapelearn.model.description_length import compute_pixel_size_and_range
from shapelearn.objectives.exact import Objective
from shapelearn.objectives.incremental import FixedShapeModes, compute_gram_modes, compute_mode_offset
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_weights

SIZE_BOUND = 0.05
"""While pose is optimised, the mean's size stays within this fraction of its initial value (§9.4)."""


class TrainingSet:
    """Lengths are in pixels. Points are weighted by their length or area on the reference, which is fixed.

    The shapes start in Procrustes alignment. If `optimises_pose`, each is centred again whenever it is sampled.
    """

    def __init__(
        self,
        domain: CurveDomain | SphereDomain,
        initial_sampling: Sampling,
        fixed_mask: Array,
        reference: int,
        optimises_pose: bool,
    ) -> None:
        self.domain = domain
        self.reference = reference
        self.optimises_pose = optimises_pose
        self._cells = initial_sampling.cells
        self.domain_coords = [np.array(coords, float, order="C") for coords in initial_sampling.domain_coords]
        """Entries are replaced, never modified in place, so that snapshots can share them."""
        self.moving_indices = [
            shape_index for shape_index in range(len(self.domain_coords)) if shape_index != reference
        ]
        self.evaluation_count = 0
        self._samplers = [
            self._build_sampler(shape_index, shape_mask) for shape_index, shape_mask in enumerate(fixed_mask)
        ]
        points = domain.compute_points(initial_sampling.domain_coords)
        weights = compute_point_weights(points[reference], initial_sampling.cells)
        poses = align_shapes(points, weights, True, reference)
        aligned = poses.apply(points)
        pixel, self.data_range = compute_pixel_size_and_range(aligned, weights)
        self._sqrt_weights, self._centres = np.sqrt(weights), poses.centres
        self._matrices = np.ascontiguousarray(poses.rotations.mT * poses.scales[:, None, None] / pixel)
        self._rows = np.ascontiguousarray(aligned.mT * self._sqrt_weights / pixel)
        self._gram = _compute_gram_matrix(self._rows)
        self._initial_mean_square = float(self._gram.mean())

    def _build_sampler(self, shape_index: int, fixed_mask: Array) -> ShapeSampler:
        check_cancelled()
        domain, coords = self.domain, self.domain_coords[shape_index]
        if isinstance(domain, CurveDomain):
            return CurveSampler(domain.curves[shape_index], coords, fixed_mask)
        return SurfaceSampler(domain.surfaces[shape_index], domain.maps[shape_index], self._cells, coords, fixed_mask)

    def evaluate_objective(self, objective: Objective) -> float:
        return objective(compute_gram_modes(self._gram)[1])

    def take_snapshot(
        self, value: float, progress: float, get_coords: Callable[[], list[Array]] | None = None
    ) -> Snapshot:
        """Return a snapshot of the current coordinates, or of those that `get_coords` returns."""
        current_coords, cells = self.domain_coords.copy(), self._cells
        return Snapshot(
            lambda: Sampling(cells, np.array(get_coords() if get_coords else current_coords)),
            value,
            self.evaluation_count,
            progress,
        )

    def apply_map(self, shape_index: int, reparameterisation: Reparameterisation, parameters: Array) -> Array | None:
        coords = reparameterisation(parameters)
        return (
            None
            if coords is None
            else self._samplers[shape_index].constrain_coords(self.domain_coords[shape_index], coords)
        )

    def apply_maps(self, maps: Sequence[Reparameterisation], parameters: Array) -> list[Array]:
        """Return every shape's coordinates, given a map and a row of feasible `parameters` for each moving shape."""
        coords = self.domain_coords.copy()
        for shape_index, reparameterisation, shape_parameters in zip(
            self.moving_indices, maps, parameters, strict=True
        ):
            coords[shape_index] = np.asarray(self.apply_map(shape_index, reparameterisation, shape_parameters))
        return coords

    def sample_weighted_points(self, shape_index: int, coords: Array | None) -> Array | None:
        """Return one shape's points (dim, points), centred and weighted but not rotated, or None if they fold."""
        points = None if coords is None else self._samplers[shape_index].sample_points(coords)
        if points is not None:
            _centre_and_weight_points(points, self._sqrt_weights, self._centres[shape_index], self.optimises_pose)
        return points

    def evaluate_maps(self, objective: Objective, maps: Sequence[Reparameterisation], parameters: Array) -> float:
        """Evaluate `objective` at the coordinates that `apply_maps` would return. It is infinite if infeasible."""
        self.count_evaluation()
        rows = self._rows.copy()
        for shape_index, reparameterisation, shape_parameters in zip(
            self.moving_indices, maps, parameters, strict=True
        ):
            coords = self.apply_map(shape_index, reparameterisation, shape_parameters)
            points = self.sample_weighted_points(shape_index, coords)
            if points is None:
                return inf
            np.matmul(self._matrices[shape_index], points, out=rows[shape_index])
        gram = _compute_gram_matrix(rows)
        return objective(compute_gram_modes(gram)[1]) if self.is_size_allowed(gram.mean()) else inf

    def count_evaluation(self) -> None:
        check_cancelled()
        self.evaluation_count += 1

    def is_size_allowed(self, mean_square: float) -> bool:
        return (
            not self.optimises_pose
            or (1 - SIZE_BOUND) ** 2 <= mean_square / self._initial_mean_square <= (1 + SIZE_BOUND) ** 2
        )

    def get_pose(self, shape_index: int) -> Array:
        """Return the matrix that rotates and scales one shape's points."""
        return np.asarray(self._matrices[shape_index])

    def update_shape(self, shape_index: int, coords: Array, pose: Array) -> None:
        """Set one shape's coordinates and pose, and update its row and column of the Gram matrix."""
        self.domain_coords[shape_index], self._matrices[shape_index] = coords, pose
        self._rows[shape_index] = pose @ np.asarray(self.sample_weighted_points(shape_index, coords))
        rows = self._rows.reshape(len(self._rows), -1)
        self._gram[shape_index] = self._gram[:, shape_index] = rows @ rows[shape_index]

    def build_shape_objective(self, shape_index: int, objective: Objective) -> SingleShapeObjective:
        fixed_indices = np.flatnonzero(np.arange(len(self.domain_coords)) != shape_index)
        return SingleShapeObjective(
            self,
            shape_index,
            objective,
            self._rows,
            fixed_indices,
            FixedShapeModes.from_gram(self._gram[fixed_indices][:, fixed_indices]),
        )


class SingleShapeObjective:
    """The objective as a function of one shape, with the others fixed (§9.3)."""

    def __init__(
        self,
        training_set: TrainingSet,
        shape_index: int,
        objective: Objective,
        rows: Array,
        fixed_indices: Array,
        fixed_modes: FixedShapeModes,
    ) -> None:
        self._training_set, self._shape_index, self._objective = training_set, shape_index, objective
        self._rows, self._fixed_indices, self._fixed_modes = rows, fixed_indices, fixed_modes

    def build_map_function(self, reparameterisation: Reparameterisation) -> Callable[[Array], float]:
        training_set = self._training_set
        shape_index = self._shape_index
        pose = self._training_set.get_pose(self._shape_index)

        def evaluate_parameters(parameters: Array) -> float:
            training_set.count_evaluation()
            points = training_set.sample_weighted_points(
                shape_index, training_set.apply_map(shape_index, reparameterisation, parameters)
            )
            return (
                inf
                if points is None
                else self._evaluate_moments(_compute_moments(self._rows, self._fixed_indices, points), pose)
            )

        return evaluate_parameters

    def build_pose_function(self) -> Callable[[Array], float]:
        """Return the objective as a function of `update_pose`'s parameters. The points' moments are precomputed."""
        training_set, pose = self._training_set, self._training_set.get_pose(self._shape_index)
        points = np.asarray(
            training_set.sample_weighted_points(self._shape_index, training_set.domain_coords[self._shape_index])
        )
        moments = _compute_moments(self._rows, self._fixed_indices, points)

        def evaluate_parameters(parameters: Array) -> float:
            training_set.count_evaluation()
            return self._evaluate_moments(moments, update_pose(pose, parameters))

        return evaluate_parameters

    def _evaluate_moments(self, moments: Array, pose: Array) -> float:
        offset, mean_square = _compute_posed_offset(*self._fixed_modes, moments, pose)
        return (
            self._objective.evaluate_with_shape(self._fixed_modes, offset)
            if self._training_set.is_size_allowed(mean_square)
            else inf
        )


def update_pose(pose: Array, parameters: Array) -> Array:
    """Return `pose` updated by `parameters`: a log scale, followed by an angle in 2D or a rotation vector in 3D."""
    log_scale, *angles = parameters.tolist()
    rotation = (
        build_rotation_matrix(*angles) if len(angles) == 3 else build_rotation_matrix(0.0, 0.0, angles[0])[:2, :2]
    )
    return np.asarray(exp(log_scale) * (rotation @ pose))


def _compute_gram_matrix(rows: Array) -> Array:
    flat = rows.reshape(len(rows), -1)
    return np.asarray(flat @ flat.T)


@compile_kernel
def _centre_and_weight_points(points: Array, sqrt_weights: Array, centre: Array, use_centroid: bool) -> None:
    for axis in range(len(points)):
        values, offset = points[axis], 0.0
        for point in range(len(sqrt_weights)):
            offset += sqrt_weights[point] ** 2 * values[point]
        offset = offset if use_centroid else centre[axis]
        for point in range(len(sqrt_weights)):
            values[point] = sqrt_weights[point] * (values[point] - offset)


@compile_kernel
def _compute_moments(rows: Array, indices: Array, points: Array) -> Array:
    """Return the inner products (len(indices) + 1, dim, dim) of the axes of `points` with those of each other shape.

    The other shapes are ``rows[indices]``, followed by `points` itself.
    """
    dim = len(points)
    moments = np.empty((len(indices) + 1, dim, dim))
    x, y, z = points[0], points[1], points[dim - 1]
    for index in range(len(moments)):
        other_points = rows[indices[index]] if index < len(indices) else points
        for axis in range(dim):
            values, sum_x, sum_y, sum_z = other_points[axis], 0.0, 0.0, 0.0
            for point in range(len(values)):
                sum_x += values[point] * x[point]
                sum_y += values[point] * y[point]
                sum_z += values[point] * z[point]
            moments[index, axis, 0], moments[index, axis, 1], moments[index, axis, dim - 1] = sum_x, sum_y, sum_z
    return moments


@compile_kernel
def _compute_posed_offset(
    mode_sums: Array, mode_scores: Array, mean_products: Array, moments: Array, pose: Array
) -> tuple[Array, float]:
    """Return the shape's offset from the fixed shapes, and the squared size of the mean of all shapes."""
    fixed_count, dim = len(moments) - 1, len(pose)
    products, squared_norm = np.zeros(fixed_count), 0.0
    for a in range(dim):
        for b in range(dim):
            squared_norm += pose[a, b] ** 2 * moments[fixed_count, b, b]
            for fixed_index in range(fixed_count):
                products[fixed_index] += pose[a, b] * moments[fixed_index, a, b]
            for c in range(b):
                squared_norm += 2 * pose[a, b] * pose[a, c] * moments[fixed_count, b, c]
    mean_square = (fixed_count * mean_products.sum() + 2 * products.sum() + squared_norm) / (fixed_count + 1) ** 2
    return compute_mode_offset(mode_sums, mode_scores, mean_products, products, squared_norm), mean_square
