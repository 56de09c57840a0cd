import struct

import numpy as np
import pytest

from shapelearn import InputOptions, load_cohort
from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats.meshes import MESH_SUFFIXES, write_mesh
from shapelearn.formats.registry import read_file
from shapelearn.preparation.meshes import build_surface_from_mesh
from synthetic_shapes import make_sphere_mesh

# A pyramid of volume 4 on a square base.
CORNERS = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0), (1, 1, 3)]
POLYGONS = [(0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4), (3, 2, 1, 0)]
POINT_LINES = "".join(f"{x} {y} {z}\n" for x, y, z in CORNERS)
POLYGON_LINES = "".join(f"{len(polygon)} {' '.join(map(str, polygon))}\n" for polygon in POLYGONS)
PLY_HEADER = (
    "ply\nformat {} 1.0\nelement vertex 5\nproperty float x\nproperty float y\nproperty float z\n"
    "element face 5\nproperty list uchar int vertex_indices\nend_header\n"
)
PYRAMIDS = {
    "text.ply": (PLY_HEADER.format("ascii") + POINT_LINES + POLYGON_LINES).encode(),
    "binary.ply": PLY_HEADER.format("binary_big_endian").encode()
    + np.array(CORNERS, ">f4").tobytes()
    + b"".join(struct.pack(f">B{len(polygon)}i", len(polygon), *polygon) for polygon in POLYGONS),
    "a.off": f"OFF\n5 5 0\n{POINT_LINES}{POLYGON_LINES}".encode(),
    "a.byu": f"1 5 5 16 0\n1 5\n{POINT_LINES}1 2 -5 2 3 -5 3 4 -5 4 1 -5 4 3 2 -1\n".encode(),
    "normals.obj": "".join(
        [f"v {x} {y} {z}\nvn 0 0 1\n" for x, y, z in CORNERS]
        + [f"f {' '.join(f'{v + 1}//{n + 1}' for v in polygon)}\n" for n, polygon in enumerate(POLYGONS)]
    ).encode(),
    "solid.vtk": (
        f"# vtk DataFile Version 3.0\n\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 5 float\n{POINT_LINES}"
        "CELLS 1 6\n5 0 1 2 3 4\nCELL_TYPES 1\n14\n"
    ).encode(),
}


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
def test_written_meshes_round_trip(tmp_path, suffix):
    mesh, path = make_sphere_mesh(), tmp_path / f"é b{suffix.upper()}"
    write_mesh(path, mesh.vertices, mesh.faces)
    loaded = read_file(path)
    assert len(loaded.vertices) == len(mesh.vertices)
    tolerance = 1e-7 if suffix in (".ply", ".stl") else 0
    np.testing.assert_allclose(loaded.vertices[loaded.faces], mesh.vertices[mesh.faces], 0, tolerance)


@pytest.mark.parametrize("name", PYRAMIDS)
def test_polygons_and_solid_cells_become_triangles(tmp_path, name):
    (tmp_path / name).write_bytes(PYRAMIDS[name])
    surface = build_surface_from_mesh(read_file(tmp_path / name)).shape
    assert (len(surface.vertices), surface.volume) == (5, pytest.approx(4))


@pytest.mark.parametrize("name", [*PYRAMIDS, *(f"ball{suffix}" for suffix in MESH_SUFFIXES)])
def test_truncated_files_are_rejected_without_stderr_output(tmp_path, capfd, name):
    path = tmp_path / name
    if name not in PYRAMIDS:
        write_mesh(path, **vars(make_sphere_mesh()))
    contents = PYRAMIDS.get(name) or path.read_bytes()
    for fraction in np.linspace(0, 0.97, 20):
        path.write_bytes(contents[: int(fraction * len(contents))])
        # A truncated file can still contain a valid open mesh, which must not be accepted as the closed shape.
        with pytest.raises(ShapelearnError, match="None of the shapes can be used"):
            load_cohort([path], InputOptions(domain="sphere").apply_batch_defaults())
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", [name for name in PYRAMIDS if name != "binary.ply"])
def test_non_numeric_coordinate_is_rejected(tmp_path, name):
    (tmp_path / name).write_bytes(PYRAMIDS[name].replace(b"2 2 0", b"2 two 0"))
    with pytest.raises(InvalidShapeError, match="damaged"):
        read_file(tmp_path / name)


def test_ply_face_that_overruns_the_file_is_rejected(tmp_path):
    contents = bytearray(PYRAMIDS["binary.ply"])
    contents[-17] = 200
    (tmp_path / "a.ply").write_bytes(contents)
    with pytest.raises(InvalidShapeError, match="shorter than its header says"):
        read_file(tmp_path / "a.ply")


@pytest.mark.parametrize("name", ["absent/a.ply", "a.step", "a.off"])
def test_failed_write_names_the_file(tmp_path, name):
    with pytest.raises(ShapelearnError, match=r"Cannot write .*a\."):
        write_mesh(tmp_path / name, **vars(make_sphere_mesh()))
