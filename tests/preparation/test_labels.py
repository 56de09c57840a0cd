import numpy as np
import pytest

from shapelearn.errors import ChoiceNeeded, InvalidShapeError
from shapelearn.preparation.labels import build_surface_from_labels
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.shapes.file_contents import LabelVolume
from synthetic_shapes import compute_min_angle, make_voxel_ball


def mesh_voxels(voxels, **options):
    return build_surface_from_labels(LabelVolume(voxels, np.eye(4)), **options)


@pytest.mark.parametrize(("spacing", "tolerance"), [((1, 1, 1), 0.4), ((1, 1, 5), 1.2), ((4, 1, 1), 1.2)])
@pytest.mark.parametrize("handedness", [1, -1])
def test_meshed_ball_preserves_centre_volume_and_radius(spacing, tolerance, handedness):
    voxels = make_voxel_ball(17.6, 51, spacing)
    affine = np.eye(4)
    affine[:3, :3] = np.array([(0.6, -0.8, 0), (0, 0, handedness), (0.8, 0.6, 0)]) * spacing
    affine[:3, 3] = 100, -50, 7
    prepared = build_surface_from_labels(LabelVolume(voxels, affine))
    centre = affine[:3] @ np.r_[np.array(voxels.shape) // 2, 1]
    assert prepared.shape.volume == pytest.approx(voxels.sum() * np.prod(spacing), rel=1e-4)
    assert np.abs(np.linalg.norm(prepared.shape.vertices - centre, axis=1) - 17.6).max() < tolerance
    assert compute_min_angle(prepared.shape) > 10
    assert (prepared.repairs, prepared.warnings) == ((), ())


def test_each_repair_is_reported_with_its_distance():
    voxels = make_voxel_ball()
    voxels[15, 15, 29] = 1
    voxels[15, 15, 15] = voxels[20, 15] = 0
    prepared = mesh_voxels(voxels)
    stray, cavity, tunnel = prepared.repairs
    assert ("piece" in stray.description, stray.distance) == (True, pytest.approx(5.4, abs=0.4))
    assert ("cavity" in cavity.description, cavity.distance) == (True, pytest.approx(5.4, abs=0.4))
    assert ("tunnel" in tunnel.description, tunnel.distance) == (True, pytest.approx(0.4, abs=0.2))
    assert prepared.shape.genus == 0


def test_noisy_labels_give_genus_zero_and_preserve_volume():
    rng = np.random.default_rng(0)
    for _ in range(5):
        voxels = make_voxel_ball(8) | (make_voxel_ball(9.5) & (rng.random((31, 31, 31)) < 0.5))
        prepared = mesh_voxels(voxels)
        assert prepared.shape.genus == 0
        assert any("girth" in repair.description for repair in prepared.repairs)
        assert prepared.shape.volume == pytest.approx(voxels.sum(), rel=0.02)
        assert compute_min_angle(prepared.shape) > 0.1


@pytest.mark.parametrize("crop", [np.s_[10:], np.s_[:, :, :20]])
def test_label_at_the_volume_border_is_closed_with_a_warning(crop):
    prepared = mesh_voxels(make_voxel_ball()[crop])
    assert "edge of the volume" in prepared.warnings[0]
    assert prepared.shape.volume == pytest.approx(make_voxel_ball()[crop].sum(), rel=1e-4)


def test_several_labels_raise_choice_needed():
    voxels = make_voxel_ball()
    voxels[18:] *= 5
    with pytest.raises(ChoiceNeeded) as raised:
        mesh_voxels(voxels)
    assert raised.value.option == "labels"
    for choice, labels in zip(raised.value.choices, [(1,), (5,), (1, 5)], strict=True):
        volume = mesh_voxels(voxels, labels=choice.value).shape.volume
        assert volume == pytest.approx(np.isin(voxels, labels).sum(), rel=1e-4)
    assert "label 7" in mesh_voxels(voxels, labels=(1, 7)).warnings[0]
    with pytest.raises(InvalidShapeError, match="no label 7, only 1, 5"):
        mesh_voxels(voxels, labels=(7,))


def test_two_large_components_raise_choice_needed():
    voxels = np.concatenate([make_voxel_ball(6), make_voxel_ball(9)])
    with pytest.raises(ChoiceNeeded, match="separate pieces"):
        mesh_voxels(voxels)
    assert mesh_voxels(voxels, options=RepairOptions("largest")).shape.vertices[:, 0].min() > 31


@pytest.mark.parametrize(
    ("voxels", "expected_message"),
    [
        (0 * make_voxel_ball(), "no label"),
        (np.nan * make_voxel_ball(), "no label"),
        (make_voxel_ball(0.5), "too small"),
        (0.4 * make_voxel_ball(), "probability map"),
        (np.random.default_rng(0).integers(200, size=(9, 9, 9)), "an image"),
    ],
)
def test_invalid_label_volume_raises(voxels, expected_message):
    with pytest.raises(InvalidShapeError, match=expected_message):
        mesh_voxels(voxels)
