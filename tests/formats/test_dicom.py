"""DICOM images, structure sets and segmentations. highdicom writes the segmentations."""

import highdicom
import imagecodecs
import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate
from pydicom.sr.codedict import codes

from input_files import catch_question, load_inputs
from shapelearn import ShapelearnError
from shapelearn.formats import dicom_images

NOISE = np.random.default_rng(0).integers(0, 4000, (16, 24, 20)).astype(np.uint16)


def make_dataset(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def make_image(pixels, **attributes):
    dataset = make_dataset(SOPClassUID=uid.CTImageStorage, Modality="CT", PatientName="Secret^Name", **attributes)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
    return dataset


def make_series(study_number=1):
    """Return sagittal slices 3 mm apart along -x, with columns 1 mm apart along y and rows 2 mm apart along -z."""
    empty_keywords = ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime")
    attributes = dict.fromkeys((*empty_keywords, "ReferringPhysicianName"), "") | {
        "PatientID": "Secret",
        "SliceThickness": 3,
    }
    attributes |= {
        "StudyInstanceUID": f"1.{study_number}",
        "SeriesInstanceUID": "1.2.3",
        "FrameOfReferenceUID": "1.2.4",
    }
    attributes |= {"PixelSpacing": [2, 1], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    return [
        make_image(pixels, ImagePositionPatient=[-3 * index, 5, 7], **attributes) for index, pixels in enumerate(NOISE)
    ]


def write_segmentation(path, masks, segmentation_type="BINARY"):
    descriptions = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Organ, codes.SCT.Kidney, "MANUAL")
        for number, name in enumerate(masks, 1)
    ]
    pixels = np.stack(list(masks.values()), axis=-1)
    if segmentation_type == "FRACTIONAL":
        pixels = np.where(pixels, 0.7, 0.2)
    equipment = dict.fromkeys(
        ("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"), "1"
    )
    segmentation = highdicom.seg.Segmentation(
        make_series(), pixels, segmentation_type, descriptions, "1.5", 1, "1.6", 1, **equipment
    )
    segmentation.save_as(path)


def make_box(first_slice, last_slice):
    mask = np.zeros(NOISE.shape, bool)
    mask[first_slice : last_slice + 1, 4:12, 3:16] = True
    return mask


