"""Volume and surface readers apply the units, axes and names that their headers state."""

import gzip

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image

from input_files import catch_question, load_inputs
from shapelearn import ShapelearnError
from shapelearn.errors import InvalidShapeError
from shapelearn.formats.registry import read_file
from shapelearn.preparation.label_selection import select_voxels
from synthetic_shapes import make_sphere_mesh, make_voxel_ball

BALL = make_voxel_ball(6).astype(np.uint8)
ROWS, COLUMNS = np.indices((50, 70))
DISC = ((ROWS - 20) ** 2 + (COLUMNS - 40) ** 2 < 15**2).astype(np.uint8)


def write_segmentation(path, names, encoding="utf-8"):
    """Write one ball per name: the large one if it starts with F or 左, and otherwise the small one."""
    x, y, z = np.indices((30, 16, 16))
    voxels = np.zeros(x.shape, np.uint8)
    lines = ["NRRD0004", "type: uchar", "dimension: 3", "space: LPS", "sizes: 30 16 16", "encoding: gzip"]
    lines.append("space directions: (1,0,0) (0,1,0) (0,0,1)")
    for index, name in enumerate(names):
        centre, radius = (8, 6) if name[0] in "F左" else (17, 4)
        voxels[(x - centre) ** 2 + (y - 8) ** 2 + (z - 8) ** 2 < radius**2] = index + 1
        lines += [f"Segment{index}_{field}" for field in (f"Name:={name}", f"LabelValue:={index + 1}", "Layer:=0")]
    path.write_bytes("\n".join(lines).encode(encoding) + b"\n\n" + gzip.compress(voxels.tobytes("F")))


def get_centres(cohort):
    return [round(subject.shape.points[:, 0].mean()) for subject in cohort.subjects]


@pytest.mark.parametrize("suffix", [".seg.nrrd", ".nrrd"])
def test_label_is_matched_by_segment_name(tmp_path, suffix):
    files = {"a": ["Femur", "Tibia"], "b": ["Tibia", "FEMUR"], "c": ["Femur", "Tibia"], "d": ["Femur"], "e": ["Tibia"]}
    for stem, names in files.items():
        write_segmentation(tmp_path / f"{stem}{suffix}", names)
    cohort = load_inputs(tmp_path, labels=(1,))
    assert get_centres(cohort) == [8] * 4
    assert [bool(subject.warnings) for subject in cohort.subjects] == [False, True, False, False]
    assert [(entry.name, "only 'Tibia'" in entry.reason) for entry in cohort.skipped] == [("e", True)]


def test_label_without_a_majority_name_is_ambiguous(tmp_path):
    write_segmentation(tmp_path / "a.seg.nrrd", ["Femur", "Tibia"])
    write_segmentation(tmp_path / "b.seg.nrrd", ["Tibia", "Femur"])
    error = catch_question(tmp_path, labels=(1,))
    assert get_centres(load_inputs(tmp_path, labels=(1,), structures=error.choices[0].value)) == [8, 8]
    widths = [np.ptp(subject.shape.points[:, 0]) for subject in load_inputs(tmp_path, labels=(1, 2)).subjects]
    assert widths == pytest.approx([18, 18], abs=1)


@pytest.mark.parametrize(("names", "requested"), [(["左肾", "右肾"], "左肾"), (["Fe\u0301mur", "Tibia"], "Fémur")])
def test_segment_names_are_utf8(tmp_path, names, requested):
    write_segmentation(tmp_path / "a.seg.nrrd", names)
    write_segmentation(tmp_path / "b.seg.nrrd", names[::-1])
    assert get_centres(load_inputs(tmp_path, structures=(requested,))) == [8, 8]


def test_non_utf8_header_error_names_the_file(tmp_path):
    write_segmentation(tmp_path / "a.seg.nrrd", ["Fémur"], "cp1252")
    with pytest.raises(ShapelearnError, match=r"a\.seg\.nrrd: .*not UTF-8"):
        load_inputs(tmp_path)


@pytest.mark.parametrize(
    "header",
    [
        {"space": "RAS", "space directions": np.diag([500, 0.1, 2]), "space units": ["microns", "cm", "mm"]},
        {"spacings": [500, 0.1, 2], "units": ["um", "cm", "mm"]},
    ],
)
def test_nrrd_units_are_converted_per_axis(tmp_path, header):
    nrrd.write(str(tmp_path / "a.nrrd"), BALL, header)
    volume = read_file(tmp_path / "a.nrrd")
    assert (np.diag(volume.affine), volume.units) == (pytest.approx([0.5, 1, 2, 1]), "mm")


def test_nrrd_left_handed_space_is_not_mirrored(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), BALL, {"space": "3D-left-handed", "space directions": np.eye(3)})
    assert np.linalg.det(read_file(tmp_path / "a.nrrd").affine) == -1


