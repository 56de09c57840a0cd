"""SVG drawings, ImageJ ROIs and MATLAB cell arrays give the outlines that their programs show."""

import struct
from zipfile import ZipFile

import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from scipy.io import savemat

from shapelearn import InputOptions, load_cohort
from shapelearn.errors import InvalidShapeError
from shapelearn.formats.registry import read_file

SQUARE = '<rect id="square" width="10" height="10"/>'
CIRCLE = '<circle r="3"/>'
KNOTS = np.array([(10.5, 60), (80, 10), (150.25, 30), (170, 120.5), (90, 170), (30, 130)])


def compute_area(points):
    x, y = points.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def read_svg(directory, body):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape"'
    (directory / "a.svg").write_text(f"<svg {namespaces}>{body}</svg>")
    return read_file(directory / "a.svg").records[0].parts


def read_roi(directory, contents):
    (directory / "a.roi").write_bytes(contents)
    (trace,) = read_file(directory / "a.roi").records[0].parts.values()
    return trace.points


@pytest.mark.parametrize(
    "figure",
    [
        '<ellipse rx="40" ry="10" transform="{}"/>',
        '<path d="M40 0A40 10 0 0 1 0 10A40 10 0 1 1 40 0z" transform="{}"/>',
    ],
)
@pytest.mark.parametrize(
    ("outer", "inner", "matrix"),
    [
        ("scale(2,1)", "rotate(45)", np.array([[2, -2], [1, 1]]) / np.sqrt(2)),
        ("", "skewX(45)", [[1, 1], [0, 1]]),
        ("scale(-1,1)", "matrix(1,0.5,0.2,2,0,0)", [[-1, -0.2], [0.5, 2]]),
    ],
)
def test_svg_arcs_follow_any_affine_transform(tmp_path, figure, outer, inner, matrix):
    (trace,) = read_svg(tmp_path, f'<g transform="{outer}">{figure.format(inner)}</g>').values()
    np.testing.assert_allclose(np.linalg.norm(trace.points @ np.linalg.inv(matrix).T / [40, 10], axis=1), 1)
    assert compute_area(trace.points) == pytest.approx(400 * np.pi * abs(np.linalg.det(matrix)), rel=1e-3)


@pytest.mark.parametrize(
    "unrendered_element",
    [
        *(f"<{tag}>{CIRCLE}</{tag}>" for tag in ("marker", "mask", "symbol", "clipPath", "pattern", "defs")),
        *(
            f'<g style="{style}">{CIRCLE}</g>'
            for style in ("display:none", "visibility:hidden", "visibility:collapse", "opacity:0", "fill:none")
        ),
        '<style>.off{display:none}</style><circle class="off" r="3"/>',
        "<path/>",
    ],
)
def test_unrendered_svg_elements_are_ignored(tmp_path, unrendered_element):
    assert list(read_svg(tmp_path, unrendered_element + SQUARE)) == ["square"]


def test_used_svg_symbol_is_placed_in_its_viewport(tmp_path):
    body = f'<symbol id="s" viewBox="0 0 10 10">{SQUARE}</symbol><use href="#s" x="5" width="30" height="30"/>'
    (trace,) = read_svg(tmp_path, body).values()
    assert (trace.points.min(axis=0).tolist(), trace.points.max(axis=0).tolist()) == ([5, 0], [35, 30])


def test_named_curve_is_read_despite_an_invalid_svg_path(tmp_path):
    parts = read_svg(tmp_path, '<path d="M0 0 C 1 2 3"/><rect id="r1" inkscape:label="leaf" width="4" height="2"/>')
    assert list(parts) == ["1", "leaf"]
    assert np.isnan(parts["1"].points).all()
    assert compute_area(load_cohort([tmp_path], InputOptions(structures=("leaf",))).subjects[0].shape.points) == 8


def test_undeclared_bytes_in_an_svg_are_rejected_with_the_encoding(tmp_path):
    (tmp_path / "a.svg").write_bytes(b"<svg><title>M\xfcller</title></svg>")
    with pytest.raises(InvalidShapeError, match="not UTF-8"):
        read_file(tmp_path / "a.svg")


