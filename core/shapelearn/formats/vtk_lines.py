"""VTK files with lines and no faces. Their points can be in any order, so the polylines are traced."""

import mmap
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.mesh_headers import find_stated_space, find_stated_unit
from shapelearn.formats.validation import make_corrupt_file_error
from shapelearn.formats.vtk_bridge import (
    check_header,
    collect_comments,
    get_points,
    get_validated_connectivity,
    read_dataset,
)
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Record, Records, Trace

_LEGACY_CELLS = (b"POLYGONS ", b"TRIANGLE_STRIPS ", b"UNSTRUCTURED_GRID")


def matches_file(path: Path) -> bool:
    check_header(path)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        if path.suffix.lower() == ".vtk":
            return all(text.find(keyword) < 0 for keyword in _LEGACY_CELLS) and text.find(b"LINES ") >= 0
        cell_types = set(re.findall(rb'NumberOf(Lines|Polys|Strips)="\s*[1-9]', text[:8192]))
        return cell_types == {b"Lines"}


def read_records(path: Path) -> Records:
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOLegacy import vtkPolyDataReader
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    data = read_dataset(vtkPolyDataReader() if path.suffix.lower() == ".vtk" else vtkXMLPolyDataReader(), path)
    if not data.GetNumberOfLines():
        raise make_corrupt_file_error("it has no lines")
    connectivity = get_validated_connectivity(data.GetLines(), data)
    points, unique_indices = np.unique(get_points(data), axis=0, return_inverse=True)
    starts_line = np.isin(np.arange(1, len(connectivity)), vtk_to_numpy(data.GetLines().GetOffsetsArray()))
    segments = unique_indices[np.column_stack([connectivity[:-1], connectivity[1:]])[~starts_line]]
    polylines, warnings = _trace_valid_polylines(segments)
    comments = collect_comments(data, path)
    unit = find_stated_unit(comments)
    parts = {
        str(number): Trace((unit or 1) * points[indices], is_closed)
        for number, (indices, is_closed) in enumerate(polylines, 1)
    }
    return Records(
        [Record(parts=parts, space=find_stated_space(comments), units="mm" if unit else "", warnings=warnings)]
    )


def _trace_valid_polylines(segments: Array) -> tuple[list[tuple[list[int], bool | None]], tuple[str, ...]]:
    """Return the polylines and warnings. Branching lines and single segments are omitted if they are the minority."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = np.unique(np.sort(segments[segments[:, 0] != segments[:, 1]]), axis=0)
    if not len(edges):
        raise InvalidShapeError("its lines have no length")
    degrees = np.bincount(edges.ravel(), minlength=segments.max() + 1)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(degrees), len(degrees)))
    components = connected_components(graph, directed=False)[1]
    is_defective = (np.bincount(components, degrees > 2) > 0) | (np.bincount(components) == 2)
    keep_mask = ~is_defective[components[segments[:, 0]]]
    if keep_mask.all() or keep_mask.mean() <= 0.5:
        return trace_polylines(segments), ()
    warning = f"{is_defective.sum()} of its lines branch or have only 2 points, and were left out"
    return trace_polylines(segments[keep_mask]), (warning,)


def trace_polylines(segments: Array) -> list[tuple[list[int], bool | None]]:
    """Return the point indices of each polyline in `segments` (count, 2), with True if it is closed, else None."""
    neighbours: dict[int, list[int]] = defaultdict(list)
    for tail, head in segments.tolist():
        if tail != head and head not in neighbours[tail]:
            neighbours[tail].append(head)
            neighbours[head].append(tail)
    if any(len(adjacent) > 2 for adjacent in neighbours.values()):
        raise InvalidShapeError("its lines branch, so they are no outline")
    polylines: list[tuple[list[int], bool | None]] = []
    visited = set()
    for start in sorted(neighbours, key=lambda point: len(neighbours[point])):
        polyline, next_points = [], [start]
        while next_points := [point for point in next_points if point not in visited]:
            polyline.append(next_points[0])
            visited.add(next_points[0])
            next_points = neighbours[next_points[0]]
        if polyline:
            polylines.append((polyline, True if len(neighbours[start]) == 2 else None))
    return polylines
