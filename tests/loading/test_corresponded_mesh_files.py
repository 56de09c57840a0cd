"""Corresponded meshes keep their correspondence however they were saved."""

import numpy as np
import pytest
import pyvista

from input_files import load_inputs
from shapelearn import InputOptions, Surface, load_cohort
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.errors import ShapelearnError
from shapelearn.formats.meshes import write_mesh
from shapelearn.loading.corresponded import SharedConnectivity

SPHERE, FACES = build_icosphere(2)
POINTS = SPHERE @ (np.diag([30, 20, 15]) + np.random.default_rng(0).normal(0, 1.5, (5, 3, 3)))


def assert_corresponded(directory, expected_points=POINTS):
    cohort = load_inputs(directory, corresponded=True)
    assert not cohort.skipped
    points = np.array([subject.shape.points for subject in cohort.subjects])
    order = np.linalg.norm(points[:, :, None] - expected_points[:, None], axis=3).sum(axis=0).argmin(axis=1)
    assert sorted(order) == list(range(expected_points.shape[1]))
    np.testing.assert_allclose(points, expected_points[:, order], atol=1e-5)
    return order


def test_textured_obj_keeps_order_of_v_statements(tmp_path):
    for index, points in enumerate(POINTS):
        lines = [f"v {x} {y} {z}" for x, y, z in points] + ["vt 0 0", "vt 1 0", "vt 1 1"]
        (tmp_path / f"s{index}.obj").write_text("\n".join(lines + [f"f {a}/1 {b}/2 {c}/3" for a, b, c in FACES + 1]))
    assert np.array_equal(assert_corresponded(tmp_path), np.arange(len(SPHERE)))


@pytest.mark.parametrize("is_open", [False, True])
def test_stl_vertex_order_is_recovered_from_the_triangle_order(tmp_path, is_open):
    rng = np.random.default_rng(0)
    used_indices, faces = np.unique(
        FACES[SPHERE[FACES, 2].mean(axis=1) > (0.1 if is_open else -2)], return_inverse=True
    )
    for index, points in enumerate(POINTS[:, used_indices]):
        rotated = np.take_along_axis(faces, (np.arange(3) + rng.integers(3, size=(len(faces), 1))) % 3, axis=1)
        write_mesh(tmp_path / f"s{index}.stl", points, rotated[:, ::-1] if index % 2 else rotated)
    assert_corresponded(tmp_path, POINTS[:, used_indices])


@pytest.mark.parametrize("affected_count", [4, 5])
def test_stl_vertices_that_coincide_in_some_subjects_stay_distinct(tmp_path, affected_count):
    points = POINTS.copy()
    for index in range(affected_count):
        points[index, FACES[9 * index, 0]] = points[index, FACES[9 * index, 1]]
    for index, subject_points in enumerate(points):
        write_mesh(tmp_path / f"s{index}.stl", subject_points, FACES)
    assert_corresponded(tmp_path, points)


def test_new_stl_files_use_vertex_order_of_study(tmp_path):
    write_mesh(tmp_path / "new.stl", POINTS[1], FACES)
    cohort = load_cohort([tmp_path], InputOptions(corresponded=True), SharedConnectivity(Surface(POINTS[0], FACES), ()))
    np.testing.assert_allclose(cohort.subjects[0].shape.points, POINTS[1], atol=1e-5)


def test_shuffled_triangles_match_in_ply_and_raise_in_stl(tmp_path):
    for suffix in ("ply", "stl"):
        (tmp_path / suffix).mkdir()
        for index, points in enumerate(POINTS):
            write_mesh(
                tmp_path / suffix / f"s{index}.{suffix}", points, np.random.default_rng(index).permutation(FACES)
            )
    assert_corresponded(tmp_path / "ply")
    with pytest.raises(ShapelearnError, match=r"(?s)4 of 5 meshes.*s1\.stl.*STL stores no vertex order"):
        load_inputs(tmp_path / "stl", corresponded=True)


def test_only_mismatched_mesh_is_skipped_even_if_first(tmp_path):
    for index, points in enumerate(POINTS):
        write_mesh(tmp_path / f"s{index}.stl", points, FACES if index else np.random.default_rng(0).permutation(FACES))
    assert [entry.name for entry in load_inputs(tmp_path, corresponded=True).skipped] == ["s0"]


def test_duplicated_vertices_are_merged(tmp_path):
    for index, points in enumerate(POINTS):
        write_mesh(tmp_path / f"s{index}.ply", points[FACES.ravel()], np.arange(FACES.size).reshape(-1, 3))
    assert_corresponded(tmp_path)


def test_quadrilaterals_are_triangulated_consistently(tmp_path):
    box = pyvista.Box(level=2)
    points = box.points + np.random.default_rng(0).normal(0, 0.1, (4, *box.points.shape))
    for index, subject_points in enumerate(points):
        pyvista.PolyData(subject_points, box.faces).save(tmp_path / f"s{index}.vtp")
    assert_corresponded(tmp_path, points)


def test_cohort_without_common_point_count_raises(tmp_path):
    for index, points in enumerate(POINTS):
        np.savetxt(tmp_path / f"s{index}.particles", points[index:])
    with pytest.raises(ShapelearnError, match=r"equal point counts, but s0\.particles has 162"):
        load_inputs(tmp_path)
