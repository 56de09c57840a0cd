"""ShapeWorks projects, Scalismo models, and parts that a file numbers."""

import json

import h5py
import numpy as np
import pytest
from openpyxl import Workbook

from cohorts import make_study
from input_files import load_inputs
from shapelearn import export, prepare
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.formats import hdf5_json, shapeworks
from shapelearn.formats.registry import read_file

ANGLES = np.linspace(0, np.pi, 30)


def write_particle_rows(directory, columns):
    rows = [{"name": f"s{index}"} for index in range(4)]
    for index, row in enumerate(rows):
        for offset, column in enumerate(columns):
            row[column] = f"s{index}_{column}.particles"
            np.savetxt(directory / row[column], build_icosphere(1)[0] * [20 + index, 15, 10] + [60 * offset, 0, 0])
    return rows


def write_sheet(path, rows):
    workbook = Workbook()
    for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
        workbook.active.append(cells)
    workbook.save(path)


@pytest.mark.parametrize("column", ["local_particles_1", "local_particles", "world_particles_1"])
def test_shapeworks_workbook_falls_back_to_first_sheet(tmp_path, column):
    write_sheet(tmp_path / "project.xlsx", write_particle_rows(tmp_path, [column]))
    assert [subject.name for subject in load_inputs(tmp_path / "project.xlsx").subjects] == ["s0", "s1", "s2", "s3"]


def test_scores_table_is_not_a_shapeworks_workbook(tmp_path):
    write_sheet(tmp_path / "scores.xlsx", [{"name": "s0", "shape_score": 1.5, "mesh_quality": "good"}])
    assert not shapeworks.is_workbook(tmp_path / "scores.xlsx")


def test_unnamed_shapeworks_subjects_keep_the_dots_in_their_file_names(tmp_path):
    shapeworks.write_project(tmp_path / "a.swproj", [{"shape_1": "id.1.nii.gz"}, {"shape_1": "id.2.vtk"}])
    assert [record.name for record in read_file(tmp_path / "a.swproj").records] == ["id.1", "id.2"]


@pytest.mark.parametrize("domains", [("femur", "pelvis"), ("1", "2")])
def test_shapeworks_domains_become_parts(tmp_path, domains):
    rows = write_particle_rows(tmp_path, [f"local_particles_{domain}" for domain in domains])
    shapeworks.write_project(tmp_path / "a.swproj", rows)
    parts = load_inputs(tmp_path / "a.swproj", as_parts=True).subjects[0].shape.parts
    assert {name: round(part.points[:, 0].mean()) for name, part in parts.items()} == {domains[0]: 0, domains[1]: 60}


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"as_parts": True, "structures": ("1", "2")}, ["1", "2"]),
        ({"as_parts": True}, ["1", "2"]),
        ({"parts": ("upper=1", "lower=2")}, ["upper", "lower"]),
    ],
)
def test_numbered_tps_curves_become_parts(tmp_path, options, names):
    lines = []
    for index in range(4):
        lines += ["LM=0", "CURVES=2"]
        for height in (200 + 10 * index, -90 - 4 * index):
            lines += ["POINTS=30", *(f"{900 + 400 * np.cos(angle)} {600 + height * np.sin(angle)}" for angle in ANGLES)]
        lines.append(f"ID=s{index}")
    (tmp_path / "jaws.tps").write_text("\n".join(lines))
    parts = load_inputs(tmp_path / "jaws.tps", **options).subjects[0].shape.parts
    assert list(parts) == names
    assert [np.ptp(part.points[:, 1]) for part in parts.values()] == pytest.approx([200, 90], rel=0.01)


@pytest.fixture(scope="module", params=["open", "surface"])
def study(request):
    study = make_study(request.param, method="equal")
    study.run()
    return study


def test_shapeworks_export_has_groomed_columns_of_domain_type(study, tmp_path):
    export(study, "shapeworks", tmp_path)
    row = json.loads((tmp_path / "project.swproj").read_text())["data"][0]
    columns = ["contour_1", "groomed_contour_1"] if study.dim == 2 else ["shape_1", "groomed_1"]
    assert list(row) == ["name", *columns, "local_particles_1", "world_particles_1"]
    assert all((tmp_path / row[column]).is_file() for column in columns)


def test_scalismo_model_can_be_reloaded(study, tmp_path):
    (path,) = export(study, "scalismo", tmp_path)
    reopened = prepare(path, remove_size=study.removes_size)
    assert (path.name, reopened.names) == ("model.h5.json", study.names)
    result = study.result()
    np.testing.assert_allclose(result.model.project(reopened.result().points), result.scores, atol=1e-3)


def test_scalismo_model_matches_statismo_datasets(study, tmp_path):
    (path,) = export(study, "scalismo", tmp_path)
    datasets = hdf5_json.read_datasets(path)
    with h5py.File(export(study, "statismo", tmp_path)[0]) as file:
        for name in ("model/mean", "model/pcaBasis", "model/pcaVariance", "representer/points", "representer/cells"):
            assert np.array_equal(datasets[name], file[name])
    assert (datasets["version/majorVersion"], datasets["version/minorVersion"]) == (0, 9)
    (representer,) = (
        group for group in json.loads(path.read_text())["groups"].values() if group["alias"] == ["/representer"]
    )
    attributes = {attribute["name"]: attribute["value"] for attribute in representer["attributes"]}
    assert attributes["datasetType"] == ("LINE_MESH" if study.dim == 2 else "POLYGON_MESH")


def test_version_1_model_has_orthonormal_basis(study, tmp_path):
    (path,) = export(study, "statismo", tmp_path)
    expected = read_file(path).records[0].parts[""].points
    with h5py.File(path, "r+") as file:
        file["version/majorVersion"][()], file["version/minorVersion"][()] = 1, 0
    assert np.array_equal(read_file(path).records[0].parts[""].points, expected)