def test_nrrd_without_spacing_has_cubic_voxels(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), BALL)
    (subject,) = load_inputs(tmp_path).subjects
    assert subject.shape.volume == pytest.approx(BALL.sum(), rel=0.01) and "no voxel spacing" in subject.warnings[0]
    (subject,) = load_inputs(tmp_path, pixel_size=0.5, slice_spacing=2).subjects
    assert subject.shape.volume == pytest.approx(BALL.sum() / 2, rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {
            "imagej": True,
            "resolution": (1 / 500, 1 / 1000),
            "metadata": {"unit": r"\u00B5m", "zunit": "mm", "spacing": 2},
        },
        {
            "ome": True,
            "compression": "lzw",
            "metadata": {"PhysicalSizeX": 500, "PhysicalSizeY": 1000, "PhysicalSizeZ": 2, "PhysicalSizeZUnit": "mm"},
        },
    ],
)
def test_tiff_units_are_converted_per_axis(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", BALL, **options | {"metadata": options["metadata"] | {"axes": "ZYX"}})
    assert np.diag(read_file(tmp_path / "a.tif").affine) == pytest.approx([0.5, 1, 2, 1])


def test_lzw_stack_is_read(tmp_path):
    first, *others = map(Image.fromarray, BALL)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others, compression="tiff_lzw")
    assert np.array_equal(read_file(tmp_path / "a.tif").voxels, BALL.T)


@pytest.mark.parametrize(("offset", "warning_count"), [(50, 1), (0.01, 0)])
def test_differing_sform_and_qform_are_reported(tmp_path, offset, warning_count):
    image = nibabel.Nifti1Image(BALL, None)
    image.set_qform(np.eye(4), 1)
    image.set_sform(nibabel.affines.from_matvec(np.eye(3), [offset, 0, 0]), 2)
    image.to_filename(tmp_path / "a.nii")
    assert sum("differ by up to 50 mm" in text for text in read_file(tmp_path / "a.nii").warnings) == warning_count


def test_nifti_without_orientation_is_not_mirrored(tmp_path):
    nibabel.Nifti1Image(BALL, None).to_filename(tmp_path / "a.nii")
    assert np.array_equal(read_file(tmp_path / "a.nii").affine, np.eye(4))


@pytest.mark.parametrize("image_class", [nibabel.AnalyzeImage, nibabel.Spm2AnalyzeImage, nibabel.Nifti1Pair])
def test_header_and_image_pair_is_one_subject(tmp_path, image_class):
    image_class(BALL, np.diag([-1, 1, 2, 1])).to_filename(tmp_path / "a.img")
    for inputs in [tmp_path], [tmp_path / "a.img"], [tmp_path / "a.hdr", tmp_path / "a.img"]:
        (subject,) = load_inputs(*inputs).subjects
        assert (subject.name, subject.shape.volume) == ("a", pytest.approx(2 * BALL.sum(), rel=0.01))
    (tmp_path / "a.img").unlink()
    with pytest.raises(ShapelearnError, match=r"a\.img, which is missing"):
        load_inputs(tmp_path)


def test_2d_masks_have_their_pixel_size(tmp_path):
    nibabel.Nifti1Image(DISC.T, np.diag([0.5, 2, 1, 1])).to_filename(tmp_path / "a.nii.gz")
    nibabel.Nifti1Image(DISC.T[:, None], np.diag([0.5, 7, 2, 1])).to_filename(tmp_path / "coronal.nii")
    nibabel.Nifti2Image(DISC.T, np.diag([0.5, 2, 1, 1])).to_filename(tmp_path / "version2.nii")
    big_endian = nibabel.Nifti1Header(endianness=">")
    nibabel.Nifti1Pair(DISC.T, np.diag([0.5, 2, 1, 1]), big_endian).to_filename(tmp_path / "big_endian.img")
    nrrd.write(str(tmp_path / "b.nrrd"), DISC.T, {"space dimension": 2, "space directions": np.diag([0.5, 2])})
    nrrd.write(str(tmp_path / "c.nrrd"), DISC.T[..., None], {"spacings": [500, 2000, 1], "units": ["um"] * 3})
    header = "NDims = 2\nDimSize = 70 50\nElementSpacing = 0.5 2\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    (tmp_path / "d.mha").write_bytes(header.encode() + DISC.tobytes())
    tifffile.imwrite(tmp_path / "e.tif", DISC, imagej=True, resolution=(2, 0.5), metadata={"unit": "mm"})
    tifffile.imwrite(tmp_path / "f.tif", DISC.astype(np.int64), resolution=(20, 5), resolutionunit="centimeter")
    cohort = load_inputs(tmp_path)
    assert (len(cohort.subjects), cohort.sizes_comparable) == (9, True)
    for subject in cohort.subjects:
        points = subject.shape.points
        assert np.linalg.norm(points / [0.5, 2] - [40, 20], axis=1) == pytest.approx(15, abs=0.6), subject.name


