import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from cohorts import write_outlines
from shapelearn import Study, cli, samples

# A background job inherits an ignored Ctrl-C. `preexec_fn` would undo that, but forks, and BLAS can hang after a fork.
INTERRUPTIBLE = """
import signal, shapelearn.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
shapelearn.cli.main()
"""


@pytest.fixture
def run_command(monkeypatch, capsys, tmp_path):
    """Return a function that runs a command in this process, and returns its exit code or error, and its output."""
    monkeypatch.chdir(tmp_path)
    write_outlines(tmp_path / "hands", samples.hands(5))

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["shapelearn", *line.split()])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code, capsys.readouterr().out

    return run_command


def test_an_option_of_the_optimiser_is_refused_with_a_baseline(run_command):
    assert "--stiffness has no effect" in run_command("build hands -o study --method equal --stiffness 2")[0]


def test_columns_are_named_selected_and_deleted(run_command, tmp_path):
    (tmp_path / "groups.csv").write_text("name,group,patient\nhand_01,a,SECRET\nhand_02,b,SECRET\n")
    (tmp_path / "hands" / "consent.pdf").write_text("x")
    assert "consent.pdf" in run_command("build hands -o study --method equal --groups groups.csv")[1]
    for flags, expected in (("", "group,patient,"), ("--column group", "group,"), ("--no-columns", "")):
        output = run_command(f"export study --format scores -o scores.csv --force {flags}")[1]
        assert (tmp_path / "scores.csv").read_text("utf-8-sig").startswith(f"name,{expected}mode_1")
        assert ("patient" in output) == ("patient" in expected)
    assert run_command("edit study --delete-column patient --delete hand_03")[0] == 0
    assert [word for word in (b"SECRET", b"hand_03", b"consent") if word in (tmp_path / "study").read_bytes()] == []


def test_build_info_export(run_command, tmp_path):
    exit_code, output = run_command("build hands -o study --points 100 --no-scale --seed 3 --threads 1")
    assert exit_code == 0
    assert "5 open outlines" in output
    summary = json.loads(run_command("info study --json")[1])
    assert [summary[key] for key in ("shapes", "points", "skipped", "size")] == [5, 100, [], "kept"]
    assert summary["variances"] == sorted(summary["variances"], reverse=True) != []
    assert run_command("export study --format particles -o out")[0] == 0
    assert np.loadtxt(tmp_path / "out" / "hand_03.particles").shape == (100, 2)


@pytest.mark.parametrize(
    ("text", "cause"), [("", "empty"), ("x,y\n1,2\n3,4\n5,6\n7", "line 5"), ("x,y\n1,2\n3,abc\n5,6\n7,9", "abc")]
)
def test_invalid_file_is_skipped_with_its_cause(run_command, tmp_path, text, cause):
    (tmp_path / "hands" / "bad.csv").write_text(text)
    exit_code, output = run_command("build hands -o study")
    (skipped,) = json.loads(run_command("info study --json")[1])["skipped"]
    assert (exit_code, skipped["source"]) == (0, "bad.csv")
    assert cause in skipped["reason"]
    assert f"bad.csv: {skipped['reason']}" in output
    assert f"bad.csv: {skipped['reason']}" in run_command("build hands/bad.csv -o other")[0]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("build nowhere -o new", "no file or directory nowhere"),
        ("build hands -o study", "already exists"),
        ("build hands -o hands", "is a directory"),
        ("build hands -o new --label one", "--label takes"),
        ("build hands -o new --points 3", "--points must be"),
        ("build hands -o new --method manual", "needs landmarks"),
        ("build hands -o study/inside", "Cannot write"),
        ("info hands/hand_01.csv", "not a shapelearn study"),
        ("export study --format pdf -o out", "--format must be"),
        ("export study --format particles -o study", "Cannot write"),
        ("edit study --exclude hand_01 --reference nobody", "no shape called 'nobody'"),
    ],
)
def test_invalid_arguments_give_an_error_and_leave_the_study_unchanged(run_command, line, expected):
    run_command("build hands -o study --method equal")
    before = run_command("info study --json")
    assert expected in run_command(line)[0]
    assert run_command("info study --json") == before


def test_an_edit_needs_a_rebuild_before_export(run_command):
    run_command("build hands -o study")
    run_command("edit study --exclude hand_02 --reference hand_04")
    assert "out of date" in run_command("export study --format scores -o scores.csv")[0]
    assert "Reference hand_04" in run_command("resume study")[1]
    assert run_command("export study --format scores -o scores.csv")[0] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_keeps_the_partial_result(run_command, tmp_path):
    write_outlines(tmp_path / "many", samples.hands(150))
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTIBLE, "build", "many", "-o", "study", "--points", "2048"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert "Optimising...\n" in process.stderr
        process.send_signal(signal.SIGINT)
        output, error_output = process.communicate()
    assert (process.returncode, "unfinished" in output, "Traceback" in error_output) == (130, True, False)
    assert Study.open(tmp_path / "study").result().points.shape == (150, 2048, 2)


def test_help_and_import_load_no_numerical_library():
    program = "import sys, shapelearn.cli; print({'numpy', 'numba', 'vtkmodules', 'PySide6'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.parametrize("invalid_option", ["--groups typo.csv", "--sides atuo", "--landmarks nowhere"])
def test_invalid_option_does_not_replace_the_study(run_command, tmp_path, invalid_option):
    run_command("build hands -o study --method equal")
    before = (tmp_path / "study").read_bytes()
    assert invalid_option.split()[1] in run_command(f"build hands -o study --force {invalid_option}")[0]
    assert (tmp_path / "study").read_bytes() == before


@pytest.mark.parametrize(
    "line",
    [
        "build hands -o hands/hand_01.csv",
        "export study --format outlines -o hands",
        "transfer study hands/hand_01.csv --from hand_01 -o hands",
    ],
)
def test_force_does_not_replace_an_input(run_command, tmp_path, line):
    run_command("build hands -o study --method equal")
    before = {path: path.read_bytes() for path in (tmp_path / "hands").iterdir()}
    assert "one of the input files" in run_command(f"{line} --force")[0]
    assert {path: path.read_bytes() for path in (tmp_path / "hands").iterdir()} == before


def test_replacing_an_export_leaves_no_file_of_an_excluded_shape(run_command, tmp_path):
    for line in ("build hands -o study", "export study --format particles -o out", "edit study --exclude hand_03"):
        run_command(line)
    run_command("resume study")
    (tmp_path / "out" / "hand_03.txt").write_text("mine")
    run_command("export study --format particles -o out --force")
    assert [path.name for path in (tmp_path / "out").glob("hand_03*")] == ["hand_03.txt"]


def test_landmarks_of_a_scaled_study_survive_a_round_trip(run_command, tmp_path):
    (tmp_path / "marks").mkdir()
    for name, hand in samples.hands(5).items():
        np.savetxt(tmp_path / "marks" / f"{name}.csv", hand.points[[50, 140, 230]], delimiter=",")
    run_command("build hands -o first --pixel-size 1.03 --landmarks marks --method equal")
    run_command("export first --format landmarks -o marks.csv")
    run_command("build hands -o second --pixel-size 1.03 --landmarks marks.csv --method equal")
    expected = samples.hands(5)["hand_02"].points[[50, 140, 230]] * 1.03
    for name in ("first", "second"):
        np.testing.assert_allclose(
            [landmark_points["hand_02"].point for landmark_points in Study.open(name).landmarks.all.values()], expected
        )
    assert run_command("transfer second marks/hand_02.csv --from hand_02 -o carried")[0] == 0
