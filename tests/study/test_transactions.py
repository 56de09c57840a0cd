"""A command changes a study, or a set of files, completely or not at all."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import shapelearn as sl
from cohorts import make_study, write_outlines
from shapelearn import Cancelled, Cohort, ShapelearnError, Study, samples
from shapelearn.study.editing.mirroring import Sides

KILL_WHILE_MIRRORING_SCRIPT = """
import os, shapelearn.cli, shapelearn.study.editing.mirroring
shapelearn.study.editing.mirroring.Sides.set_mirrored = lambda *_: os._exit(9)
shapelearn.cli.main()
"""


@pytest.fixture
def study(tmp_path):
    study = make_study("open", 4, tmp_path / "old.shapelearn", points=32, method="equal")
    study.run()
    return study


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("command", ["edit {} --points 100 --exclude hand_03", "add {} new --mirror --suffix _r"])
def test_killed_command_leaves_study_unchanged(study, tmp_path, command):
    write_outlines(tmp_path / "new", samples.hands(2, seed=3))
    arguments = command.format(study.path.name).split()
    assert subprocess.run([sys.executable, "-c", KILL_WHILE_MIRRORING_SCRIPT, *arguments], cwd=tmp_path).returncode == 9
    reopened = Study.open(study.path)
    assert (reopened.names, reopened.state) == (study.names, study.state)


def test_cancelled_add_shapes_rolls_back_in_memory(study, monkeypatch):
    def raise_cancelled(*_):
        raise Cancelled

    expected, cohort = study.names, Cohort.of(samples.hands(2, seed=3))
    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(Sides, "set_mirrored", raise_cancelled)
        sl.add_shapes(study, cohort, mirror=True, suffix="_r")
    assert study.names == tuple(study.inputs) == Study.open(study.path).names == expected
    assert study.find_latest_run().finished
    sl.add_shapes(study, cohort, suffix="_r")
    assert len(Study.open(study.path).names) == 6


@pytest.mark.parametrize("error", [Cancelled(), KeyboardInterrupt(), sl.MixedChiralityError(("a",), 5, "")])
def test_interrupted_rebuild_keeps_existing_study(study, monkeypatch, error):
    def raise_error(*_):
        raise error

    expected = study.path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(type(error), match=r"old\.new\.shapelearn"):
        patch.setattr(Study, "run", raise_error)
        sl.build(Cohort.of(samples.hands(5)), study.path, overwrite=True, points=32, method="equal")
    assert study.path.read_bytes() == expected
    assert len(Study.open(study.path.with_name("old.new.shapelearn")).run().names) == 5


def test_finished_rebuild_replaces_existing_study(study, tmp_path):
    rebuilt = sl.build(Cohort.of(samples.hands(5)), study.path, overwrite=True, points=32, method="equal")
    assert list(tmp_path.iterdir()) == [study.path] == [rebuilt.path]
    assert len(Study.open(study.path).result().names) == 5


@pytest.fixture
def outdated_export(study, tmp_path):
    """The directory of an export with one stale file and one missing file."""
    sl.export(study, "particles", directory := tmp_path / "out")[1].unlink()
    study.exclude("hand_01")
    study.configure(points=40)
    study.run()
    return directory


@pytest.mark.parametrize("locked_name", ["hand_01", "hand_03", "hand_04"])
def test_export_rolls_back_if_move_fails(study, outdated_export, monkeypatch, locked_name):
    def replace_unless_locked(source, target, real_replace=Path.replace):
        if outdated_export / f"{locked_name}.particles" in (source, target):
            error = PermissionError(13, "")
            error.winerror = 32
            raise error
        return real_replace(source, target)

    expected = read_tree(outdated_export)
    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    with pytest.raises(ShapelearnError, match=rf"{locked_name}\.particles: it is open in another program"):
        sl.export(study, "particles", outdated_export, overwrite=True)
    assert read_tree(outdated_export) == expected


@pytest.mark.skipif(os.name != "nt", reason="Only Windows locks open files.")
@pytest.mark.parametrize("locked_name", ["hand_01", "hand_03", "hand_04"])
def test_export_rolls_back_if_file_is_locked(study, outdated_export, locked_name):
    expected = read_tree(outdated_export)
    with (outdated_export / f"{locked_name}.particles").open(), pytest.raises(ShapelearnError, match="is open in"):
        sl.export(study, "particles", outdated_export, overwrite=True)
    assert read_tree(outdated_export) == expected


@pytest.mark.skipif(os.name != "nt", reason="Only Windows locks open files.")
def test_draft_study_is_kept_if_existing_study_is_locked(study):
    with study.path.open(), pytest.raises(ShapelearnError, match="is open in"):
        sl.build(Cohort.of(samples.hands(5)), study.path, overwrite=True, points=32, method="equal")
    assert len(Study.open(study.path).result().names) == 4
    assert len(Study.open(study.path.with_name("old.new.shapelearn")).result().names) == 5


def test_directory_is_never_replaced_by_file(study, outdated_export):
    (outdated_export / "hand_02.particles" / "nested").mkdir(parents=True)
    expected = read_tree(outdated_export)
    with pytest.raises(ShapelearnError, match="it is a directory"):
        sl.export(study, "particles", outdated_export, overwrite=True)
    assert read_tree(outdated_export) == expected


def test_draft_directory_has_default_permissions(tmp_path):
    modes = []
    sl.write_files({"a": lambda path: (path.touch(), modes.append(path.parent.stat().st_mode))}, tmp_path / "out")
    assert modes == [(tmp_path / "out").stat().st_mode]
