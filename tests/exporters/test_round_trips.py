"""Models and landmarks for other programs, from a study in RAS with one subject mirrored."""

import csv
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import pyvista
import typer.main
from openpyxl import load_workbook
from scipy.io import loadmat
from typer.testing import CliRunner

from cohorts import SHAPE_FACTORIES, make_perturbed_ellipsoids, write_outlines
from shapelearn import Cohort, export, prepare
from shapelearn.cli import app
from shapelearn.exporters.catalog import EXPORTS
from shapelearn.exporters.registry import get_available_exports
from shapelearn.formats.registry import read_file
from shapelearn.shapes.triangles import compute_signed_volume
from shared_data import get_shared_path

LANDMARK_VERTICES = [3, 200, 411]


def make_study_without_landmarks(space="RAS"):
    shapes = {
        name: shape.replace_points(shape.points + np.array([90, 40, 5]))
        for name, shape in make_perturbed_ellipsoids(4).items()
    }
    shapes["potato_1"] = shapes["potato_1"].replace_points(shapes["potato_1"].points * [-1, 1, 1])
    subjects = tuple(replace(subject, space=space, units="mm") for subject in Cohort.of(shapes).subjects)
    study = prepare(Cohort(subjects), points=200, method="equal", remove_size=True)
    study.sides.set_mirrored("potato_1")
    return study


@pytest.fixture(scope="module")
def study():
    study = make_study_without_landmarks()
    for name, subject in study.subjects.items():
        for vertex in LANDMARK_VERTICES:
            study.landmarks.place(f"v{vertex}", name, subject.shape.points[vertex])
    study.columns.add("group")
    study.columns.set("group", "potato_0", "=1+1")
    study.run()
    return study


