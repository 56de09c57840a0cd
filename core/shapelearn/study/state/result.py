"""A shape model with the subjects that it was learnt from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapelearn.alignment.parts import PartLayout
from shapelearn.alignment.procrustes import Poses
from shapelearn.model import ShapeModel, learn_model
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import find_part_point_slices
from shapelearn.shapes.cells import compute_point_weights
from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.stats.outliers import find_outliers
from shapelearn.study.state.run import Correspondence, Run


@dataclass(frozen=True, eq=False)
class Result:
    """A shape model, with the correspondence, scores and poses of its training shapes.

    Attributes
    ----------
    correspondence : Correspondence
    model : ShapeModel
    scores : ndarray of shape (shapes, modes)
        In the data's units.
    poses : Poses
        The transforms from each shape's coordinates to the model's frame.
    layout : PartLayout or None
        The common arrangement of the parts, if their relative pose is removed.
    """

    correspondence: Correspondence
    model: ShapeModel
    scores: Array
    poses: Poses
    layout: PartLayout | None = None

    @classmethod
    def from_correspondence(cls, correspondence: Correspondence, remove_size: bool) -> Result:
        """Learn the model of `correspondence`, with size removed if `remove_size`."""
        points, cells, reference_index = correspondence.points, correspondence.cells, correspondence.reference_index
        layout = None
        if not correspondence.run.plan.relative_pose:
            weights = compute_point_weights(points[reference_index], cells)
            layout = PartLayout.from_points(points, weights, find_part_point_slices(cells), remove_size)
            points = layout.arrange_parts(points)
        model = learn_model(points, cells, remove_size, reference_index)
        return cls(correspondence, model, model.project(points), model.compute_poses(points), layout)

    def apply_part_layout(self, points: Array) -> Array:
        """Return `points` (shapes, points, dim), with the parts' relative pose removed if the model removes it."""
        return self.layout.arrange_parts(points) if self.layout else points

    def aligned(self, rows: list[int] | None = None) -> Array:
        """Return the corresponding points in the model's frame.

        Parameters
        ----------
        rows : list of int, optional
            The indices of the shapes to return. The default is all.

        Returns
        -------
        ndarray of shape (shapes, points, dim)
        """
        if rows is None:
            return self.poses.apply(self.apply_part_layout(self.points))
        return self.poses.select_rows(rows).apply(self.apply_part_layout(self.points[rows]))

    @property
    def run(self) -> Run:
        """The run that found the correspondence."""
        return self.correspondence.run

    @property
    def names(self) -> tuple[str, ...]:
        """The subjects, in the order of the arrays."""
        return self.correspondence.names

    @property
    def has_cells(self) -> bool:
        """Whether segments or triangles connect the points. It is False for the sparse method."""
        return self.correspondence.has_cells

    @property
    def points(self) -> Array:
        """The corresponding points in each shape's coordinates, of shape (shapes, points, dim).

        Those of a mirrored subject are mirrored, like its shape in `Study.subjects`.
        """
        return self.correspondence.points

    @property
    def imputed_shares(self) -> dict[str, float]:
        """By subject, the fraction of its points that are imputed. It is empty if the method never imputes."""
        present = self.correspondence.present
        if present is None:
            return {}
        return dict(zip(self.names, (1 - present.mean(axis=1)).tolist(), strict=True))

    @cached_property
    def outliers(self) -> dict[str, str]:
        """By subject, the reason that it is an outlier. Outliers stay in the model."""
        descriptions = find_outliers(self.aligned(), self.scores, self.model)
        return {self.names[index]: description for index, description in descriptions.items()}

    @property
    def mirrored_mask(self) -> Array:
        """Which subjects are mirrored, of shape (shapes,)."""
        return np.isin(self.names, self.run.plan.mirrored)

    @property
    def input_points(self) -> Array:
        """`points` in the coordinates of each input file, with any mirroring undone."""
        return np.where(self.mirrored_mask[:, None, None], reflect_points(self.points), self.points)

    @property
    def transforms(self) -> Array:
        """Matrices (shapes, dim + 1, dim + 1) that map a column (x, y, z, 1) from the model's frame to each file's."""
        return self._apply_mirroring(_compute_inverse_matrices(self.poses))

    @property
    def part_transforms(self) -> Array:
        """`transforms` for each part, of shape (shapes, parts, dim + 1, dim + 1).

        They differ between parts only if the parts' relative pose is removed.
        """
        subject_matrices = _compute_inverse_matrices(self.poses)
        if self.layout:
            part_poses = self.layout.compute_part_poses(self.points)
            part_matrices = [_compute_inverse_matrices(poses) @ subject_matrices for poses in part_poses]
        else:
            part_matrices = [subject_matrices] * len(find_part_point_slices(self.model.cells))
        return np.stack([self._apply_mirroring(matrices) for matrices in part_matrices], axis=1)

    def _apply_mirroring(self, matrices: Array) -> Array:
        matrices = matrices.copy()
        matrices[self.mirrored_mask, 0] *= -1
        return matrices


def _compute_inverse_matrices(poses: Poses) -> Array:
    """Return the homogeneous matrices (shapes, dim + 1, dim + 1) of the inverses of `poses`."""
    shape_count, dim = poses.centres.shape
    matrices = np.tile(np.eye(dim + 1), (shape_count, 1, 1))
    matrices[:, :dim, :dim] = poses.rotations / poses.scales[:, None, None]
    matrices[:, :dim, dim] = poses.centres
    return matrices
