"""The initial correspondences, from the reference to each of the other examples (Langs 2007, §2.3)."""

from dataclasses import dataclass, replace

import numpy as np

from shapelearn.alignment.procrustes import Poses, compute_centroid_sizes
from shapelearn.errors import ShapelearnError
from shapelearn.shapes.arrays import Array, make_uniform_weights
from shapelearn.sparse.candidates import FARTHEST_POINT_COUNT, Candidates
from shapelearn.sparse.matching import LENIENT_MISSING_COST, CandidateSearch, fit_placement, match_candidates
from shapelearn.sparse.parameters import INITIAL_DEFORMATION_SCALE, SEARCH_PARAMETERS
from shapelearn.sparse.placement import Placement
from shapelearn.sparse.pose_estimation import compute_centre_and_radius, propose_poses
from shapelearn.sparse.prior import LandmarkLayout, ShapePrior
from shapelearn.sparse.regions import compute_region_mask
from shapelearn.sparse.texture import LENIENT_TAIL, TextureModel, learn_texture

_MIN_REGION_POINT_COUNT = 12
_POSE_COUNT, _FIT_STEP_COUNT, _INITIAL_SEARCH_RADIUS = 3, 14, 0.2
_ZOOM_TOLERANCE, _MAX_ZOOM = 1.25, 2.5


@dataclass(frozen=True, eq=False)
class SearchTemplate:
    """A shape and texture model that can be located in an example with no initial pose."""

    prior: ShapePrior
    texture: TextureModel
    offset: Array
    """The landmarks' centroid relative to that of all the candidates, in units of the candidates' radius."""
    relative_radius: float
    """The landmarks' radius, in units of the candidates' radius."""
    is_partial: bool
    """Whether the landmarks cover only a region of interest."""

    @classmethod
    def from_reference(
        cls, reference: Candidates, region: Array, landmark_count: int, elasticity: float
    ) -> SearchTemplate:
        indices = np.flatnonzero(compute_region_mask(region, reference.points))[:landmark_count]
        if len(indices) < min(_MIN_REGION_POINT_COUNT, landmark_count):
            raise ShapelearnError(
                f"The region of interest holds only {len(indices)} interest points. Draw a larger one."
            )
        points = reference.points[indices]
        radius = float(compute_centroid_sizes(points, make_uniform_weights(points)))
        rank = SEARCH_PARAMETERS[points.shape[1]].coarse_rank
        layout = LandmarkLayout((points - points.mean(axis=0)) / radius, reference.normals[indices], rank)
        texture = learn_texture(reference.features[None, indices, 0], np.ones((1, len(indices)), bool))
        prior = ShapePrior.from_shapes(layout, layout.points[None], INITIAL_DEFORMATION_SCALE, elasticity)
        return cls(
            prior, replace(texture, tail=LENIENT_TAIL), *compute_relative_extent(points, reference), bool(len(region))
        )

    def compute_default_pose(self, candidates: Candidates) -> Poses:
        """Return the pose that normalises the centre and radius of `candidates`, with no rotation."""
        centre, radius = compute_centre_and_radius(candidates)
        return Poses(
            (centre + radius * self.offset)[None],
            np.eye(len(centre))[None],
            np.array([1 / (radius * self.relative_radius)]),
        )

    def propose_initial_shapes(
        self, candidates: Candidates, rng: np.random.Generator, uses_ransac: bool = True
    ) -> list[Array]:
        """Return the landmarks under several similarity transforms, in order of increasing cost."""
        layout, default_pose = self.prior.layout, self.compute_default_pose(candidates)
        if not uses_ransac:
            return [*default_pose.undo(layout.points[None])]
        return propose_poses(layout, self._build_search(candidates), default_pose, _POSE_COUNT, rng)

    def assign_nearest_candidates(self, candidates: Candidates, initial_points: Array) -> Placement:
        """Assign each of `initial_points` to its nearest candidate, which is the paper's initialisation."""
        indices, pose = (
            candidates.find_nearest_indices(initial_points, 1)[:, 0],
            self.prior.layout.estimate_pose(initial_points),
        )
        normals = self.prior.layout.normals @ pose.rotations[0].T
        sides = ((candidates.normals[indices] * normals).sum(axis=1) < 0).astype(np.int64)
        costs = match_candidates(
            self._build_search(candidates),
            initial_points,
            normals,
            _INITIAL_SEARCH_RADIUS / pose.scales[0],
            LENIENT_MISSING_COST,
        ).costs
        present = np.ones(len(indices), bool)
        return Placement(candidates.points[indices], indices, sides, costs, present, np.array(costs.mean()))

    def find_best_placement(self, candidates: Candidates, initial_shapes: list[Array]) -> Placement:
        """Run an elastic match from each of `initial_shapes`, and return the one with the lowest cost."""
        search = self._build_search(candidates)
        radii = np.geomspace(_INITIAL_SEARCH_RADIUS, SEARCH_PARAMETERS[len(self.offset)].coarse_radius, _FIT_STEP_COUNT)
        placements = [fit_placement(search, self.prior, shape, radii, LENIENT_MISSING_COST) for shape in initial_shapes]
        return min(placements, key=lambda placement: float(placement.total_cost))

    def _build_search(self, candidates: Candidates) -> CandidateSearch:
        pool_indices = np.arange(
            min(
                FARTHEST_POINT_COUNT // 2 if self.is_partial else SEARCH_PARAMETERS[len(self.offset)].pool_size,
                len(candidates.points),
            )
        )
        return CandidateSearch.from_pool(candidates, self.texture, pool_indices, not self.is_partial)


def compute_relative_extent(points: Array, candidates: Candidates) -> tuple[Array, float]:
    """Return the `offset` and `relative_radius` of a `SearchTemplate` with landmarks at `points`."""
    centre, radius = compute_centre_and_radius(candidates)
    return (points.mean(axis=0) - centre) / radius, float(
        compute_centroid_sizes(points, make_uniform_weights(points))
    ) / radius


def compute_pixel_radius(points: Array, candidates: Candidates) -> float:
    """Return the radius of `points` in units of the candidates' spacing."""
    return float(compute_centroid_sizes(points, make_uniform_weights(points))) / candidates.spacing


def compute_zoom(pixel_radii: Array | float, reference_radius: float) -> Array:
    """Return the factors on the working spacing that make `pixel_radii` equal `reference_radius`.

    Descriptors are not scale-invariant. A factor within `_ZOOM_TOLERANCE` of 1 is rounded to 1.
    """
    ratios = np.clip(np.asarray(pixel_radii) / reference_radius, 1 / _MAX_ZOOM, _MAX_ZOOM)
    return np.where(abs(np.log(ratios)) > np.log(_ZOOM_TOLERANCE), ratios, 1.0)
