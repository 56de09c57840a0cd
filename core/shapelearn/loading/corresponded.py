"""Connect points that already correspond with shared cells. Such shapes are never repaired."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapelearn.alignment.chirality import compute_mean_with_reflection
from shapelearn.compute.progress import iterate_with_progress
from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError, Remedy, ShapelearnError, format_truncated_list
from shapelearn.formats.registry import detect_format, read_file
from shapelearn.formats.vtk_lines import trace_polylines
from shapelearn.loading.mesh_matching import get_index_faces, match_meshes
from shapelearn.loading.options import InputOptions
from shapelearn.loading.sources import SubjectSource, catch_invalid_shape
from shapelearn.loading.triangulation import order_outline_points, triangulate_points
from shapelearn.preparation.outlines import infer_closed, validate_trace
from shapelearn.preparation.result import PreparedShape
from shapelearn.shapes import Curve, Shape, Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import has_same_cells
from shapelearn.shapes.file_contents import DeferredShape, Mesh, MeshWithMetadata, Particles

SHARED_TRIANGLES_NOTE = (
    "The meshes have the same triangles. If their vertices already correspond, load them as corresponded to keep those."
)
_MAX_EDGE_STRETCH = 1.5
_FIND_CORRESPONDENCE = Remedy("find a new correspondence", "corresponded", False)


@dataclass(frozen=True, eq=False)
class SharedConnectivity:
    """The connectivity of a study's corresponded points: one of its shapes, and `Cohort.point_order`."""

    shape: Shape
    order: tuple[int, ...]

    def find_point_order(self, mean: Array) -> Array | None:
        """Return the indices that put `mean` (n_points, dim) in the study's order, or None if its cells do not fit."""
        point_count, dim = self.shape.points.shape
        if mean.shape[1] != dim or point_count not in (len(mean), _count_distinct_points(mean)):
            return None
        indices = np.array(self.order or range(point_count))
        max_edge_length = _MAX_EDGE_STRETCH * self._compute_relative_edge_length(self.shape.points)
        return indices if self._compute_relative_edge_length(mean[indices]) < max_edge_length else None

    def _compute_relative_edge_length(self, points: Array) -> float:
        edges = points[self.shape.cells[:, 1]] - points[self.shape.cells[:, 0]]
        return float(np.linalg.norm(edges, axis=1).sum() / np.linalg.norm(points - points.mean(axis=0)))


def have_same_triangles(sources: Sequence[SubjectSource]) -> bool:
    """Return whether the valid `sources` are several meshes with equal triangles. Reading stops at a mismatch."""
    valid_sources = [source for source in sources if not isinstance(source.contents, InvalidShapeError)]
    first_faces = None
    for source in iterate_with_progress("Comparing meshes", valid_sources):
        mesh = catch_invalid_shape(partial(_read_mesh, source))
        if not isinstance(mesh, Mesh):
            return False
        if first_faces is None:
            first_faces = get_index_faces(mesh)
        if not has_same_cells(first_faces, get_index_faces(mesh)):
            return False
    return len(valid_sources) > 1


def make_correspondence_question() -> ChoiceNeeded:
    return ChoiceNeeded(
        "The meshes all have the same triangles. Do their vertices already correspond?",
        "corresponded",
        (
            Choice("yes: model them as they are", True),
            Choice("no: find the correspondence", False),
        ),
    )


def connect_corresponded_points(
    sources: Sequence[SubjectSource], options: InputOptions, connectivity: SharedConnectivity | None
) -> tuple[list[SubjectSource], list[str], tuple[int, ...]]:
    """Return `sources` with a finished shape or an error as contents, notes, and the order of an outline's points.

    The cells of `connectivity` are reused if they fit the points.
    """
    sources = [_require_finite(source) for source in _read_meshes(sources, connectivity)]
    particle_sets = [source.contents for source in sources if isinstance(source.contents, Particles)]
    if not particle_sets:
        return sources, [], ()
    array_shape, frequency = Counter(particles.points.shape for particles in particle_sets).most_common(1)[0]
    if frequency == 1 and len(particle_sets) > 1 and not connectivity:
        counts = [
            f"{source.location} has {len(source.contents.points)}"
            for source in sources
            if isinstance(source.contents, Particles)
        ]
        raise ShapelearnError(
            f"Corresponded shapes need equal point counts, but {format_truncated_list(counts)}.", _FIND_CORRESPONDENCE
        )
    particle_sets = [particles for particles in particle_sets if particles.points.shape == array_shape]
    points, cells = np.array([particles.points for particles in particle_sets]), particle_sets[0].cells
    notes: list[str] = []
    # ShapeWorks gives outlines a z of zero.
    dim = 2 if array_shape[1] == 2 or not np.ptp(points[..., 2], axis=1).any() else 3
    try:
        mean = compute_mean_with_reflection(points[..., :dim])
        if connectivity and cells is None and (study_order := connectivity.find_point_order(mean)) is not None:
            order, cells = study_order, connectivity.shape.cells
            closed = isinstance(connectivity.shape, Curve) and connectivity.shape.closed
        elif dim == 2:
            order, closed = _find_outline_order(mean, cells, particle_sets[0].is_ordered, options.closed, notes)
        elif cells is None:
            cells = triangulate_points(mean)
            notes.append("The points have no triangles, so their mean was triangulated as a closed surface.")
    except (InvalidShapeError, np.linalg.LinAlgError) as error:
        cause = error.message if isinstance(error, InvalidShapeError) else error
        raise ShapelearnError(f"The corresponded points of {sources[0].location} cannot be used: {cause}.") from error

    def build_shape(particles: Particles) -> PreparedShape[Shape]:
        if particles.points.shape != array_shape:
            raise InvalidShapeError(f"it has {len(particles.points)} points, and the others have {array_shape[0]}")
        if particles.cells is not None and cells is not None and not has_same_cells(particles.cells, cells):
            raise InvalidShapeError("its triangles differ from the others'")
        if dim == 3:
            assert cells is not None
            if cells.shape[1] != 3:
                raise InvalidShapeError("it is a curve in 3D, and only planar curves can be modelled")
            return PreparedShape(Surface(particles.points, cells))
        curve = Curve(particles.points[order, :2], closed)
        if len(curve.points) < len(order):
            raise InvalidShapeError("two of its neighbouring points coincide")
        return PreparedShape(curve)

    connected_sources = [
        replace(source, contents=catch_invalid_shape(partial(build_shape, source.contents)))
        if isinstance(source.contents, Particles)
        else source
        for source in sources
    ]
    return connected_sources, notes, tuple(order.tolist()) if dim == 2 else ()


