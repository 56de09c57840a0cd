"""Mesh files as their writers save them: precision, units, vertex order and limits."""

import struct

import numpy as np
import pytest
import pyvista

from shapelearn import InputOptions, load_cohort
from shapelearn.errors import InvalidShapeError
from shapelearn.formats.mesh_headers import find_stated_unit
from shapelearn.formats.meshes import write_mesh
from shapelearn.formats.registry import read_file
from shapelearn.shapes.coincident_points import merge_coincident_points
from synthetic_shapes import make_sphere_mesh

VERTICES = np.array([(0, 0, 0), (1.1, 0, 0), (0, 1.2, 0), (0, 0, 1.3)])
FACES = np.array([(2, 1, 0), (0, 1, 3), (1, 2, 3), (2, 0, 3)])
FAR_VERTICES = VERTICES + np.array([5e5, 5.4e6, 100])


def format_rows(template, rows):
    return "".join(template.format(*row) + "\n" for row in np.asarray(rows).tolist())


def format_mesh(suffix, vertices=VERTICES, comment=""):
    points, polygons = format_rows("{} {} {}", vertices), format_rows("3 {} {} {}", FACES)
    corners = "vertex {} {} {}\n" * 3
    facets = format_rows(f"facet normal 0 0 0\nouter loop\n{corners}endloop\nendfacet", vertices[FACES].reshape(-1, 9))
    return {
        ".obj": f"# {comment}\n" + format_rows("v {} {} {}", vertices) + format_rows("f {} {} {}", FACES + 1),
        ".off": f"OFF\n# {comment}\n4 4 0\n{points}{polygons}",
        ".ply": f"ply\nformat ascii 1.0\ncomment {comment}\nelement vertex 4\nproperty float x\nproperty float y\n"
        f"property float z\nelement face 4\nproperty list uchar int vertex_indices\nend_header\n{points}{polygons}",
        ".stl": f"solid {comment}\n{facets}endsolid\n",
        ".vtk": f"# vtk DataFile Version 3.0\n{comment}\nASCII\nDATASET POLYDATA\nPOINTS 4 float\n{points}"
        f"POLYGONS 4 16\n{polygons}",
        ".vtp": f'<VTKFile type="PolyData"><!-- {comment} --><PolyData><Piece NumberOfPoints="4" NumberOfPolys="4">'
        f'<Points><DataArray type="Float32" NumberOfComponents="3" format="ascii">{points}</DataArray></Points><Polys>'
        f'<DataArray type="Int32" Name="connectivity" format="ascii">{format_rows("{} {} {}", FACES)}</DataArray>'
        '<DataArray type="Int32" Name="offsets" format="ascii">3 6 9 12</DataArray>'
        "</Polys></Piece></PolyData></VTKFile>",
    }[suffix]


TEXT_SUFFIXES = [".obj", ".off", ".ply", ".stl", ".vtk", ".vtp"]


def read_contents(path, contents):
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return read_file(path)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("suffix", TEXT_SUFFIXES)
def test_text_coordinates_keep_double_precision(tmp_path, suffix, newline):
    mesh = read_contents(tmp_path / f"a{suffix}", format_mesh(suffix, FAR_VERTICES).replace("\n", newline))
    assert np.array_equal(mesh.vertices[mesh.faces], FAR_VERTICES[FACES])
    assert (len(mesh.vertices), mesh.millimetres_per_unit) == (4, None)


def test_binary_ply_doubles_round_trip(tmp_path):
    write_mesh(tmp_path / "a.ply", FAR_VERTICES, FACES)
    assert np.array_equal(read_file(tmp_path / "a.ply").vertices, FAR_VERTICES)


def test_ply_properties_are_selected_by_name(tmp_path):
    header = (
        "ply\nformat binary_big_endian 1.0\nelement vertex 4\nproperty uchar red\nproperty double z\n"
        "property double x\nproperty double y\nelement face 4\nproperty list uchar float texcoord\n"
        "property list int ushort vertex_index\nend_header\n"
    )
    body = b"".join(struct.pack(">B3d", 9, z, x, y) for x, y, z in FAR_VERTICES)
    body += b"".join(struct.pack(f">B{k}fi3H", k, *range(k), 3, *face) for k, face in enumerate(FACES))
    mesh = read_contents(tmp_path / "a.ply", header.encode() + body)
    assert np.array_equal(mesh.vertices, FAR_VERTICES)
    assert np.array_equal(mesh.faces, FACES)


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("vertex coordinates are measured in units, where 1 unit = 1000.000000 mm", 1000),
        ("This file uses centimeters as units for non-parametric coordinates.", 10),
        ("File units = inches", 25.4),
        ("Units: µm", 0.001),
        ("COLOR=abcd UNITS=MM", 1),
        ("length_unit m", 1000),
        ("coordinates are in meters", 1000),
        ("units: in", 25.4),
        ("units in this file are arbitrary", None),
        ("velocity units: m/s", None),
        ("Units: scene units", None),
        ("community m", None),
        ("1 unit = 0 mm", None),
    ],
)
def test_unit_comments_are_parsed(comment, expected):
    assert find_stated_unit(comment.encode()) == expected


