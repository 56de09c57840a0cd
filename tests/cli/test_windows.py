"""Code pages, wildcards and network paths. Elsewhere than on Windows, its conditions are simulated."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cohorts import make_study, write_outlines
from shapelearn import Study, cli, samples
from shapelearn.compute import shell_expansion
from shapelearn.study.storage.database import to_sqlite_uri


def test_redirected_output_holds_names_outside_the_code_page(tmp_path):
    (write_outlines(tmp_path / "in", samples.hands(3)) / "łąka.csv").touch()
    command = [sys.executable, "-m", "shapelearn.cli", "build", "in", "-o", "study", "--method", "equal"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert "łąka.csv" in process.stdout.decode()


@pytest.mark.parametrize(
    ("arguments", "shape_count"), [("in --pattern *.csv", 4), ("in/hand_0[123].csv", 3), ("in/*1.csv in/a[1].csv", 2)]
)
def test_wildcards_are_expanded_in_inputs_only(tmp_path, monkeypatch, arguments, shape_count):
    write_outlines(tmp_path / "in", samples.hands(3) | {"a[1]": samples.hands(1, seed=4)["hand_01"]})
    (tmp_path / "groups.csv").write_text("name,group\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shell_expansion, "_SHELL_EXPANDS", False)
    monkeypatch.setattr(sys, "argv", ["shapelearn", "build", *arguments.split(), "-o", "study", "--method", "equal"])
    with pytest.raises(SystemExit) as exit_info:
        cli.main()
    assert exit_info.value.code == 0
    assert len(Study.open("study").names) == shape_count


@pytest.mark.parametrize(
    ("file_uri", "expected"),
    [("file://server/share/a%20b", "file:////server/share/a%20b"), ("file:///C:/a", "file:///C:/a")],
)
def test_a_network_path_has_no_uri_authority(file_uri, expected):
    assert to_sqlite_uri(file_uri) == expected


@pytest.mark.skipif(os.name != "posix", reason="It relies on //tmp being the same directory as /tmp.")
def test_sqlite_opens_the_uri_of_a_network_path(tmp_path):
    path = make_study("open", 3, tmp_path / "a #1%.shapelearn").path
    with closing(sqlite3.connect(to_sqlite_uri(path.as_uri().replace("///", "//")), uri=True)) as connection:
        assert connection.execute("SELECT count(*) FROM subjects").fetchone() == (3,)