def _read_mesh(source: SubjectSource) -> Mesh:
    if (
        isinstance(source.contents, DeferredShape)
        and (file_format := detect_format(source.contents.path))
        and file_format.content_type is Mesh
    ):
        mesh = read_file(source.contents.path)
        assert isinstance(mesh, Mesh)
        return mesh
    raise InvalidShapeError("only meshes, outlines, landmarks and particles can be taken as corresponded")


def _read_meshes(sources: Sequence[SubjectSource], connectivity: SharedConnectivity | None) -> list[SubjectSource]:
    """Return `sources` with each mesh as particles in one vertex order, and with its file's axes and unit."""
    results, meshes = list(sources), {}
    for index, source in enumerate(iterate_with_progress("Reading shapes", sources)):
        if not isinstance(source.contents, Particles | InvalidShapeError):
            mesh = catch_invalid_shape(partial(_read_mesh, source))
            if isinstance(mesh, Mesh):
                meshes[index] = mesh
            else:
                results[index] = replace(source, contents=mesh)
    if not meshes:
        return results
    study_mesh = (
        Mesh(connectivity.shape.points, connectivity.shape.cells)
        if connectivity and isinstance(connectivity.shape, Surface)
        else None
    )
    for (index, mesh), contents in zip(meshes.items(), match_meshes(list(meshes.values()), study_mesh), strict=True):
        source = replace(sources[index], contents=contents)
        if isinstance(mesh, MeshWithMetadata):
            source = replace(source, space=mesh.space, warnings=source.warnings + mesh.warnings)
            if (factor := mesh.millimetres_per_unit) and not source.scale:
                source = replace(source, units="mm", scale=None if factor == 1 else factor)
        results[index] = source
    mismatched = [results[index] for index in meshes if isinstance(results[index].contents, InvalidShapeError)]
    if 2 * len(mismatched) >= len(meshes) and not connectivity:
        causes = format_truncated_list([f"{source.location}: {source.contents}" for source in mismatched], "\n  ")
        raise ShapelearnError(
            f"{len(mismatched)} of {len(meshes)} meshes do not share their triangles with the others, so their "
            f"vertices cannot be matched.\n  {causes}\nSTL stores no vertex order, so STL files must list their "
            f"triangles in the same order; PLY, OBJ and VTK keep the vertex order.",
            _FIND_CORRESPONDENCE,
        )
    return results


def _require_finite(source: SubjectSource) -> SubjectSource:
    if isinstance(source.contents, Particles) and not np.isfinite(source.contents.points).all():
        return replace(source, contents=InvalidShapeError("some of its points are missing, or are not finite numbers"))
    return source


def _count_distinct_points(points: Array) -> int:
    """Return the count of `points`, without the last if it repeats the first."""
    has_closing_point = np.allclose(points[0], points[-1], rtol=0, atol=1e-9 * np.ptp(points))
    return len(points) - 1 if has_closing_point else len(points)


def _find_outline_order(
    mean: Array, cells: Array | None, is_ordered: bool, closed: bool | None, notes: list[str]
) -> tuple[Array, bool]:
    """Return the order of `mean` (n_points, 2) along the outline, and whether it is closed. Append to `notes`."""
    if cells is not None:
        chains = trace_polylines(cells) if cells.shape[1] == 2 else []
        if len(chains) != 1 or len(chains[0][0]) != len(mean):
            raise InvalidShapeError("their cells are not one outline")
        return np.array(chains[0][0]), bool(chains[0][1])
    order = np.arange(_count_distinct_points(mean))
    if not is_ordered or isinstance(catch_invalid_shape(partial(validate_trace, mean)), InvalidShapeError):
        order = order_outline_points(mean)
        notes.append("The points were not in order along the outline, so every shape was reordered in the same way.")
    if closed is None:
        closed = len(order) < len(mean) or infer_closed([Curve(mean[order], closed=False)])[0]
        notes.append(f"Outlines taken as {'closed' if closed else 'open'}.")
    return order, closed
