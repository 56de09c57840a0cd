"""The interface that the optimisers require of a domain, for any topology."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import BarycentricPoints


@dataclass(frozen=True, eq=False)
class Sampling:
    """A correspondence: the domain coordinates at which each shape is sampled.

    Attributes
    ----------
    cells : ndarray of int, shape (cells, 2) or (cells, 3)
        The segments or triangles that join the samples. They are the same for every shape.
    domain_coords : ndarray, shape (shapes, points, ...)
        The trailing axis depends on the domain:

        - line and circle: none; a coordinate is a fraction of arc length, modulo 1 on the circle;
        - sphere and disc: a unit vector, with z ≥ 0 on the disc;
        - cylinder and torus: (u, v, 1), with u modulo 1, and on the torus v too;
        - several parts: the coordinates on the part's domain, followed by the part's index.

        The given and sparse methods have no domain, and store spatial coordinates (shapes, points, dim) here.
    """

    cells: Array
    domain_coords: Array

    @property
    def point_count(self) -> int:
        """The number of samples on each shape."""
        return int(self.domain_coords.shape[1])


class DomainWarp(ABC):
    """The re-parameterisations near one sampling, as a function of parameters (shapes, `parameter_count`).

    Zero parameters give the identity. Equal parameters move the samples of every shape equally, and their norm
    approximates the root-mean-square displacement of the points, in extents. Further columns are ignored.
    """

    parameter_count: int

    @abstractmethod
    def sample_features(self, parameters: Array, features: Array) -> Array:
        """Fill `features` (shapes, 2 * dim, points) with positions in extents, followed by smoothed normals.

        Return each shape's barrier penalty, which is infinite if its sampling folds.
        """

    @abstractmethod
    def limit_step(self, parameters: Array, step: Array) -> None:
        """Shorten, in place, the components of `step` that would take `parameters` close to a fold."""

    @abstractmethod
    def backpropagate_gradient(self, feature_gradient: Array) -> Array:
        """Return the gradient with respect to the last sampled parameters, including that of the mean penalty."""

    def precondition_gradient(self, gradient: Array) -> Array:
        """Multiply `gradient` by an approximate inverse Hessian, which speeds up low-frequency warps."""
        return gradient

    @abstractmethod
    def build_sampling(self, parameters: Array) -> Sampling:
        """Return the sampling that `parameters` define."""


class Domain(ABC):
    """A cohort of shapes, each with a one-to-one map to the same domain."""

    dim: int
    coord_shape: tuple[int, ...]
    extents: Array
    """Each shape's length, or the square root of its area. Lengths in extents are independent of the data's units."""

    @abstractmethod
    def compute_points(self, coords: Array, shape_indices: Sequence[int] | None = None) -> Array:
        """Return the points (shapes, points, dim) at `coords`, in each shape's own coordinate system.

        `shape_indices` selects the shapes; the default is all of them.
        """

    def compute_model_points(self, coords: Array) -> Array:
        """Return the points at a sampling's `coords`, in the relative pose in which the model compares them."""
        return self.compute_points(coords)

    @abstractmethod
    def compute_level_point_counts(self, point_count: int) -> list[int]:
        """Return the point count of each resolution level, from the coarsest up to `point_count`."""

    @abstractmethod
    def resample_uniformly(self, sampling: Sampling, point_count: int) -> Sampling:
        """Return the same correspondence with at least `point_count` uniformly spaced points, without folds."""

    @abstractmethod
    def build_warp(self, sampling: Sampling, mean: Array, fixed_mask: Array) -> DomainWarp:
        """Return the re-parameterisations near `sampling` that keep the samples in `fixed_mask` (shapes, points) fixed.

        `mean` is the mean shape of `sampling`, in extents.
        """

    @abstractmethod
    def project_points(self, shape_index: int, points: Array) -> Array:
        """Return the domain coordinates of the closest points on one shape to `points` (count, dim)."""

    @abstractmethod
    def locate_in_cells(self, sampling: Sampling, shape_index: int, coords: Array) -> BarycentricPoints:
        """Return the cell of `sampling` that contains each of one shape's `coords`, and the barycentric weights.

        The same cell and weights give the corresponding point on every other shape.
        """

    @abstractmethod
    def interpolate_coords(self, sampling: Sampling, barycentric_points: BarycentricPoints) -> Array:
        """Return every shape's domain coordinates (shapes, count, ...) at `barycentric_points`."""

    @abstractmethod
    def find_free_samples(self, sampling: Sampling, shape_index: int, coords: Array, used_indices: Array) -> Array:
        """Return a distinct nearby sample index, not in `used_indices`, for each of one shape's `coords`."""

    @abstractmethod
    def warp_to_targets(self, sampling: Sampling, shape_index: int, samples: Array, targets: Array) -> Array:
        """Return one shape's coordinates, warped smoothly to move `samples` as near `targets` as avoids a fold."""

    @abstractmethod
    def find_folded_shapes(self, sampling: Sampling) -> Array:
        """Return a mask (shapes,) of the shapes whose sampling is not one-to-one."""
