import gzip

import nibabel
import numpy as np
import pytest

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.registry import read_file
from synthetic_shapes import make_voxel_ball


def test_metres_are_converted_to_millimetres(tmp_path):
    affine = np.diag([0.002, 0.002, 0.002, 1])
    affine[0, 3] = 0.05
    image = nibabel.Nifti1Image(make_voxel_ball()[..., None], affine)
    image.header.set_xyzt_units("meter", "sec")
    image.to_filename(tmp_path / "a.nii.gz")
    volume = read_file(tmp_path / "a.nii.gz")
    np.testing.assert_allclose(volume.affine[0], (2, 0, 0, 50), rtol=1e-6)
    assert np.array_equal(volume.voxels, make_voxel_ball())
    assert "metres" in volume.warnings[0]


def test_missing_orientation_is_flagged(tmp_path):
    nibabel.Nifti1Image(make_voxel_ball(), None).to_filename(tmp_path / "a.nii")
    assert "left and right" in read_file(tmp_path / "a.nii").warnings[0]


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("fraction", [0.005, 0.5, 0.9])
def test_truncated_volumes_are_rejected(tmp_path, name, fraction):
    path = tmp_path / name
    nibabel.Nifti1Image(make_voxel_ball(14), np.eye(4)).to_filename(path)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InvalidShapeError, match="truncated"):
        read_file(path)


def test_series_of_volumes_is_rejected(tmp_path):
    nibabel.Nifti1Image(np.ones((4, 4, 4, 2), np.uint8), np.eye(4)).to_filename(tmp_path / "a.nii")
    with pytest.raises(InvalidShapeError, match="4 × 4 × 4 × 2"):
        read_file(tmp_path / "a.nii")


def test_compressed_voxels_that_fail_their_checksum_are_rejected(tmp_path):
    image = nibabel.Nifti1Image(np.ones((40, 40, 40), np.uint8), np.eye(4))
    contents = bytearray(gzip.compress(image.to_bytes(), compresslevel=0))
    contents[len(contents) // 2] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(contents)
    with pytest.raises(InvalidShapeError, match="damaged"):
        read_file(tmp_path / "a.nii.gz")
