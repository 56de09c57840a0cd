"""Labels keep parts that are connected through voxel edges or corners."""

import numpy as np
import pytest

from shapelearn.preparation.distances import compute_max_distance
from shapelearn.preparation.labels import build_surface_from_labels
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.shapes.file_contents import LabelVolume
from shapelearn.shapes.triangles import compute_area_vectors
from synthetic_shapes import make_voxel_ball


@pytest.mark.parametrize("step", [(1, 0, 0), (1, 1, 0), (1, 1, 1)])
@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 3)])
def test_one_voxel_strand_is_kept_to_its_tip(step, spacing):
    mask = np.pad(make_voxel_ball(7), (0, 12))
    strand = 15 + np.arange(24)[:, None] * step
    mask[tuple(strand.T)] = 1
    prepared = build_surface_from_labels(LabelVolume(mask, np.diag([*spacing, 1.0])))
    assert prepared.repairs == ()
    assert prepared.shape.volume == pytest.approx(mask.sum() * np.prod(spacing), rel=1e-3)
    assert compute_max_distance(strand[10:] * np.array(spacing, float), prepared.shape) < 1
    # The strand is still a tube: its perimeter is over a third of the 2.8 that marching cubes gives one voxel.
    vertices, faces = prepared.shape.vertices, prepared.shape.faces
    in_strand = vertices[faces, 0].mean(axis=1) > 28
    area = np.linalg.norm(compute_area_vectors(vertices, faces[in_strand]), axis=1).sum()
    assert area / (10 * np.linalg.norm(np.multiply(step, spacing))) > 1


def test_sides_that_touch_at_a_corner_can_be_selected():
    mask = np.zeros((20, 20, 20), np.uint8)
    mask[1:9, 1:9, 1:9] = mask[9:16, 9:16, 9:16] = 1
    assert build_surface_from_labels(
        LabelVolume(mask, np.eye(4)), options=RepairOptions("right")
    ).shape.volume == pytest.approx(343, rel=1e-3)
