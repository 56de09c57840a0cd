"""Landmarks, groups and scales are matched to the correct subjects and labels, and exported unchanged."""

import csv
import json

import numpy as np
import pytest
from openpyxl import load_workbook
from PIL import Image

from input_files import load_inputs
from shapelearn import Cohort, ShapelearnError, Study
from shapelearn.exporters.registry import export
from shapelearn.loading.landmark_labels import match_labels
from shapelearn.shapes import Curve
from shapelearn.stats.design_builder import check_spelling

ANGLES = np.linspace(0, 2 * np.pi, 60, endpoint=False)
LANDMARK_INDICES = [0, 15, 40]


def make_outline(index):
    return np.column_stack(
        [300 + (150 + 20 * index) * np.cos(ANGLES), 200 + 80 * np.sin(ANGLES) + 15 * np.cos(2 * ANGLES)]
    )


def format_points(points, separator=" ", prefix=""):
    return "".join(prefix + separator.join(f"{value:.4f}" for value in point) + "\n" for point in points)


def make_study(directory, names=("ann", "bob", "cara")):
    cohort = Cohort.of({name: Curve(make_outline(index), True) for index, name in enumerate(names)})
    return Study.create(cohort, directory / "a.shapelearn")


def write_markups(path, labels, points, unit="mm"):
    control_points = [{"label": label, "position": [*point, 0]} for label, point in zip(labels, points, strict=True)]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"markups": [{"coordinateUnits": unit, "controlPoints": control_points}]}))


def assert_landmarks_at_expected_points(study):
    for name, subject in study.subjects.items():
        points = [points_by_subject[name].point for points_by_subject in study.landmarks.all.values()]
        np.testing.assert_allclose(points, subject.shape.points[LANDMARK_INDICES], atol=1e-3)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["F-1 F-2", "F-1 F-2", "Seed_3-2 Seed_3-1"], ["1 2", "1 2", "2 1"]),
        (["F-1 F-2", "F-1 F-2", "F-3 F-4"], ["1 2", "1 2", "1 2"]),
        (["TIP top", "tip top", "top tip"], ["tip top", "tip top", "top tip"]),
        (["tip top", "tip top", "F-1 F-2"], ["tip top", "tip top", "tip top"]),
        (["N n", "n N", "n"], ["N n", "n N", "n"]),
        (["L-1 R-1", "L-1", "R-1"], ["L-1 R-1", "L-1", "R-1"]),
    ],
)
def test_labels_are_matched_across_subjects(labels, expected):
    matching = match_labels(dict(zip("abc", map(str.split, labels), strict=True)), ())
    assert [" ".join(subject_labels) for subject_labels in matching.labels.values()] == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["tip top", "tip top", "apex top"], "'tip' is on a, b, and 'apex' is on c"),
        (["F-1 F-2 F-3", "F-1 F-2 F-3", "F-1 F-3 F-4"], "2' is on a, b, and '.*4' is on c"),
        (["tip top", "tip top", "left right"], "no shape lists both"),
        (["L1 L2", "L1 L2", "T1 T2"], "'L1' is on a, b, and 'T1' is on c"),
    ],
)
def test_conflicting_labels_are_named_in_error(labels, message):
    with pytest.raises(ShapelearnError, match=message):
        match_labels(dict(zip("abc", map(str.split, labels), strict=True)), ())


def test_unlabelled_list_with_wrong_count_is_excluded():
    matching = match_labels({"a": "123", "b": "123", "c": "12"}, "abc")
    assert (list(matching.labels), list(matching.errors)) == (["a", "b"], ["c"])
    with pytest.raises(ShapelearnError, match="differ in number"):
        match_labels({"a": "123", "c": "12"}, "ac")


@pytest.mark.parametrize(("factor", "note_count"), [(1000, 0), (1, 1)])
def test_markups_in_microns_are_converted_unless_the_shapes_are_in_microns(tmp_path, factor, note_count):
    study = make_study(tmp_path)
    for index, name in enumerate(study.names):
        write_markups(
            tmp_path / f"landmarks/{name}.mrk.json", "abc", factor * make_outline(index)[LANDMARK_INDICES], "um"
        )
    assert len(study.landmarks.read(tmp_path / "landmarks").notes) == note_count
    assert_landmarks_at_expected_points(study)


def test_separately_imported_files_share_landmarks(tmp_path):
    study = make_study(tmp_path)
    for index, (name, prefix) in enumerate(zip(study.names, ["F", "bob", "List"], strict=True)):
        path = tmp_path / f"landmarks/{name.upper() if index == 2 else name}.mrk.json"
        write_markups(path, [f"{prefix}-{number}" for number in "123"], make_outline(index)[LANDMARK_INDICES])
        study.landmarks.read(path)
    assert_landmarks_at_expected_points(study)


