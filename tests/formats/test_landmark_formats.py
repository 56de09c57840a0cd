"""What text files state about their points: encoding, units, status and missing values."""

import json

import numpy as np
import pytest
from openpyxl import Workbook

from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats import tps
from shapelearn.formats.metadata_tables import read_subject_table
from shapelearn.formats.registry import read_file
from shapelearn.formats.workbooks import write_workbook

NAN = np.nan
FCSV_HEADER = "# CoordinateSystem = LPS\n# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"


def read_text(directory, name, text, encoding="utf-8"):
    (directory / name).write_bytes(text.encode(encoding))
    return read_file(directory / name)


def assert_landmarks(record, expected):
    assert list(record.landmarks) == list(expected)
    np.testing.assert_allclose(list(record.landmarks.values()), list(expected.values()))


@pytest.mark.parametrize("suffix", ["csv", "tps", "nts", "pts", "asf", "fcsv", "mrk.json", "particles"])
@pytest.mark.parametrize(("encoding", "line_number"), [("cp1252", 2), ("utf-16", 1)])
def test_other_encodings_are_rejected_with_the_line(tmp_path, suffix, encoding, line_number):
    with pytest.raises(InvalidShapeError, match=f"not UTF-8 text: line {line_number} .*save it as UTF-8"):
        read_text(tmp_path, f"a.{suffix}", "id,x,y\r\nMüller,1,2\r\n", encoding)


@pytest.mark.parametrize("line_break", ["", "\r"])
@pytest.mark.parametrize("status", [0, 1, 3])
def test_fcsv_points_are_missing_unless_defined(tmp_path, status, line_break):
    rows = f"1,1,2,3,0,0,0,1,1,1,0,a,,{line_break},2,0\n2,0,0,0,0,0,0,1,1,1,0,b,,{line_break},{status},0\n"
    (record,) = read_text(tmp_path, "a.fcsv", FCSV_HEADER + rows).records
    assert_landmarks(record, {"a": [1, 2, 3], "b": [NAN] * 3})


def test_invalid_fcsv_row_invalidates_only_its_point(tmp_path):
    rows = "1,1,2,3,0,0,0,1,1,1,0,a,,\n2,4,x,6,0,0,0,1,1,1,0,b,,\n"
    (record,) = read_text(tmp_path, "a.fcsv", FCSV_HEADER + rows).records
    assert_landmarks(record, {"a": [1, 2, 3], "b": [NAN] * 3})
    assert record.warnings == ("line 4 has 'x' in place of a number",)


@pytest.mark.parametrize(("axes", "space"), [("l,p,s", "LPS"), ("r,a,s", "RAS")])
def test_control_point_tables_state_their_axes_and_status(tmp_path, axes, space):
    text = f"label,{axes},defined,selected,visible,locked,description\nF-1,1.5,2,3,1,1,1,0,\nF-2,0,0,0,0,1,1,0,\n"
    (record,) = read_text(tmp_path, "a.csv", text).records
    assert_landmarks(record, {"F-1": [1.5, 2, 3], "F-2": [NAN] * 3})
    assert record.space == space


def test_markups_use_one_unit_and_exclude_roi_boxes(tmp_path):
    markups = [
        {"type": kind, "coordinateUnits": unit, "controlPoints": [{"label": label, "position": [1, 2, 3]}]}
        for kind, unit, label in [("Fiducial", ["um", "UCUM", ""], "a"), ("Line", "mm", "b"), ("ROI", "mm", "c")]
    ]
    (record,) = read_text(tmp_path, "a.mrk.json", json.dumps({"markups": markups})).records
    assert_landmarks(record, {"a": [1, 2, 3], "b": [1000, 2000, 3000]})
    assert (record.scale, record.units) == (0.001, "mm")


@pytest.mark.parametrize(
    ("text", "factor"),
    [
        ("X (um),Y (um)\n1,2\n3,4\n", 0.001),
        ("x [cm],y [mm]\n1,20\n3,40\n", 10),
        ("x_µm,y_µm\n1,2\n3,4\n", 0.001),
        ("X..um.,Y..um.\n1,2\n3,4\n", 0.001),
        ("x,y\n(m),(m)\n1,2\n3,4\n", 1000),
        ("Position X,Position Y,Unit\n1,2,um\n3,4,um\n", 0.001),
        ("x1 (cm),y1 (cm),x2 (mm),y2 (mm)\n1,2,30,40\n", 10),
        ("x (px),y (px)\n1,2\n3,4\n", None),
        ("x_m,y_m\n1,2\n3,4\n", None),
    ],
)
def test_headers_state_a_unit_for_each_axis(tmp_path, text, factor):
    table = read_text(tmp_path, "a.csv", text)
    assert table.millimetres_per_unit == factor
    np.testing.assert_allclose(table.points.ravel(), [1, 2, 3, 4])


def test_lengths_mixed_with_pixels_are_rejected(tmp_path):
    with pytest.raises(InvalidShapeError, match="mix lengths with 'slice'"):
        read_text(tmp_path, "a.csv", "x (um),y (um),z (slice)\n1,2,1\n3,4,2\n")


@pytest.mark.parametrize("number_format", ["{:.3f}", "{:.18e}", "{}"])
def test_table_truncated_in_its_last_number_is_rejected(tmp_path, number_format):
    points = np.random.default_rng(0).uniform(10, 90, (30, 2))
    text = "x,y\n" + "\n".join(",".join(map(number_format.format, point)) for point in points.tolist())
    assert len(read_text(tmp_path, "a.csv", text).points) == 30
    with pytest.raises(InvalidShapeError, match="truncated"):
        read_text(tmp_path, "a.csv", text[: text.rindex(".") + 2])


