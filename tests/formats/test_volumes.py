"""A ball in an oblique, anisotropic volume must have the same world coordinates in every format."""

import subprocess
import sys
import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from scipy.spatial.transform import Rotation

from input_files import catch_question, load_inputs
from shapelearn import ShapelearnError
from shapelearn.preparation import labels
from shapelearn.preparation.distances import compute_max_distance
from shapelearn.shapes.file_contents import LabelVolume
from synthetic_shapes import make_sphere_mesh, make_voxel_ball

VOXELS = np.pad(make_voxel_ball(spacing=(1, 1.5, 3)), ((9, 0), (0, 2), (1, 0)))
RAS = np.eye(4)
RAS[:3] = np.c_[Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [1, 1.5, 3], [40, -20, 7]]
LPS = np.diag([-1, -1, 1, 1]) @ RAS
CENTRE = np.r_[np.argwhere(VOXELS).mean(axis=0), 1]
NRRD_GEOMETRY = {"space": "left-posterior-superior", "space directions": LPS[:3, :3].T, "space origin": LPS[:3, 3]}


def write_metaimage(path, size=VOXELS.shape):
    def format_values(values):
        return " ".join(map(str, np.ravel(values)))

    header = (
        f"NDims = 3\nDimSize = {format_values(size)}\nCompressedData = True\nElementType = MET_UCHAR\n"
        "ElementSpacing = 1 1.5 3\n"
        f"TransformMatrix = {format_values((LPS[:3, :3] / [1, 1.5, 3]).T)}\n"
        f"Offset = {format_values(LPS[:3, 3])}\nElementDataFile = LOCAL\n"
    )
    path.write_bytes(header.encode() + zlib.compress(VOXELS.tobytes("F")))


def write_tiff(path):
    metadata = {"spacing": 3000, "unit": "um", "axes": "ZYX"}
    tifffile.imwrite(path, VOXELS.T, imagej=True, resolution=(1 / 1000, 1 / 1500), metadata=metadata)


@pytest.mark.parametrize(
    ("name", "write", "affine", "space"),
    [
        ("a.nrrd", lambda path: nrrd.write(str(path), VOXELS, dict(NRRD_GEOMETRY)), LPS, "LPS"),
        ("a.mha", write_metaimage, LPS, "LPS"),
        ("a.mgz", lambda path: nibabel.MGHImage(VOXELS, RAS).to_filename(path), RAS, "RAS"),
        ("a.tif", write_tiff, np.diag([1, 1.5, 3, 1]), ""),
    ],
)
def test_label_has_the_world_coordinates_of_its_header(tmp_path, name, write, affine, space):
    write(tmp_path / name)
    (subject,) = load_inputs(tmp_path).subjects
    assert (subject.name, subject.space) == ("a", space)
    assert abs(np.linalg.norm(subject.shape.vertices - (affine @ CENTRE)[:3], axis=1) - 9).max() < 1.5


def test_stack_without_spacing_requires_slice_spacing(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VOXELS.T)
    assert catch_question(tmp_path).option == "slice_spacing"
    (subject,) = load_inputs(tmp_path, slice_spacing=3, pixel_size=0.5).subjects
    assert subject.shape.volume == pytest.approx(VOXELS.sum() * 0.75, rel=1e-3)


def test_segments_are_selected_by_name_regardless_of_value_and_layer(tmp_path):
    other_voxels = np.roll(VOXELS, -8, axis=0)
    for name, spelling, layer, value in ("a", "Left Kidney", 0, 1), ("b", "kidney_L", 1, 7):
        layers = np.stack([VOXELS * value, other_voxels][:: 1 - 2 * layer])
        header = NRRD_GEOMETRY | {
            "space directions": np.vstack([[np.nan] * 3, LPS[:3, :3].T]),
            "kinds": ["list"] + ["domain"] * 3,
        }
        for number, fields in enumerate([(spelling, layer, value), ("Spleen", 1 - layer, 1)]):
            header |= {
                f"Segment{number}_{key}": field_value
                for key, field_value in zip(("Name", "Layer", "LabelValue"), fields, strict=True)
            }
        nrrd.write(str(tmp_path / f"{name}.seg.nrrd"), layers, header)
    error = catch_question(tmp_path)
    assert [choice.value for choice in error.choices] == [("Left Kidney",), ("Spleen",)]
    for subject in load_inputs(tmp_path, structures=error.choices[0].value).subjects:
        assert subject.shape.vertices.mean(axis=0) == pytest.approx((LPS @ CENTRE)[:3], abs=0.3)


def test_segment_in_a_nonexistent_layer_is_rejected(tmp_path):
    header = {"space directions": np.vstack([[np.nan] * 3, np.eye(3)]), "kinds": ["list"] + ["domain"] * 3}
    header |= {"Segment0_Name": "Kidney", "Segment0_Layer": 2}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), np.stack([VOXELS, VOXELS]), header)
    with pytest.raises(ShapelearnError, match=r"a\.seg\.nrrd: .*layer 2, which it does not have"):
        load_inputs(tmp_path)