@pytest.mark.parametrize("names", ["1 2 3", "fish1 fish2 fish3"])
@pytest.mark.parametrize("ids", ["0 1 2", "2 3 4", "x y z"])
def test_tps_records_are_matched_by_image_name(tmp_path, names, ids):
    study = make_study(tmp_path, names.split())
    (tmp_path / "landmarks.tps").write_text(
        "".join(
            f"LM=3\n{format_points(make_outline(index)[LANDMARK_INDICES])}IMAGE=C:\\photos\\{name}.jpg\nID={record_id}\n"
            for index, (name, record_id) in enumerate(zip(study.names, ids.split(), strict=True))
        )
    )
    study.landmarks.read(tmp_path / "landmarks.tps")
    assert_landmarks_at_expected_points(study)


@pytest.mark.parametrize("pixel_size", [None, 0.5])
def test_tps_y_is_flipped_for_masks_on_import_and_export(tmp_path, pixel_size):
    row, column = np.indices((100, 150))
    (tmp_path / "in").mkdir()
    for name in "ab":
        mask = ((column - 75) / (55 + (name == "b"))) ** 2 + ((row - 51) / 25) ** 2 < 1
        Image.fromarray(mask).save(tmp_path / f"in/{name}.png")
    (tmp_path / "landmarks.tps").write_text("LM=2\n75 73\n75 23\nIMAGE=a.png\n")
    Study.create(load_inputs(tmp_path / "in", pixel_size=pixel_size), tmp_path / "a.shapelearn")
    study, scale = Study.open(tmp_path / "a.shapelearn"), pixel_size or 1
    for path in tmp_path / "landmarks.tps", tmp_path / "exported.tps":
        study.landmarks.read(path)
        rows = [points_by_subject["a"].point[1] / scale for points_by_subject in study.landmarks.all.values()]
        np.testing.assert_allclose(rows, [26, 76], atol=1)
        if path.name == "landmarks.tps":
            export(study, "landmarks-tps", tmp_path / "exported.tps")
    assert float((tmp_path / "exported.tps").read_text().split()[2]) == pytest.approx(73 * scale, abs=1)


def test_tps_y_is_flipped_for_photographs(tmp_path):
    (tmp_path / "in").mkdir()
    rng = np.random.default_rng(0)
    for name in "ab":
        Image.fromarray(rng.integers(256, size=(100, 150), dtype=np.uint8)).save(tmp_path / f"in/{name}.png")
    (tmp_path / "landmarks.tps").write_text("LM=1\n75 73\nIMAGE=a.png\n")
    study = Study.create(load_inputs(tmp_path / "in", unsegmented=True), tmp_path / "a.shapelearn")
    np.testing.assert_allclose(study.landmarks.read(tmp_path / "landmarks.tps").points["1"]["a"], [75, 26])


@pytest.mark.parametrize("cells", ["NA,NA", ",", "-999,-999", "12,oops"])
@pytest.mark.parametrize("row_index", [0, 4, 8])
def test_invalid_row_omits_only_its_landmark(tmp_path, cells, row_index):
    study = make_study(tmp_path)
    rows = [
        [name, label, "{},{}".format(*point)]
        for index, name in enumerate(study.names)
        for label, point in zip("abc", make_outline(index)[LANDMARK_INDICES], strict=True)
    ]
    rows[row_index][2] = cells
    (tmp_path / "landmarks.csv").write_text(
        "Specimen ID,landmark,x,y\n" + "".join(",".join(row) + "\n" for row in rows)
    )
    report = study.landmarks.read(tmp_path / "landmarks.csv")
    assert sum(map(len, report.points.values())) == 8
    assert "The landmark {1} is missing on {0}.".format(*rows[row_index]) in report.notes


def test_corresponded_landmarks_are_matched_by_label(tmp_path):
    labels = np.array([f"point {letter}" for letter in "abcdefghijkl"])
    for index, order in enumerate([np.arange(12), np.arange(12), np.arange(12)[::-1], np.arange(1, 12)]):
        write_markups(tmp_path / f"in/s{index}.mrk.json", labels[order], make_outline(index)[::5][order])
    cohort = load_inputs(tmp_path / "in", corresponded=True)
    np.testing.assert_allclose(cohort.subjects[2].shape.points, make_outline(2)[::5])
    assert [(entry.name, "point a" in entry.reason) for entry in cohort.skipped] == [("s3", True)]


def test_corresponded_rows_are_matched_by_label(tmp_path):
    orders = [range(12), range(12), range(11, -1, -1)]
    rows = [
        format_points(make_outline(index)[[5 * row]], ",", f"s{index},{'abcdefghijkl'[row]},")
        for index, order in enumerate(orders)
        for row in order
    ]
    (tmp_path / "a.csv").write_text("id,landmark,x,y\n" + "".join(rows))
    points = load_inputs(tmp_path / "a.csv", corresponded=True).subjects[2].shape.points
    np.testing.assert_allclose(points, make_outline(2)[::5], atol=1e-3)