def test_2d_segments_are_selected_by_name(tmp_path):
    for stem, label in ("a", 1), ("b", 2):
        pixels = np.where(DISC, label, (3 - label) * (COLUMNS < 10)).astype(np.uint8)
        header = {"space": "LPS", "space directions": np.diag([0.5, 0.5, 1])}
        for index, (name, value) in enumerate([("Disc", label), ("Bar", 3 - label)]):
            header |= {f"Segment{index}_Name": name, f"Segment{index}_LabelValue": value, f"Segment{index}_Layer": 0}
        nrrd.write(str(tmp_path / f"{stem}.seg.nrrd"), pixels.T[..., None], header)
    assert get_centres(load_inputs(tmp_path, structures=("disc",))) == [20, 20]


def test_labels_after_8_bit_scaling_are_rounded():
    labels = np.repeat([0, 1, 2, 41], 27).reshape(4, 3, 9)
    mask, warnings = select_voxels(np.rint(labels * 255 / 41) * 41 / 255, (1,))
    assert np.array_equal(mask, labels == 1) and "rounded" in warnings[0]


@pytest.mark.parametrize("values", [[0, 0.5, 1, 1], [0, 0.97, 1, 1], [0, 0.8, 0.8, 0.8]])
def test_probabilities_are_not_rounded(values):
    with pytest.raises(InvalidShapeError, match="probability map"):
        select_voxels(np.repeat(values, 27).reshape(4, 3, 9), (1,))


def test_gifti_and_freesurfer_surfaces_use_the_volume_axes(tmp_path):
    vertices, faces = (
        make_sphere_mesh().vertices.astype("f4") + np.float32([5, 20, -7]),
        make_sphere_mesh().faces.astype("i4"),
    )
    header = nibabel.MGHImage(BALL, nibabel.affines.from_matvec(np.eye(3)[[1, 2, 0]], [3, 40, -50])).header
    expected = nibabel.affines.apply_affine(header.get_vox2ras() @ np.linalg.inv(header.get_vox2ras_tkr()), vertices)
    rows = [*header["Mdc"], header["Pxyz_c"]]
    volume = {"head": [2, 0, 20], "valid": "1", "filename": "a", "volume": BALL.shape, "voxelsize": [1] * 3}
    volume |= dict(zip(("xras", "yras", "zras", "cras"), rows, strict=True))
    nibabel.freesurfer.write_geometry(tmp_path / "lh.pial", vertices, faces, volume_info=volume)
    metadata = {f"VolGeom{'XYZC'[i]}_{'RAS'[j]}": str(value) for (i, j), value in np.ndenumerate(rows)}
    arrays = [
        nibabel.gifti.GiftiDataArray(vertices, "pointset", meta=metadata),
        nibabel.gifti.GiftiDataArray(faces, "triangle"),
    ]
    nibabel.GiftiImage(darrays=arrays).to_filename(tmp_path / "lh.gii")
    for name in "lh.pial", "lh.gii":
        np.testing.assert_allclose(read_file(tmp_path / name).vertices, expected, atol=1e-4)

    contents = (tmp_path / "lh.pial").read_bytes()
    (tmp_path / "lh.pial").write_bytes(
        contents.replace(
            np.array([2, 0, 20], ">i4").tobytes() + b"valid", np.array([2, 1, 20], ">i4").tobytes() + b"valid"
        )
    )
    scanner_mesh = read_file(tmp_path / "lh.pial")
    assert np.array_equal(scanner_mesh.vertices, vertices) and not scanner_mesh.warnings


def test_unreadable_slice_file_is_omitted_with_a_warning(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    for index in range(7):
        np.savetxt(tmp_path / f"{index}.txt", 10 * np.c_[np.cos(angles), np.sin(angles)])
    (tmp_path / "3.txt").write_text("")
    (subject,) = load_inputs(tmp_path, slice_spacing=2).subjects
    assert [contour[0, 2] for contour in subject.contours] == pytest.approx([0, 2, 4, 8, 10, 12])
    assert any("3.txt" in warning for warning in subject.warnings)


def test_point_cloud_units_are_converted(tmp_path):
    points = np.random.default_rng(0).normal(size=(120, 3))
    rows = np.vstack([1000 * points, [np.nan] * 3])
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header="x (um),y (um),z (um)", comments="")
    (subject,) = load_inputs(tmp_path, unsegmented=True).subjects
    np.testing.assert_allclose(subject.shape.points, points)
