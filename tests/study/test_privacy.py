"""The data that a study, its report and its exports must not contain."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import shapelearn as sl
from cohorts import write_outlines
from shapelearn import ShapelearnError, Study, samples


@pytest.fixture
def study(tmp_path):
    directory = write_outlines(tmp_path / "hands", hands := samples.hands(8))
    (directory / "consent_UNRELATED.pdf").write_text("x")
    rows = [f"{name},{'ab'[index % 2]},SECRET{index}{'x' * 900}" for index, name in enumerate(hands)]
    (tmp_path / "groups.csv").write_text("\n".join(["name,group,patient", *rows, "UNMATCHED,a,SECRET"]))
    study = sl.build(directory, tmp_path / "study", points=32, method="equal", threads=1)
    study.columns.read(tmp_path / "groups.csv")
    return study


def find_leaks(path, markers=("SECRET", "UNRELATED", "UNMATCHED")):
    return [marker for marker in markers if marker.encode() in path.read_bytes()]


def write_as_earlier_release(study):
    """Store the names that release 0.2.0 stored, and leave a deleted value in free pages."""
    with closing(sqlite3.connect(study.path)) as connection, connection:
        connection.execute("PRAGMA secure_delete = OFF")
        for key, fields in (
            ("input", {"notes": ["Passed over, as not shapes: UNRELATED.pdf."]}),
            ("choices", {"unmatched_rows": {"group": ["UNMATCHED"]}}),
        ):
            patch = json.dumps(fields)
            connection.execute("UPDATE entries SET json = json_patch(json, ?) WHERE key = ?", (patch, key))
        connection.execute("INSERT INTO entries VALUES ('columns/old', ?)", ("SECRET" * 9000,))
        connection.execute("DELETE FROM entries WHERE key = 'columns/old'")


def test_deleted_column_is_erased_from_file_and_restored_by_undo(study):
    study.columns.set("patient", "hand_01", "SECRET edited")
    assert find_leaks(study.path) == ["SECRET"]
    study.columns.delete("patient")
    assert find_leaks(study.path) == []
    assert [path.name for path in study.path.parent.glob("*study*")] == ["study"]
    study.editor.undo()
    assert Study.open(study.path).columns.all["patient"]["hand_01"] == "SECRET edited"


def test_save_as_erases_names_stored_by_earlier_release(study, tmp_path):
    study.columns.delete("patient")
    write_as_earlier_release(study)
    assert len(find_leaks(study.path)) == 3
    Study.open(study.path).save_as(tmp_path / "copy")
    assert find_leaks(tmp_path / "copy") == []
    assert Study.open(tmp_path / "copy").state.unmatched_row_counts == {"group": 1}


def test_deleting_column_erases_names_stored_by_earlier_release(study):
    write_as_earlier_release(study)
    Study.open(study.path).columns.delete("patient")
    assert find_leaks(study.path) == []


def test_deleted_subject_is_erased_from_file(study):
    study.columns.set("patient", "hand_03", "ONLY_THIS_SUBJECT")
    study.landmarks.add("tip")
    study.landmarks.place("tip", "hand_03", study.inputs["hand_03"].shape.points[5])
    study.sides.flip(["hand_03"])
    study.exclude("hand_03")
    run_without_subject = study.run().run
    identifiers = [b"hand_03", b"ONLY_THIS_SUBJECT", study.inputs["hand_03"].shape.points[100].tobytes()]
    assert all(identifier in study.path.read_bytes() for identifier in identifiers)
    study.delete("hand_03")
    assert [identifier for identifier in identifiers if identifier in study.path.read_bytes()] == []
    for instance in (study, Study.open(study.path)):
        assert (instance.runs, len(instance.names), instance.editor.undo_title) == ((run_without_subject,), 7, None)
        assert instance.result().names == instance.names
    with pytest.raises(ShapelearnError, match="at least one shape"):
        study.delete(study.names)


def test_stored_messages_redact_deleted_subject_name(tmp_path):
    first, second = sl.Cohort.of(samples.hands(2)).subjects
    subjects = replace(first, warnings=("it resembles hand_02",)), second
    study = sl.prepare(sl.Cohort(subjects, notes=("Check hand_02.",)), tmp_path / "study")
    study.delete("hand_02")
    assert find_leaks(study.path, ["hand_02"]) == []
    assert study.inputs["hand_01"].warnings == ("it resembles a deleted subject",)


def test_report_omits_unrelated_files_and_unmatched_rows(study, tmp_path):
    comparisons = [sl.compare(study, "group", permutations=99, table=tmp_path / "groups.csv")]
    assert find_leaks(sl.write_report(study, tmp_path / "report.html", comparisons=comparisons)) == []


@pytest.mark.parametrize(("kind", "name"), [("scores", "scores.csv"), ("shapeworks", "project.swproj")])
@pytest.mark.parametrize(("columns", "expected"), [(None, ["group", "patient"]), (["group"], ["group"]), ([], [])])
def test_export_contains_only_selected_columns(study, tmp_path, kind, name, columns, expected):
    (directory := tmp_path / "out").mkdir()
    sl.export(study, kind, directory, columns=columns)
    prefix = "group_" if kind == "shapeworks" else ","
    assert [title for title in ("group", "patient") if prefix + title in (directory / name).read_text()] == expected


@pytest.mark.parametrize(("kind", "message"), [("scores", "no column 'age'"), ("npz", "holds no columns")])
def test_export_rejects_unwritable_column(study, tmp_path, kind, message):
    with pytest.raises(ShapelearnError, match=message):
        sl.export(study, kind, tmp_path / "out", columns="age")