@pytest.mark.parametrize("is_corresponded", [False, True])
@pytest.mark.parametrize("suffix", TEXT_SUFFIXES)
def test_stated_unit_is_converted(tmp_path, suffix, is_corresponded):
    (tmp_path / f"a{suffix}").write_text(format_mesh(suffix, comment="units: mm"))
    (tmp_path / f"b{suffix}").write_text(format_mesh(suffix, VERTICES / 500, "units: m"))
    first, second = load_cohort([tmp_path], InputOptions(corresponded=is_corresponded)).subjects
    np.testing.assert_allclose(second.shape.points, 2 * first.shape.points)
    assert not first.warnings
    assert "1000 mm" in second.warnings[0]


def test_units_are_read_from_a_binary_stl_header_and_a_vtk_field(tmp_path):
    write_mesh(tmp_path / "a.stl", VERTICES, FACES)
    contents = b"solid UNITS=cm".ljust(80) + (tmp_path / "a.stl").read_bytes()[80:]
    assert read_contents(tmp_path / "a.stl", contents).millimetres_per_unit == 10
    mesh = pyvista.PolyData.from_regular_faces(VERTICES, FACES)
    mesh.field_data["Units"] = ["um"]
    mesh.save(tmp_path / "a.vtp")
    assert read_file(tmp_path / "a.vtp").millimetres_per_unit == 0.001


@pytest.mark.parametrize(
    ("preamble", "vertex", "face"),
    [
        (b"vt 0 0\nvt 1 0\nvt 1\n", "v {} {} {}", "f {}/1 {}/2 {}/3"),
        (b"vn 0 0 1\n", "v {} {} {} 1.0", "f {}//1 {}//1 {}//1"),
        (b"mtllib left femur.mtl\ng unit m\n# M\xfcller\n", " v\t{} {} {} 1 0 0 1 # red", "f {} {} \\\n{}"),
        (b"\xef\xbb\xbf", "v {} {} {} 1 0 0", "f {} {} {}"),
    ],
)
def test_obj_vertices_are_those_of_the_v_statements(tmp_path, preamble, vertex, face):
    mesh = read_contents(
        tmp_path / "a.obj", preamble + (format_rows(vertex, VERTICES) + format_rows(face, FACES + 1)).encode()
    )
    assert np.array_equal(mesh.vertices, VERTICES)
    assert np.array_equal(mesh.faces, FACES)
    assert mesh.millimetres_per_unit is None


@pytest.mark.parametrize("header", ["COFF\n4 4 0", "# scan\nNOFF 4 4 0", "OFF4 4 0"])
def test_off_header_variants_are_read(tmp_path, header):
    body = format_rows("{} {} {} 1 1 1", VERTICES) + format_rows("3 {} {} {}", FACES)
    assert np.array_equal(read_contents(tmp_path / "a.off", f"{header}\n{body}").vertices, VERTICES)


def test_grid_keeps_its_vertex_order(tmp_path):
    mesh = make_sphere_mesh()
    pyvista.PolyData.from_regular_faces(mesh.vertices, mesh.faces).cast_to_unstructured_grid().save(tmp_path / "a.vtu")
    assert np.array_equal(read_file(tmp_path / "a.vtu").vertices, mesh.vertices)


@pytest.mark.parametrize("suffix", [".obj", ".off", ".ply", ".stl"])
def test_utf16_is_rejected_with_the_encoding(tmp_path, suffix):
    with pytest.raises(InvalidShapeError, match="not UTF-8"):
        read_contents(tmp_path / f"a{suffix}", format_mesh(suffix).encode("utf-16"))


def test_vtk_vertex_count_after_long_field_data_is_over_the_limit(tmp_path):
    header = f"# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\nFIELD f 1\na 1 5000 int\n{'1 ' * 5000}\n"
    with pytest.raises(InvalidShapeError, match="30,000,000 vertices, over the limit"):
        read_contents(tmp_path / "a.vtk", header + "POINTS 30000000 float\n0 0 0\n")


def test_oversize_npy_is_over_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("shapelearn.formats.validation.MAX_UNPACKED_BYTES", 1000)
    np.save(tmp_path / "a.npy", np.zeros((100, 2), np.float32))
    with pytest.raises(InvalidShapeError, match="over the limit"):
        read_file(tmp_path / "a.npy")


def test_branching_line_is_omitted_and_other_contours_are_read(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    rings = [np.c_[np.cos(angles), np.sin(angles), np.full(20, z)] for z in range(4)]
    lines = [[21, *range(20 * k, 20 * k + 20), 20 * k] for k in range(4)]
    pyvista.PolyData(np.vstack(rings), lines=[*np.ravel(lines), 2, 60, 70]).save(tmp_path / "a.vtp")
    (record,) = read_file(tmp_path / "a.vtp").records
    assert [trace.points[0, 2] for trace in record.parts.values()] == [0, 1, 2]
    assert "branch" in record.warnings[0]


def test_coincident_points_are_numbered_by_first_occurrence():
    points, indices = merge_coincident_points(np.array([(2, 1, 0), (1, 2, 0), (2, 1, -0.0), (0, 0, 0), (1, 2, 0)]))
    assert points.tolist() == [[2, 1, 0], [1, 2, 0], [0, 0, 0]]
    assert indices.tolist() == [0, 1, 0, 2, 1]