@pytest.mark.parametrize("flip", [1, -1])
def test_left_component_is_anatomical_left_in_ras_and_lps(tmp_path, flip):
    pair, affine = np.concatenate([make_voxel_ball(9), make_voxel_ball(7)])[::flip], np.diag([flip, 1.0, 1, 1])
    nibabel.Nifti1Image(pair, affine).to_filename(tmp_path / "a.nii")
    nrrd.write(str(tmp_path / "b.nrrd"), pair, {"space": "LPS", "space directions": np.diag([-flip, -1.0, 1])})
    cohort = load_inputs(tmp_path, component="both")
    volumes = {subject.name: round(subject.shape.volume) for subject in cohort.subjects}
    assert volumes == {f"{n}_{s}": make_voxel_ball(r).sum() for n in "ab" for s, r in (("left", 9), ("right", 7))}
    assert cohort.columns["side"]["b_left"] == "left"
    assert not any(subject.repairs for subject in cohort.subjects)


def test_shifted_thick_slice_is_realigned(tmp_path):
    unshifted = make_voxel_ball(12, 41, (1, 1, 3))
    shifted = unshifted.copy()
    shifted[..., 7] = np.roll(unshifted[..., 7], 4, axis=0)
    for name, voxels in ("slipped", shifted), ("whole", unshifted):
        nibabel.Nifti1Image(voxels, np.diag([1, 1, 3, 1])).to_filename(tmp_path / f"{name}.nii")
    assert [len(subject.warnings) for subject in load_inputs(tmp_path).subjects] == [1, 0]
    aligned, reference = load_inputs(tmp_path, align_slices=True).subjects
    assert compute_max_distance(aligned.shape.vertices, reference.shape) < 1e-4


def test_large_label_is_downsampled_without_offset(monkeypatch):
    monkeypatch.setattr(labels, "MAX_MESHED_VOXELS", 20_000)
    result = labels.build_surface_from_labels(LabelVolume(make_voxel_ball(24, 61), np.eye(4)))
    # The blocks are up to three voxels wide.
    assert abs(np.linalg.norm(result.shape.vertices - 30, axis=1) - 24).max() < 3 / 2
    assert result.shape.vertices.mean(axis=0) == pytest.approx(30, abs=0.2)
    assert "so large" in result.warnings[0]


def test_freesurfer_surface_is_translated_by_cras(tmp_path):
    axes = {"xras": [-1, 0, 0], "yras": [0, 0, -1], "zras": [0, 1, 0], "cras": [5, -18, 3]}
    volume = {"head": [2, 0, 20], "valid": "1", "filename": "a", "volume": [256] * 3, "voxelsize": [1] * 3, **axes}
    nibabel.freesurfer.write_geometry(
        tmp_path / "lh.pial", make_sphere_mesh().vertices, make_sphere_mesh().faces, volume_info=volume
    )
    (subject,) = load_inputs(tmp_path).subjects
    np.testing.assert_allclose(subject.shape.vertices - axes["cras"], make_sphere_mesh().vertices, atol=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_oversized_headers_are_rejected_under_a_memory_limit(tmp_path):
    write_metaimage(tmp_path / "a.mha", (1200, 1200, 1200))
    (tmp_path / "b.nrrd").write_text("NRRD0004\ntype: double\ndimension: 3\nsizes: 999 999 999\nencoding: raw\n\n12")
    header = nibabel.Nifti1Header()
    header.set_data_shape((1200,) * 3)
    (tmp_path / "c.nii").write_bytes(header.binaryblock + bytes(100))
    (tmp_path / "d.vtk").write_text(
        "# vtk DataFile Version 3.0\na\nASCII\nDATASET POLYDATA\nPOINTS 2000000000 float\n1"
    )
    (tmp_path / "e.off").write_text("OFF\n2000000000 1 0\n1 2 3\n")
    (tmp_path / "f.tps").write_text("LM=99999999999\n1 2\n")
    (tmp_path / "lh.g.pial").write_bytes(b"\xff\xff\xfea\n\n" + (10**7).to_bytes(4) + (10**9).to_bytes(4))
    with (tmp_path / "h.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**10, 2)})
    program = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from shapelearn import ShapelearnError, load_cohort
for path in sys.argv[1:]:
    try:
        load_cohort([path])
    except ShapelearnError as error:
        print(str(error).splitlines()[1])
"""
    reasons = subprocess.check_output([sys.executable, "-c", program, *tmp_path.iterdir()], text=True).splitlines()
    assert [("damaged" in reason or "limit" in reason) for reason in reasons] == [True] * 8
