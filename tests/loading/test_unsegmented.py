import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image as PillowImage
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from input_files import load_inputs
from shapelearn import Image, ShapelearnError, Study, prepare, samples
from shapelearn.formats.meshes import write_mesh
from shapelearn.loading import unsegmented
from synthetic_images import render_lobed_object


@pytest.fixture(scope="module")
def knee_voxels():
    return samples.knees(1, spacing=4)["knee_01"][0].values[..., 0].clip(0).astype(np.uint16)


def write_dicom(path, pixels, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.PatientName = CTImageStorage, generate_uid(), "Secret^Name"
    dataset.set_pixel_data(np.ascontiguousarray(pixels), tags.pop("photometric", "MONOCHROME2"), 16)
    dataset.update({"Modality": "CT", **tags})
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def write_series(directory, voxels, omitted_index=None):
    for k in set(range(voxels.shape[2])) - {omitted_index}:
        geometry = {"ImagePositionPatient": [10 - 3 * k, 20, 30], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
        tags = {"SeriesInstanceUID": "1.2.3", "PixelSpacing": [2, 4], "RescaleSlope": 1, "RescaleIntercept": -1000}
        write_dicom(directory / f"IM{k * 11 % 29}", voxels[..., k].T, **geometry, **tags)


def test_dicom_series_keeps_geometry_and_omits_patient_identifiers(tmp_path, knee_voxels):
    (scans := tmp_path / "scans").mkdir()
    write_series(scans / "one", knee_voxels)
    write_series(scans / "gap", knee_voxels, omitted_index=9)
    study = Study.open(prepare(scans, tmp_path / "study").path)
    assert (study.kind, study.names, study.get_run_config().method) == ("volume", ("one",), "sparse")
    assert (
        study.subjects["one"].shape.sample_values(np.array([10 - 3 * 7, 20 + 4 * 9, 30 - 2 * 11]))
        == knee_voxels[9, 11, 7] - 1000.0
    )
    assert "some may be missing" in study.skipped[0].reason
    assert b"Secret" not in study.path.read_bytes()


def test_monochrome1_radiographs_are_inverted(tmp_path):
    values = render_lobed_object(0)[0].astype(np.uint16)
    write_dicom(tmp_path / "a.dcm", values)
    write_dicom(tmp_path / "b.dcm", 255 - values, photometric="MONOCHROME1")
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "a.dcm").read_bytes()[:2000])
    cohort = load_inputs(tmp_path)
    first, second = (subject.shape.values for subject in cohort.subjects)
    assert first.shape == (140, 110, 1) and np.array_equal(first, second + 255)
    assert [entry.source for entry in cohort.skipped] == ["cut.dcm"]


def test_unsegmented_input_is_distinguished_from_labels_and_masks(tmp_path, knee_voxels):
    nibabel.save(nibabel.Nifti1Image(knee_voxels, np.eye(4)), tmp_path / "scan.nii")
    nibabel.save(nibabel.Nifti1Image(np.pad(np.ones((6, 7, 8), np.uint8), 4), np.eye(4)), tmp_path / "labels.nii")
    PillowImage.fromarray(render_lobed_object(0)[0].astype(np.uint8)).save(tmp_path / "photograph.png")
    PillowImage.fromarray(render_lobed_object(0)[0] > 55).save(tmp_path / "mask.png")
    kinds = [prepare(tmp_path / name).kind for name in ("scan.nii", "labels.nii", "photograph.png", "mask.png")]
    assert kinds == ["volume", "surface", "image", "closed outline"]
    assert prepare(tmp_path / "mask.png", method="sparse").kind == "image"
    with pytest.raises(ShapelearnError, match="Only the sparse method"):
        prepare(tmp_path / "scan.nii", method="gradient")


def test_pixel_size_sets_spacing_and_units_of_stack(tmp_path, knee_voxels):
    tifffile.imwrite(tmp_path / "stack.tif", knee_voxels.T)
    (subject,) = load_inputs(tmp_path, slice_spacing=3, pixel_size=0.5).subjects
    assert (subject.shape.spacing.tolist(), subject.units) == ([0.5, 0.5, 3], "scaled")


def test_clouds_and_arbitrary_meshes_load_as_point_sets(tmp_path):
    points = samples.clouds(1, points=200)["cloud_01"][0].points
    np.savetxt(tmp_path / "table.xyz", points)
    write_mesh(tmp_path / "bare.ply", points, np.empty((0, 3), int))
    write_mesh(tmp_path / "soup.ply", points, np.arange(90).reshape(-1, 3))
    for name, options in (("table.xyz", {}), ("bare.ply", {}), ("soup.ply", {"method": "sparse"})):
        (subject,) = (
            study := Study.open(prepare(tmp_path / name, tmp_path / f"{name}.study", **options).path)
        ).subjects.values()
        assert study.kind == "3D point set" and np.allclose(subject.shape.points, points, atol=1e-4)
    np.savetxt(tmp_path / "known.particles", points)
    assert load_inputs(tmp_path / "known.particles").corresponded
    with pytest.raises(ShapelearnError, match="two or more examples"):
        study.run()


def test_large_image_is_downsampled_in_input_coordinates(tmp_path, monkeypatch):
    monkeypatch.setitem(unsegmented.MAX_STORED_PIXEL_COUNTS, 2, 120**2)
    values = render_lobed_object(0, size=(700, 550))[0].astype(np.uint8)
    PillowImage.fromarray(values).save(tmp_path / "large.png")
    stored = Study.open(prepare(tmp_path / "large.png", tmp_path / "study").path).subjects["large"].shape
    assert stored.full_grid == (700, 550) and stored.values.size <= 121**2
    positions = np.random.default_rng(0).uniform(10, 540, (2000, 2))
    assert (
        abs(stored.sample_values(positions) - Image(values.T[..., None], np.eye(3)).sample_values(positions)).mean() < 2
    )