@pytest.mark.parametrize("segmentation_type", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_segments_are_selected_by_name_or_number(tmp_path, segmentation_type):
    masks = {"Liver": make_box(2, 6), "Spleen": make_box(7, 10)}
    write_segmentation(tmp_path / "a.dcm", masks, segmentation_type)
    write_segmentation(tmp_path / "SEG.1.2", masks, segmentation_type)
    write_segmentation(tmp_path / "c.dcm", dict(reversed(masks.items())), segmentation_type)
    make_series()[0].save_as(tmp_path / "slice.dcm", enforce_file_format=True)
    assert [choice.value for choice in catch_question(tmp_path).choices] == [("Liver",), ("Spleen",)]
    for options, slice_count, centre in (
        ({"structures": ("liver",)}, 5, 4),
        ({"labels": (2,)}, 4, 8.5),
        ({"labels": (1, 2)}, 9, 6),
    ):
        cohort = load_inputs(tmp_path, **options)
        assert len(cohort.subjects) == 3 and "Secret" not in repr(cohort)
        for subject in cohort.subjects:
            assert subject.shape.volume == pytest.approx(slice_count * 8 * 13 * 6, rel=0.01)
            assert subject.shape.points.mean(axis=0) == pytest.approx([-3 * centre, 5 + 9, 7 - 2 * 7.5], abs=0.3)
            assert (subject.space, subject.units) == ("LPS", "mm")
            assert not any("edge" in warning for warning in subject.warnings)


def test_omitted_frames_preserve_slice_positions(tmp_path):
    write_segmentation(tmp_path / "a.dcm", {"Liver": make_box(1, 2) | make_box(8, 13)})
    (subject,) = load_inputs(tmp_path, component="largest").subjects
    assert subject.shape.points[:, 0].mean() == pytest.approx(-3 * 10.5, abs=0.3)


@pytest.mark.parametrize(
    ("attributes", "spacing", "units"),
    [
        ({"PixelSpacing": [0.625, 0.5], "ImagerPixelSpacing": [1, 1]}, [0.5, 0.625], "mm"),
        ({"ImagerPixelSpacing": [0.625, 0.5]}, [0.5, 0.625], "mm"),
        ({"PixelAspectRatio": [5, 4]}, [1, 1.25], "pixels"),
        ({"PixelSpacing": [0, 0]}, [1, 1], "pixels"),
    ],
)
def test_image_has_its_pixel_spacing(tmp_path, attributes, spacing, units):
    make_image(NOISE[0], **attributes).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    (subject,) = load_inputs(tmp_path).subjects
    assert (subject.shape.spacing.tolist(), subject.units) == (spacing, units)


@pytest.mark.parametrize("syntax", [uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless])
@pytest.mark.parametrize("offset", [0, -1000])
def test_lossless_jpeg_is_decoded(tmp_path, syntax, offset):
    pixels = NOISE[0].astype(np.int16) + offset if offset else NOISE[0]
    dataset = make_image(pixels)
    if syntax == uid.JPEGLSLossless:
        encoded = imagecodecs.jpegls_encode(pixels.view(np.uint16))
    else:
        encoded = imagecodecs.jpeg8_encode(pixels.view(np.uint16), lossless=True, bitspersample=16)
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encapsulate([bytes(encoded)]), syntax
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert np.array_equal(dicom_images.read_image(tmp_path / "a.dcm").pixels, pixels)


@pytest.mark.parametrize("image_type", ["LOCALIZER", "OTHER"])
def test_single_images_beside_a_series_are_ignored(tmp_path, image_type):
    for number in 1, 2:
        (directory := tmp_path / f"s{number}").mkdir()
        localizers = [make_image(pixels, ImageType=["ORIGINAL", "PRIMARY", image_type]) for pixels in NOISE[:3]]
        for index, dataset in enumerate(localizers + make_series(number)):
            dataset.save_as(directory / f"{index}.dcm", enforce_file_format=True)
    cohort = load_inputs(tmp_path)
    assert [(subject.name, subject.shape.grid) for subject in cohort.subjects] == [
        (n, (20, 24, 16)) for n in ("s1", "s2")
    ]
    assert any("Ignored 6 DICOM files" in note for note in cohort.notes)


def make_structure_set(name="Heart", **attributes):
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    rings = [np.c_[10 * np.cos(angles), 10 * np.sin(angles), np.full(24, z)].round(2) for z in range(0, 16, 2)]
    contours = [make_dataset(ContourGeometricType="CLOSED_PLANAR", ContourData=ring.ravel().tolist()) for ring in rings]
    return make_dataset(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID="1.2.3",
        Modality="RTSTRUCT",
        StructureSetROISequence=[make_dataset(ROINumber=1, ROIName=name)],
        ROIContourSequence=[make_dataset(ReferencedROINumber=1, ContourSequence=contours)],
        **attributes,
    )


@pytest.mark.parametrize("has_preamble", [True, False])
def test_structure_set_needs_no_suffix(tmp_path, has_preamble):
    make_structure_set().save_as(tmp_path / "RS.1.2.3", implicit_vr=True, enforce_file_format=has_preamble)
    make_series()[0].save_as(tmp_path / "CT.1.2.4", enforce_file_format=True)
    for path in tmp_path, tmp_path / "RS.1.2.3":
        assert [len(subject.contours) for subject in load_inputs(path).subjects] == [8]


@pytest.mark.parametrize("coordinates", [None, [1, 2, 3, 4], [0, 0, 0, 9, 0, 9, 0, 9, 5]])
def test_invalid_contour_is_omitted_with_a_warning(tmp_path, coordinates):
    dataset = make_structure_set()
    dataset.ROIContourSequence[0].ContourSequence[3].ContourData = coordinates
    dataset.save_as(tmp_path / "a.dcm", implicit_vr=True)
    (subject,) = load_inputs(tmp_path).subjects
    assert len(subject.contours) == 7 and "left out 1 of its 8 contours" in subject.warnings[0]
    assert subject.shape.volume == pytest.approx(np.pi * 100 * 16, rel=0.1)


@pytest.mark.parametrize("is_undefined_length", [True, False])
def test_truncated_structure_set_is_rejected(tmp_path, is_undefined_length):
    dataset = make_structure_set()
    dataset["ROIContourSequence"].is_undefined_length = is_undefined_length
    dataset.save_as(path := tmp_path / "a.dcm", implicit_vr=True)
    contents = path.read_bytes()
    for length in range(200, len(contents) - 20, 97):
        path.write_bytes(contents[:length])
        with pytest.raises(ShapelearnError, match="truncated"):
            load_inputs(path)


@pytest.mark.parametrize(
    ("name", "character_set"),
    [("Cœur".encode(), ""), ("Cœur", "ISO_IR 192"), ("Fémur", "ISO_IR 100"), ("左肾", "GB18030")],
)
def test_structure_name_is_decoded(tmp_path, name, character_set):
    make_structure_set(name, SpecificCharacterSet=character_set).save_as(tmp_path / "a.dcm", implicit_vr=True)
    assert load_inputs(tmp_path, structures=(name.decode() if isinstance(name, bytes) else name,)).subjects


@pytest.mark.parametrize(("character_set", "expected"), [("", "UTF-8"), ("ISO_IR 192", "ISO_IR 192")])
def test_undecodable_structure_name_is_reported(tmp_path, character_set, expected):
    make_structure_set("Fxmur", SpecificCharacterSet=character_set).save_as(
        path := tmp_path / "a.dcm", implicit_vr=True
    )
    path.write_bytes(path.read_bytes().replace(b"Fxmur", b"F\xe9mur"))
    assert expected in load_inputs(tmp_path, structures=("1",)).subjects[0].warnings[0]
