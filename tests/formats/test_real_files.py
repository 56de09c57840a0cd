"""Sample files written by other programs."""

import numpy as np
import pytest

from input_files import catch_question, load_inputs
from shapelearn import ShapelearnError, prepare
from shapelearn.formats.particles import read_particles
from shapelearn.formats.registry import read_file
from shapelearn.preparation.distances import compute_max_distance
from shared_data import get_shared_path

TRILOBITES = "tps/data_landmark_trilobite_cephala.tps"


def get_sample_path(name):
    return get_shared_path(f"formats/{name}")


@pytest.mark.parametrize(
    ("name", "options", "subject_count", "first_name", "point_count"),
    [
        ("tps/data.TPS", {}, 3, "Specimen_463", 64),
        ("tps/allo1.tps", {"structures": ("2",), "closed": False}, 2, "nhm-11684R-4", 30),
        (TRILOBITES, {"structures": ("2",), "unscaled": "skip", "closed": False}, 287, None, 20),
        ("nts/RohlfArchieWingOutlines.nts", {"closed": True}, 126, "1", 100),
        ("pts-menpo/tongue.pts", {"closed": False}, 1, "tongue", 19),
        ("asf/c4480h_s1.asf", {"structures": ("1",), "image_aspect": 1}, 1, "c4480h_s1", 33),
        ("imagej/RoiSet.zip", {}, 64, "0001-0015", 68),
        ("imagej/polygon.roi", {}, 1, "polygon", 12),
        ("imagej/segmented_line.roi", {}, 1, "segmented_line", 6),
        ("imagej/ijzip.zip", {"closed": True}, 3, "oval", 128),
        ("freesurfer-gifti-byu/cube.gii", {}, 1, "cube", 8),
        ("morphologika/morphologika_unscaled.txt", {"corresponded": True}, 5, "a01", 64),
        ("shapeworks/m06_L_femur_groomed_local.particles", {}, 1, None, 128),
        ("statismo-h5/femur_gp_model_50-components.h5", {}, 52, "synthetic_001", 1622),
    ],
)
def test_sample_file_loads(name, options, subject_count, first_name, point_count):
    subjects = load_inputs(get_sample_path(name), **options).subjects
    assert (len(subjects), len(subjects[0].shape.points)) == (subject_count, point_count)
    assert first_name in (None, subjects[0].name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gifti/gzipbase64.gii", "no surface"),
        ("imagej/multi_point.roi", "set of points"),
        ("slicer/4074_S_lm1.fcsv", "holds landmarks"),
        ("slicer/SCP1_Endo.fcsv", "landmarks"),
        ("rtstruct/rtutils_rt.dcm", "2 slices"),
        ("shapeworks/FemurConstraints.xlsx", "local.particles, which is missing"),
        ("shapeworks/mesh_scalars.swproj", "ellipsoid_01.vtk, which is missing"),
        ("spharm-coef/danshaku_08_allSegments_SPHARM.coef", "format"),
    ],
)
def test_unsupported_file_is_rejected_with_the_reason(name, cause):
    with pytest.raises(ShapelearnError, match=cause):
        load_inputs(get_sample_path(name))


def test_scaled_and_unscaled_trilobites_are_never_compared_by_size():
    options = {"structures": ("2",), "closed": False}
    assert catch_question(get_sample_path(TRILOBITES)).option == "structures"
    assert "13 of 300" in catch_question(get_sample_path(TRILOBITES), **options).question
    with pytest.raises(ShapelearnError, match="Size cannot be kept"):
        prepare(load_inputs(get_sample_path(TRILOBITES), unscaled="keep", **options), remove_size=False)


def test_nts_truncated_last_row_is_skipped_and_missing_interior_rows_are_rejected(tmp_path):
    path = get_sample_path("nts/RohlfArchieWingOutlines.nts")
    assert [(entry.name, "120 of its 200" in entry.reason) for entry in load_inputs(path).skipped] == [("127", True)]
    lines = path.read_text().splitlines()[:-12]
    (tmp_path / "a.nts").write_text("\n".join(lines[:500] + lines[508:]).replace("1 127 200", "1 126 200"))
    with pytest.raises(ShapelearnError, match="declares 126"):
        load_inputs(tmp_path)


def test_rtstruct_surface_interpolates_its_contours():
    path = get_sample_path("rtstruct/dicompyler_rtss.dcm")
    assert ("Heart",) in [choice.value for choice in catch_question(path).choices]
    (heart,) = load_inputs(path, structures=("heart",)).subjects
    assert (len(heart.contours), heart.space) == (33, "LPS")
    assert compute_max_distance(np.vstack(heart.contours), heart.shape) < 3


def test_slicer_fcsv_and_json_landmarks_agree():
    (ras,), (lps,) = (
        read_file(get_sample_path(f"slicer/Gorilla_template_LM1.{suffix}")).records for suffix in ("fcsv", "json")
    )
    assert (ras.space, lps.space, list(ras.landmarks)) == ("RAS", "LPS", list(lps.landmarks))
    np.testing.assert_allclose(np.array([*ras.landmarks.values()]) * [-1, -1, 1], [*lps.landmarks.values()])


def test_particles_are_read():
    points = read_particles(get_sample_path("shapeworks/m06_L_femur_groomed_local.particles"))
    assert points[0].tolist() == [63.5718, -178.519, 132.558]


def test_interleaved_cardiac_phases_are_not_stacked():
    directory, options = get_sample_path("sunnybrook-contours/i-contours"), {"slice_spacing": 10, "pixel_size": 1.367}
    with pytest.raises(ShapelearnError, match="interleaved"):
        load_inputs(directory, **options)
    (ventricle,) = load_inputs(directory, pattern="*9-icontour*", **options).subjects
    assert np.ptp(ventricle.shape.vertices[:, 2]) == pytest.approx(90, abs=1)


def test_photographs_are_rejected_as_masks():
    with pytest.raises(ShapelearnError, match="None of the shapes") as error_info:
        load_inputs(*sorted(get_shared_path("hands/images").iterdir())[:5], unsegmented=False)
    assert str(error_info.value).count("photograph") == 5
