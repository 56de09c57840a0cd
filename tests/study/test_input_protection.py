"""No file that was read is replaced or deleted, and earlier exports still are."""

import shutil
import threading

import numpy as np
import pytest

import shapelearn as sl
from cohorts import write_outlines
from shapelearn import ShapelearnError, Study, samples
from shapelearn.compute import input_log
from shapelearn.formats.registry import read_file
from shapelearn.loading import fingerprints
from shapelearn.study.storage.store import record_pending_inputs

OPTIONS = {"points": 32, "method": "equal", "threads": 1}


def reopen_in_new_process(path):
    """Open the study with none of the state that this process has in memory."""
    record_pending_inputs()
    input_log.input_log.clear()
    fingerprints._cohort_log_indices.clear()
    fingerprints._output_fingerprints.clear()
    return Study.open(path)


def assert_is_protected(study, path):
    expected = path.read_bytes()
    with pytest.raises(ShapelearnError, match="one of the input files"):
        sl.export(study, "scores", path, overwrite=True)
    with pytest.raises(ShapelearnError, match="one of the input files"):
        study.save_as(path, overwrite=True)
    assert path.read_bytes() == expected


@pytest.fixture
def project(tmp_path):
    directory = tmp_path / "project"
    write_outlines(directory / "hands", hands := samples.hands(4))
    (directory / "groups.csv").write_text("name,group\n" + "".join(f"{name},a\n" for name in hands))
    (directory / "scales.csv").write_text("name,scale\n" + "".join(f"{name},2\n" for name in hands))
    (directory / "landmarks").mkdir()
    for name, hand in hands.items():
        np.savetxt(directory / "landmarks" / f"{name}.csv", hand.points[[10, 40]], delimiter=",")
    study = sl.prepare(
        directory / "hands", directory / "study", points=32, method="equal", scale_table=str(directory / "scales.csv")
    )
    study.columns.read(directory / "groups.csv")
    study.landmarks.read(directory / "landmarks")
    study.run()
    return directory


@pytest.mark.parametrize("change", ["none", "edit", "rename", "edit and move", "move project and edit"])
def test_inputs_are_protected_in_later_process(project, change):
    if change == "move project and edit":
        project = shutil.copytree(project, project.with_name("moved"), copy_function=shutil.copyfile)
    study = reopen_in_new_process(project / "study")
    for name in ("groups.csv", "scales.csv", "landmarks/hand_02.csv", "hands/hand_01.csv"):
        path = project / name
        if "edit" in change:
            path.write_text(path.read_text() + "1,2\n")
        if change == "rename":
            path = shutil.copyfile(path, project / "renamed.csv")
        elif change == "edit and move":
            path = path.rename(project.parent / path.name)
        assert_is_protected(study, path)


def test_excluded_subject_landmark_file_is_not_deleted_as_stale(project):
    study = reopen_in_new_process(project / "study")
    study.exclude("hand_01")
    study.run()
    for name in ("hand_02", "hand_03", "hand_04"):
        (project / "landmarks" / f"{name}.csv").unlink()
    with pytest.raises(ShapelearnError, match=r"hand_01\.csv is one of the input files"):
        sl.export(study, "outlines", project / "landmarks", overwrite=True)
    assert [path.name for path in (project / "landmarks").iterdir()] == ["hand_01.csv"]


def test_fitted_and_compared_files_are_protected_in_later_process(project):
    study = Study.open(project / "study")
    write_outlines(project / "new" / "deep", samples.hands(1, seed=5))
    sl.fit(study, project / "new", pattern="*.csv", pixel_size=2)
    (table := project / "other.csv").write_text("name,age\nhand_01,3\n")
    study.columns.merge_table(table)
    study = reopen_in_new_process(project / "study")
    assert_is_protected(study, project / "new" / "deep" / "hand_01.csv")
    assert_is_protected(study, table)


def test_companion_file_opened_in_another_thread_is_protected(tmp_path):
    (raw_path := tmp_path / "a.raw").write_bytes(bytes(range(27)))
    header = "NDims = 3\nDimSize = 3 3 3\nElementSpacing = 1 1 1\nElementType = MET_UCHAR\nElementDataFile = a.raw\n"
    (tmp_path / "a.mhd").write_text(header)
    thread = threading.Thread(target=read_file, args=[tmp_path / "a.mhd"])
    thread.start()
    thread.join()
    with pytest.raises(ShapelearnError, match="one of the input files"):
        sl.write_files({raw_path.name: lambda path: path.write_text("")}, tmp_path, overwrite=True)


def test_export_with_same_bytes_as_input_is_replaceable(project):
    study = Study.open(project / "study")
    first_export = sl.export(study, "particles", project / "first")
    sl.import_particles(study, project / "first")
    (project / "groups.csv").unlink()
    for _ in range(3):
        sl.export(study, "particles", project / "same_bytes", overwrite=True)
        sl.export(study, "scores", project / "groups.csv", overwrite=True)
        study = reopen_in_new_process(study.path)
    assert_is_protected(study, first_export[0])


def test_unread_outputs_in_input_directory_are_replaceable(tmp_path):
    directory = write_outlines(tmp_path, samples.hands(4))
    for _ in range(2):
        study = sl.build(directory, directory / "study", overwrite=True, **OPTIONS)
        np.load(sl.export(study, "npz", directory / "model.npz", overwrite=True)[0]).close()


def test_rebuilt_study_protects_inputs_of_replaced_study(project):
    reopen_in_new_process(project / "study")
    sl.build(project / "hands", project / "study", overwrite=True, **OPTIONS)
    assert_is_protected(reopen_in_new_process(project / "study"), project / "groups.csv")


def test_inputs_of_another_study_are_protected(project):
    (project / "study").rename(project / "first.shapelearn")
    sl.build(sl.Cohort.of(samples.hands(3)), project / "second.shapelearn", **OPTIONS)
    study, expected = reopen_in_new_process(project / "second.shapelearn"), (project / "groups.csv").read_bytes()
    with pytest.raises(ShapelearnError, match="one of the input files"):
        sl.export(study, "scores", project / "groups.csv", overwrite=True)
    with pytest.raises(ShapelearnError, match="is not a study"):
        sl.build(sl.Cohort.of(samples.hands(3)), project / "groups.csv", overwrite=True, **OPTIONS)
    assert (project / "groups.csv").read_bytes() == expected


def test_study_file_contains_no_readable_input_paths(project):
    contents = (project / "study").read_bytes()
    assert [fragment for fragment in (b"project", b"groups.csv", b"scales.csv") if fragment in contents] == []