def test_documented_example_reconstructs_every_subject(study, tmp_path, monkeypatch):
    export(study, "npz", tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(import numpy.*?)```", page, re.S)[1], namespace := {})
    np.testing.assert_allclose(namespace["subjects"], study.result().input_points, atol=1e-6)
    assert namespace["subjects"][1, :, 0].max() < 0 < study.result().points[1, :, 0].min()


def test_mat_equals_npz_with_one_based_cells(study, tmp_path):
    mat_arrays, npz_arrays = loadmat(export(study, "mat", tmp_path)[0]), np.load(export(study, "npz", tmp_path)[0])
    assert np.array_equal(mat_arrays["cells"] - 1, npz_arrays["cells"])
    assert np.array_equal(mat_arrays["transforms"], npz_arrays["transforms"])


def test_statismo_basis_is_orthonormal_and_reconstructs_subjects(study, tmp_path):
    with h5py.File(export(study, "statismo", tmp_path)[0]) as file:
        mean, basis, variances = (file[f"model/{name}"][()] for name in ("mean", "pcaBasis", "pcaVariance"))
        aligned = (mean + (basis * variances**0.5 @ file["modelinfo/scores"][()]).T).reshape(4, -1, 3)
        transforms = file["modelinfo/shapelearn/transforms"][()]
    np.testing.assert_allclose(basis.T @ basis, np.eye(3), atol=1e-5)
    np.testing.assert_allclose(
        aligned @ transforms[:, :3, :3].mT + transforms[:, None, :3, 3], study.result().input_points, atol=1e-3
    )


@pytest.mark.parametrize("name", ["model.h5", "femur_gp_model_50-components.h5"])
def test_statismo_layout_matches_real_models(study, tmp_path, name):
    def read_layout(path):
        items = {}
        with h5py.File(path) as file:
            file.visititems(lambda key, item: items.update({key: item}))
            arrays = items | {f"@{key}": value for key, value in file["representer"].attrs.items()}
            return {
                key: hasattr(array, "dtype") and (array.ndim, "S" if array.dtype.kind == "S" else array.dtype)
                for key, array in arrays.items()
            }

    assert (
        read_layout(get_shared_path(f"formats/statismo-h5/{name}")).items()
        <= read_layout(export(study, "statismo", tmp_path)[0]).items()
    )


@pytest.mark.parametrize("suffix", ["ply", "vtp", "vtk", "stl", "obj"])
def test_meshes_state_their_space_and_mirrored_mesh_faces_outwards(study, tmp_path, suffix):
    mesh = read_file(export(study, "meshes", tmp_path, mesh_format=suffix)[1])
    assert mesh.space == "RAS"
    assert compute_signed_volume(mesh.vertices, mesh.faces) > 0 > mesh.vertices[:, 0].max()


def test_maps_are_written_as_point_data(study, tmp_path):
    mean, *shapes = map(pyvista.read, export(study, "maps", tmp_path, maps={"p": np.arange(200.0)}))
    model = study.result().model
    np.testing.assert_allclose(mean.points + mean["mode_1"], model.along_mode(0, 1))
    assert model.weights @ mean["standard_deviation"] ** 2 == pytest.approx(model.variances.sum())
    assert model.weights @ shapes[1]["distance_from_mean"] ** 2 == pytest.approx((study.result().scores[1] ** 2).sum())
    assert mean["p"][7] == 7


def test_slicer_markups_are_in_lps(study, tmp_path):
    (markup,) = json.loads(export(study, "slicer", tmp_path)[1].read_text())["markups"]
    assert markup["coordinateSystem"] == "LPS"
    np.testing.assert_allclose(
        [control_point["position"] for control_point in markup["controlPoints"]],
        study.result().input_points[1] * [-1, -1, 1],
    )


def test_formula_is_a_text_cell_in_excel(study, tmp_path):
    sheet = load_workbook(export(study, "scores", tmp_path / "scores.xlsx")[0]).active
    assert (sheet["B2"].value, sheet["B2"].data_type) == ("=1+1", "s")
    assert sheet["C2"].value == pytest.approx(study.result().scores[0, 0], rel=1e-14)


def test_export_catalog_does_not_import_numpy():
    program = "import sys, shapelearn.exporters.catalog; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_every_export_is_in_help_and_writes_files_with_its_suffix(study, tmp_path):
    (option,) = (
        option for option in typer.main.get_command(app).commands["export"].params if "--format" in option.opts
    )
    assert set(re.findall(r"[\w-]+", option.help)) == set(EXPORTS)
    assert EXPORTS.keys() - get_available_exports(study) == {"found", "appearance"}
    for kind in get_available_exports(study):
        entry = EXPORTS[kind]
        (tmp_path / kind).mkdir()
        files = export(study, kind, tmp_path / kind)
        assert all(file.stat().st_size for file in files)
        assert files[0].name.endswith(entry.suffixes[:1]) == bool(entry.suffixes) == (len(files) == 1)


@pytest.mark.parametrize("kind", [kind for kind in EXPORTS if kind.startswith("landmarks")])
def test_landmarks_round_trip_to_same_vertices(study, tmp_path, kind):
    export(study, kind, tmp_path)
    new_study = make_study_without_landmarks()
    report = new_study.landmarks.read(tmp_path)
    assert (report.distant_landmarks, report.unused_records, report.unmatched_subjects, report.notes) == (
        (),
        (),
        (),
        (),
    )
    for name, subject in new_study.subjects.items():
        np.testing.assert_allclose(
            [points_by_subject[name].point for points_by_subject in new_study.landmarks.all.values()],
            subject.shape.points[LANDMARK_VERTICES],
        )
    new_study.editor.undo()
    assert not new_study.landmarks.all


def test_unstated_space_is_inferred_and_stated_space_is_used(study, tmp_path):
    export(study, "landmarks-slicer", tmp_path)
    report = make_study_without_landmarks(space="").landmarks.read(tmp_path)
    assert (len(report.points), report.distant_landmarks, len(report.notes)) == (3, (), 1)
    report = make_study_without_landmarks(space="LPS").landmarks.read(tmp_path)
    assert (report.points, len(report.distant_landmarks)) == ({}, 12)


def test_command_line_mirrors_by_column_and_imports_landmarks(tmp_path):
    hands = SHAPE_FACTORIES["open"](4)
    hands = {name: shape.replace_points(shape.points * [1, (-1) ** k]) for k, (name, shape) in enumerate(hands.items())}
    landmark_directory = write_outlines(
        tmp_path / "landmarks",
        {n: shape.replace_points(shape.interpolate_points(np.array([0.2, 0.5, 0.7]))) for n, shape in hands.items()},
    )
    with (tmp_path / "groups.csv").open("w") as file:
        csv.writer(file).writerows([("name", "side"), *zip(hands, "RLRL", strict=True)])
    arguments = (
        f"-o {tmp_path}/s --groups {tmp_path}/groups.csv --sides side=L "
        f"--landmarks {landmark_directory} --method manual"
    )
    result = CliRunner().invoke(app, ["build", str(write_outlines(tmp_path / "hands", hands)), *arguments.split()])
    assert "Placed 3 landmarks on 4 shapes" in result.stdout
    assert "2 mirrored" in result.stdout