def test_invalid_trailing_cells_of_wide_row_are_not_blanks(tmp_path):
    header = ",".join(f"x{number},y{number}" for number in range(1, 61))
    rows = [
        ",".join(map(str, [name, *make_outline(0).ravel()[:count], *["oops"] * (120 - count)]))
        for name, count in [("a", 120), ("b", 80)]
    ]
    (tmp_path / "a.csv").write_text("\n".join([f"name,{header}", *rows, "Source: a footnote\n"]))
    assert [(entry.name, "oops" in entry.reason) for entry in load_inputs(tmp_path / "a.csv").skipped] == [("b", True)]


def test_corresponded_tps_keeps_landmarks_and_curve(tmp_path):
    (tmp_path / "a.tps").write_text(
        "".join(
            f"LM=3\n{format_points(points[[0, 50, 40]])}CURVES=1\nPOINTS=41\n{format_points(points[:41])}"
            for points in map(make_outline, range(3))
        )
    )
    points = load_inputs(tmp_path / "a.tps", corresponded=True).subjects[0].shape.points
    expected = make_outline(0)[[*range(41), 50]]
    np.testing.assert_allclose(np.unique(points, axis=0), np.unique(expected.round(4), axis=0))
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum() < 800


def test_missing_point_is_omitted_from_its_curve(tmp_path):
    points = make_outline(0)
    points[7] = -1
    (tmp_path / "a.tps").write_text(f"LM=0\nOUTLINES=1\nPOINTS=60\n{format_points(points)}")
    (subject,) = load_inputs(tmp_path / "a.tps").subjects
    assert len(subject.shape.points) == 59
    assert "number 8 of 60" in subject.warnings[0]


def test_tables_in_different_units_are_converted(tmp_path):
    for name, factor in ("mm", 1), ("um", 1000):
        (tmp_path / f"{name}.csv").write_text(f"X ({name}),Y ({name})\n" + format_points(factor * make_outline(0), ","))
    cohort = load_inputs(tmp_path)
    np.testing.assert_allclose(*(subject.shape.points for subject in cohort.subjects), atol=1e-3)
    assert cohort.sizes_comparable
    assert {subject.units for subject in cohort.subjects} == {"mm"}


def test_long_table_merges_spellings_and_isolates_errors(tmp_path):
    names = ["Müller", "Möller", "cut"]
    text = "".join(format_points(make_outline(index), ",", f"{name},control,") for index, name in enumerate(names))
    text = text.replace("control", "Control", 1).replace("Möller", "möller", 1).replace("450.0000", "#REF!", 1)
    (tmp_path / "a.csv").write_text("id,group,x,y\n" + text[:-4], encoding="utf-8")
    cohort = load_inputs(tmp_path / "a.csv")
    assert cohort.columns == {"group": {"Müller": "control", "Möller": "control"}}
    assert [len(subject.shape.points) for subject in cohort.subjects] == [60, 59]
    assert [(entry.name, "truncated" in entry.reason) for entry in cohort.skipped] == [("cut", True)]


def test_group_spellings_are_unified_and_unmatched_rows_only_counted(tmp_path):
    study = make_study(tmp_path)
    (tmp_path / "groups.csv").write_text("name,sex,genotype\nann,f,AA\nbob,F,Aa\ncara,f,aa\nStranger,m,aa\n")
    assert "'F' as 'f'" in str(study.columns.read(tmp_path / "groups.csv"))
    assert [len(set(values.values())) for values in study.columns.all.values()] == [1, 3]
    assert study.columns.count_unmatched_rows(["sex"]) == 1
    assert b"Stranger" not in (tmp_path / "a.shapelearn").read_bytes()
    study.columns.delete("genotype")
    assert "genotype" not in repr(study.state)


def test_groups_that_differ_in_case_raise_unless_genotypes():
    check_spelling("genotype", ["AA", "Aa", "aa"])
    with pytest.raises(ShapelearnError, match="both 'F' and 'f'"):
        check_spelling("sex", ["F", "f", "m"])


def test_export_writes_numeric_columns_and_escapes_formulas(tmp_path):
    study = make_study(tmp_path)
    (tmp_path / "groups.csv").write_text("name;t;note;code\nann;-2,5;-/-;007\nbob;-1;=1+1;8\ncara;NA;a;9\n")
    study.columns.read(tmp_path / "groups.csv")
    study.configure(method="equal")
    study.run()
    for suffix in "csv", "xlsx":
        export(study, "scores", tmp_path / f"scores.{suffix}", columns=["t", "note", "code"])
    rows = list(csv.reader((tmp_path / "scores.csv").read_text().splitlines()))
    assert [row[1:4] for row in rows[1:]] == [["-2.5", "'-/-", "007"], ["-1", "'=1+1", "8"], ["", "a", "9"]]
    sheet = load_workbook(tmp_path / "scores.xlsx").active
    assert [cell.value for cell in sheet["B"]] == ["t", -2.5, -1, None]
    assert (sheet["C3"].value, sheet["C3"].data_type, sheet["D2"].value) == ("=1+1", "s", "007")
