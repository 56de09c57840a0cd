"""Triangulation of the polygons of a mesh file."""

from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.validation import NoFacesError, make_corrupt_file_error
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import MeshWithMetadata


def make_no_faces_error(vertices: Array) -> InvalidShapeError:
    cause = "the file holds no faces: it is truncated, damaged, or only points or lines"
    return NoFacesError(cause, vertices) if len(vertices) else InvalidShapeError(cause)


def build_mesh(vertices: Array, connectivity: Array, vertex_counts: Array) -> MeshWithMetadata:
    """Triangulate polygons, given their concatenated vertex indices `connectivity` and their `vertex_counts`."""
    if not (vertex_counts > 2).any():
        raise make_no_faces_error(vertices)
    is_fractional = connectivity.dtype.kind == "f" and (connectivity != np.rint(connectivity)).any()
    if is_fractional or connectivity.min() < 0 or connectivity.max() >= len(vertices):
        raise make_corrupt_file_error("some faces name vertices that do not exist")
    connectivity = connectivity.astype(np.int32)
    if (vertex_counts == 3).all():
        return MeshWithMetadata(vertices, connectivity.reshape(-1, 3))
    offsets = np.r_[0, np.cumsum(vertex_counts, dtype=np.int64)]
    faces = _clip_ears(vertices, connectivity, offsets)
    return MeshWithMetadata(vertices, faces, index_faces=_compute_fans(connectivity, offsets))


def _compute_fans(connectivity: Array, offsets: Array) -> Array:
    starts, ends = (np.repeat(bounds, np.diff(offsets)) for bounds in (offsets[:-1], offsets[1:] - 1))
    indices = np.arange(len(connectivity))
    middle = indices[(indices > starts) & (indices < ends)]
    return connectivity[np.column_stack([starts[middle], middle, middle + 1])]


def _clip_ears(vertices: Array, connectivity: Array, offsets: Array) -> Array:
    """Triangulate by geometry, since a fan overlaps itself on a concave polygon."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
    from vtkmodules.vtkFiltersCore import vtkTriangleFilter

    points, cells, polygons = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(vertices, deep=True))
    cells.SetData(*(numpy_to_vtk(array.astype(np.int64), deep=True) for array in (offsets, connectivity)))
    polygons.SetPoints(points)
    polygons.SetPolys(cells)
    triangles = run_filter(vtkTriangleFilter(), polygons).GetPolys()
    return vtk_to_numpy(triangles.GetConnectivityArray()).reshape(-1, 3).astype(np.int32)


def run_filter(algorithm: Any, data: Any) -> Any:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()