@pytest.mark.parametrize(
    ("roi_type", "area", "point"),
    [(ROI_TYPE.POLYGON, 20723.3, (35.923, 29.287)), (ROI_TYPE.POLYLINE, 19987.8, (42.139, 30.675))],
)
def test_spline_roi_is_the_curve_that_imagej_fits(tmp_path, roi_type, area, point):
    """Compare with the values of ImageJ 1.52i's getFloatPolygon."""
    roi = ImagejRoi.frompoints(KNOTS)
    roi.roitype = roi_type
    roi.options |= ROI_OPTIONS.SPLINE_FIT
    points = read_roi(tmp_path, roi.tobytes())
    assert compute_area(points) == pytest.approx(area, rel=1e-4)
    assert np.linalg.norm(points - point, axis=1).min() < 1


@pytest.mark.parametrize(
    ("roi_type", "corner_diameter", "area"),
    [
        (ROI_TYPE.RECT, 0, 6000),
        (ROI_TYPE.RECT, 50, 6000 - (4 - np.pi) * 25 * 25),
        (ROI_TYPE.RECT, 80, 6000 - (4 - np.pi) * 40 * 30),
        (ROI_TYPE.OVAL, 0, np.pi * 1500),
    ],
)
def test_box_rois_have_their_areas(tmp_path, roi_type, corner_diameter, area):
    roi = ImagejRoi(roitype=roi_type, left=10, top=20, right=110, bottom=80, rounded_rect_arc_size=corner_diameter)
    assert compute_area(read_roi(tmp_path, roi.tobytes())) == pytest.approx(area, rel=1e-3)


@pytest.mark.parametrize(
    ("subtype", "parameter", "area"),
    [(ROI_SUBTYPE.ELLIPSE, 0.4, np.pi * 50 * 20), (ROI_SUBTYPE.ROTATED_RECT, 33.5, 3350)],
)
def test_ellipse_and_rotated_rectangle_rois_match_their_parameters(tmp_path, subtype, parameter, area):
    roi = ImagejRoi.frompoints(KNOTS.astype(int))
    roi.roitype, roi.subtype = ROI_TYPE.FREEHAND, subtype
    contents = bytearray(roi.tobytes())
    struct.pack_into(">4f", contents, 18, 10, 20, 90, 80)
    struct.pack_into(">f", contents, 52, parameter)
    points = read_roi(tmp_path, contents)
    assert compute_area(points) == pytest.approx(area, rel=1e-3)
    np.testing.assert_allclose(points.mean(axis=0), [50, 50])


def test_shape_roi_follows_its_bezier_segments(tmp_path):
    # A square with a quadratic and a cubic side, which add 2/3 * 60 * 15 and 0.6 * 60 * 30.
    path = np.array([0, 0, 0, 2, 30, -30, 60, 0, 1, 60, 60, 3, 60, 90, 0, 90, 0, 60, 4], np.float32)
    roi = ImagejRoi(roitype=ROI_TYPE.RECT, shape_roi_size=len(path), multi_coordinates=path)
    assert compute_area(read_roi(tmp_path, roi.tobytes())) == pytest.approx(3600 + 600 + 1080, rel=1e-3)


def test_corrupt_roi_and_text_label_are_skipped(tmp_path):
    label = ImagejRoi(roitype=ROI_TYPE.RECT, subtype=ROI_SUBTYPE.TEXT, version=227, right=9, bottom=9, text="A")
    with ZipFile(tmp_path / "RoiSet.zip", "w") as archive:
        archive.writestr("cell.roi", ImagejRoi.frompoints(KNOTS).tobytes())
        archive.writestr("corrupt.roi", b"Iout")
        archive.writestr("label.roi", label.tobytes())
    cohort = load_cohort([tmp_path])
    assert [subject.name for subject in cohort.subjects] == ["cell"]
    assert [entry.name for entry in cohort.skipped] == ["corrupt", "label"]


def test_matlab_cells_keep_their_linear_indices(tmp_path):
    cells = np.empty((2, 2), object)
    cells[0, 0], cells[1, 0], cells[0, 1], cells[1, 1] = KNOTS, np.empty((0, 0)), 3 * KNOTS, 4 * KNOTS
    savemat(tmp_path / "a.mat", {"outlines": cells})
    records = read_file(tmp_path / "a.mat").records
    assert {record.name: record.parts["outlines"].points[0, 1] for record in records if record.parts} == {
        "1": 60,
        "3": 180,
        "4": 240,
    }
