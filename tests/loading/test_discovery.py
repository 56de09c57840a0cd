from pathlib import Path

import pytest

from shapelearn.errors import ShapelearnError
from shapelearn.loading.discovery import find_files
from shapelearn.loading.names import build_shape_names


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["a/one.NII.GZ", "a/1.5 é.csv"], ["one", "1.5 é"]),
        (["d/s1/mri/aseg.nii", "d/s2/mri/aseg.nii"], ["s1", "s2"]),
        (["ill/1.csv", "ill/2.csv", "well/1.csv"], ["ill_1", "2", "well_1"]),
        (["a/x.ply", "a/x.stl"], ["x_ply", "x_stl"]),
        (["a/Hand.csv", "a/hand.csv"], ["Hand_csv", "hand_csv_2"]),
        (["a/con.csv", "a/b:c.csv", "a/b_c.ply"], ["con_", "b_c_csv", "b_c_ply"]),
    ],
)
def test_shape_names_are_unique_and_independent_of_order(paths, names):
    assert build_shape_names([Path(path) for path in paths]) == names
    assert build_shape_names([Path(path) for path in reversed(paths)]) == names[::-1]


@pytest.fixture
def directory(tmp_path):
    for name in ["a.csv", "._a.csv", ".DS_Store", "a.regions", "README.txt", "s/b.ply", ".git/c.ply"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_auxiliary_files_are_ignored_and_duplicates_removed(directory):
    files, ignored_paths = find_files([directory, directory / "s" / ".." / "a.csv"], None)
    assert [file.path for file in files] == [directory / "a.csv"]
    assert {path.name for path in ignored_paths} == {
        "._a.csv",
        ".DS_Store",
        "a.regions",
        "README.txt",
        "s",
        ".git",
    }


@pytest.mark.parametrize("pattern", ["*.ply", "*/b.ply", "s/*"])
def test_pattern_matches_files_in_subdirectories(directory, pattern):
    assert [file.path for file in find_files([directory], pattern)[0]] == [directory / "s" / "b.ply"]


def test_missing_input_error_names_the_path(directory):
    with pytest.raises(ShapelearnError, match=r"no file or directory .*absent"):
        find_files([directory / "absent"], None)
