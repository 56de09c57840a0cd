"""A full disk, a read-only directory, a damaged or newer file, and two programs on one study."""

import errno
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import shapelearn as sl
from cohorts import make_study
from shapelearn import ShapelearnError, Study
from shapelearn.exporters import shapes


@pytest.fixture
def path():
    """The path of a finished study, in a directory that any user can access."""
    directory = Path(tempfile.mkdtemp())
    make_study("open", 4, directory / "study").run()
    yield directory / "study"
    directory.chmod(0o755)
    shutil.rmtree(directory)


@contextmanager
def use_directory_mode(directory, mode):
    directory.chmod(mode)
    is_root = os.geteuid() == 0
    os.seteuid(65534 if is_root else os.geteuid())
    try:
        yield
    finally:
        os.seteuid(0 if is_root else os.geteuid())


def test_full_disk_keeps_earlier_runs(path, monkeypatch):
    def connect_with_page_limit(*arguments, real_connect=sqlite3.connect, **options):
        connection = real_connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    study = Study.open(path)
    first_result = study.result()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_with_page_limit)
        study.configure(points=2000)
        with pytest.raises(ShapelearnError, match="the disk is full"):
            study.run()
    reopened = Study.open(path)
    assert (reopened.result(first_result.run).points == first_result.points).all()
    assert reopened.run().points.shape[1] == 2000


def test_full_disk_keeps_earlier_export(path, tmp_path, monkeypatch):
    def write_until_disk_is_full(file, points):
        file.write_text("half")
        if file.stem == "hand_03":
            raise OSError(errno.ENOSPC, "")

    study = Study.open(path)
    expected = {file: file.read_bytes() for file in sl.export(study, "particles", tmp_path)}
    monkeypatch.setattr(shapes, "write_particles", write_until_disk_is_full)
    with pytest.raises(ShapelearnError, match=r"hand_03\.particles: No space left"):
        sl.export(study, "particles", tmp_path, overwrite=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == expected


@pytest.mark.skipif(os.name != "posix", reason="It sets POSIX permissions.")
def test_study_in_read_only_directory_is_readable_but_not_editable(path):
    expected = Study.open(path).result().points
    with use_directory_mode(path.parent, 0o555):
        study = Study.open(path)
        assert (study.result().points == expected).all()
        with pytest.raises(ShapelearnError, match="read-only"):
            study.exclude("hand_01")
        with pytest.raises(ShapelearnError, match="Permission denied"):
            study.save_as(path.with_name("copy"))
    assert not study.state.excluded


@pytest.mark.skipif(os.name != "posix", reason="It sets POSIX permissions.")
@pytest.mark.parametrize("options", [{}, {"unsegmented": False}, {"as_parts": True}, None])
def test_unreadable_input_directory_is_named_in_error(path, options):
    # The loader is imported now, since another user may not be able to read its source.
    study, load = Study.open(path), sl.load_cohort
    (directory := path.with_name("locked")).mkdir()
    path.parent.chmod(0o755)
    with (
        use_directory_mode(directory, 0),
        pytest.raises(ShapelearnError, match=r"Cannot read .*locked: Permission denied"),
    ):
        study.landmarks.read(directory) if options is None else load([directory], sl.InputOptions(**options))
    directory.chmod(0o755)


@pytest.mark.parametrize("end_offset", [80, 5000, -4096, -1])
def test_truncated_study_is_rejected_and_unchanged(path, end_offset):
    path.write_bytes(contents := path.read_bytes()[:end_offset])
    with pytest.raises(ShapelearnError, match="damaged or truncated"):
        Study.open(path)
    assert path.read_bytes() == contents


def test_newer_format_is_rejected_and_unchanged(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    contents = path.read_bytes()
    with pytest.raises(ShapelearnError, match="newer shapelearn"):
        Study.open(path)
    assert path.read_bytes() == contents


def test_conflicting_edit_from_second_instance_is_rejected(path):
    first, second = Study.open(path), Study.open(path)
    first.exclude("hand_01")
    with pytest.raises(ShapelearnError, match="Another window or program"):
        second.exclude("hand_02")
    first.exclude("hand_03")
    assert Study.open(path).state.excluded == {"hand_01", "hand_03"}


def test_run_is_not_written_into_replaced_study(path):
    stale_study = Study.open(path)
    make_study("closed", 3, path, overwrite=True)
    with pytest.raises(ShapelearnError, match="Another window or program"):
        stale_study.run("equal")
    assert not Study.open(path).runs