@pytest.mark.parametrize("code", ["-1 -1", "-1.00000 -1.00000", "NA NA", "9999 9999", "-999 -999"])
def test_tps_missing_codes_apply_to_landmarks_curves_and_outlines(tmp_path, code):
    block = f"1 2\n{code}\n3 4\n"
    text = f"LM=3\n{block}CURVES=1\nPOINTS=3\n{block}OUTLINES=1\nPOINTS=3\n{block}"
    (record,) = read_text(tmp_path, "a.tps", text).records
    for points in list(record.landmarks.values()), record.parts["1"].points, record.parts["2"].points:
        np.testing.assert_array_equal(points, [[1, 2], [NAN, NAN], [3, 4]])


def test_minus_one_is_a_point_on_a_centred_integer_grid(tmp_path):
    (record,) = read_text(tmp_path, "a.tps", "LM=3\n-1 -1\n1 -1\n1 1\n").records
    assert_landmarks(record, {"1": [-1, -1], "2": [1, -1], "3": [1, 1]})


def test_invalid_tps_curve_invalidates_only_that_curve(tmp_path):
    text = "LM=1\n1 2\nCURVES=2\nPOINTS=3\n1 2\nPOINTS=2\n1 2\n3 4\n"
    (record,) = read_text(tmp_path, "a.tps", text).records
    assert (list(record.landmarks), list(record.parts), record.error) == (["1"], ["2"], "")
    assert "curve 1" in record.warnings[0]


@pytest.mark.parametrize("is_scaled", [True, False])
def test_tps_is_written_as_geomorph_reads_it(tmp_path, is_scaled):
    tps.write_landmarks(tmp_path / "a.tps", {"SCALE_2": np.array([[-1, -1], [NAN, NAN]])}, is_scaled)
    assert (tmp_path / "a.tps").read_text() == "LM=2\n-1 -1\nNA NA\nSCALE=1\nID=SCALE_2\n"


@pytest.mark.parametrize(
    "text",
    [
        "1 2L 4 1 -5 DIM=2\na b\n1 2 -5 -5\n5 6 7 8\n",
        "1 2B 4 0 DIM=2\na 1 2 NA NA\nb 5 6 7 8\n",
        "1 2E 4 0 DIM=2\n1 2 9999 9999 a\n5 6 7 8 b\n",
        "1 2L 4 0 DIM=2\na b\n1 2 3,,x y\n5 6 7 8\n",
    ],
)
def test_nts_labels_and_missing_points_are_parsed(tmp_path, text):
    first, second = read_text(tmp_path, "a.nts", text).records
    assert (first.name, second.name) == ("a", "b")
    assert_landmarks(first, {"1": [1, 2], "2": [NAN, NAN]})
    assert_landmarks(second, {"1": [5, 6], "2": [7, 8]})


def test_morphologika_reads_labels_and_records_after_a_truncated_record(tmp_path):
    text = (
        "[individuals]\n2\n[landmarks]\n2\n[dimensions]\n2\n[names]\na\nb\n[labels]\nsex\n[labelvalues]\nf\nm\n"
        "[groups]\nwild 1 tame 1\n[rawpoints]\n'a\n1 2\n'b\n3 4\n9999 9999\n"
    )
    first, second = read_text(tmp_path, "a.txt", text).records
    assert "1 points where it declares 2" in first.error
    assert_landmarks(second, {"1": [3, 4], "2": [NAN, NAN]})
    assert second.metadata == {"sex": "m", "group": "tame"}


@pytest.mark.parametrize(
    "text",
    [
        "Details,,Values\nname,group,age\nann,a b,34\nbob,c,51\n",
        "name,Details,\n,group,age\nann,a b,34\nbob,c,51\n",
        "name,group,age\n,,years\nann,a b,34\nbob,c,51\n",
        "Exported by,Jo Smith\n\nname,group,age\nann,a b,34\nbob,c,51\n",
        'sep=;\nname;group;age\nann;"a\nb";34\nbob;c;51\n',
        '"name" "group" "age"\n"ann" "a b" 34\n"bob" "c" 51\n',
    ],
)
def test_subject_table_header_variants_are_parsed(tmp_path, text):
    (tmp_path / "groups.csv").write_text(text)
    assert read_subject_table(tmp_path / "groups.csv", {"ann", "bob"}.__contains__) == (
        ["name", "group", "age"],
        [["ann", "a b", "34"], ["bob", "c", "51"]],
    )


def test_subject_sheet_is_selected_and_merged_cells_are_filled(tmp_path):
    workbook = Workbook()
    for row in ["about", "this"], ["study", "notes"]:
        workbook.active.append(row)
    sheet = workbook.create_sheet()
    for row in ["name", "group"], ["ann", "a"], ["bob"]:
        sheet.append(row)
    sheet.merge_cells("B2:B3")
    workbook.save(tmp_path / "groups.xlsx")
    assert read_subject_table(tmp_path / "groups.xlsx", {"ann", "bob"}.__contains__)[1] == [["ann", "a"], ["bob", "a"]]


@pytest.mark.parametrize(
    ("column_count", "row_count", "limit"), [(1, 1_048_576, "1,048,576 rows"), (16_385, 1, "16,384 columns")]
)
def test_sheet_exceeding_excel_limits_is_rejected(tmp_path, column_count, row_count, limit):
    with pytest.raises(ShapelearnError, match=rf"a\.xlsx.*{limit}.*Use CSV"):
        write_workbook(tmp_path / "a.xlsx", {"a": (["x"] * column_count, [[1]] * row_count)})
    assert not (tmp_path / "a.xlsx").exists()
