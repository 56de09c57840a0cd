"""Repair of an imperfect mesh into a valid surface."""

from dataclasses import replace
from functools import partial

import numpy as np

from shapelearn.errors import InvalidShapeError, Remedy
from shapelearn.preparation.components import (
    SIDES,
    describe_cavity_repair,
    describe_stray_repair,
    find_stray_components,
    select_component,
)
from shapelearn.preparation.handles import remove_handles
from shapelearn.preparation.piece_pairs import MAX_STRAY_FRACTION, compute_piece_centres, find_piece_pair
from shapelearn.preparation.repair_options import DEFAULT_REPAIR_OPTIONS, RepairOptions
from shapelearn.preparation.result import PreparedShape, Repair
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.triangles import compute_area_vectors

_MAX_NON_FINITE_FRACTION = 0.02


def build_surface_from_mesh(
    mesh: Mesh, options: RepairOptions = DEFAULT_REPAIR_OPTIONS, space: str = ""
) -> PreparedShape[Surface]:
    """Return `mesh` as a surface, with its local defects repaired. The vertices of a clean mesh are unchanged."""
    if closed_surface := _try_closed_surface(mesh):
        main = PreparedShape(closed_surface)
        if options.component in SIDES:
            select_component(np.ones(1), np.zeros(1), options.component, space)
    else:
        main = _extract_main_component(mesh, options, space)
    repaired = remove_handles(main.shape, options)
    features = main.removed_features + repaired.removed_features
    return replace(main, shape=repaired.shape, repairs=main.repairs + repaired.repairs, removed_features=features)


def _try_closed_surface(mesh: Mesh) -> Surface | None:
    """Return `mesh` as a surface if it is valid and closed. A boundary may be an unwelded seam or a defect."""
    try:
        surface = Surface(mesh.vertices, mesh.faces)
    except InvalidShapeError:
        return None
    return None if surface.is_open else surface


def _extract_main_component(mesh: Mesh, options: RepairOptions, space: str) -> PreparedShape[Surface]:
    # Imported here, so that loading clean meshes does not import scipy.sparse.
    from shapelearn.preparation.connectivity import count_edge_uses, orient_components, split_nonmanifold_vertices
    from shapelearn.preparation.hole_filling import fill_openings

    mesh, repairs, is_watertight = _make_manifold(mesh)
    vertices = mesh.vertices
    faces, component_labels = orient_components(mesh.faces)
    sizes = _compute_component_sizes(
        vertices, faces, component_labels, is_border=(count_edge_uses(faces).reshape(-1, 3) == 1).any(axis=1)
    )
    centres = vertices[faces].mean(axis=1)
    is_cavity: Array = _find_enclosed_points(
        centres[np.unique(component_labels, return_index=True)[1]], vertices, faces[component_labels == sizes.argmax()]
    )
    is_cavity[sizes.argmax()] = False
    piece_centres, outer_sizes = compute_piece_centres(component_labels, centres), np.where(is_cavity, 0, sizes)
    centre_xs = piece_centres[:, 0]
    select_index = partial(select_component, outer_sizes, centre_xs, options.component, space, options.piece_rank)
    selected_index = select_index() if options.component in SIDES or options.piece_rank else int(sizes.argmax())
    in_main: Array = np.equal(component_labels, selected_index)
    main = split_nonmanifold_vertices(vertices, faces[in_main])
    filled, fill_repairs, features = fill_openings(main, RepairOptions(seal_holes=True) if is_watertight else options)
    surface = Surface(filled.vertices, filled.faces)
    # The fragments of a torn mesh are an error, and not an ambiguity for the user to resolve.
    if (
        surface.is_open
        and options.component is None
        and np.count_nonzero(sizes[~is_cavity] > MAX_STRAY_FRACTION * sizes.max()) > 1
    ):
        raise InvalidShapeError(
            "it is open and in pieces, so it may be truncated", Remedy("keep the largest piece", "component", "largest")
        )
    select_index()

    flipped_count = _count_minority((faces != mesh.faces).any(axis=1)[in_main])
    if flipped_count:
        repairs.append(Repair(f"reversed the winding of {flipped_count} of its triangles to match the rest", 0.0))
    if len(main.vertices) > len(np.unique(faces[in_main])):
        repairs.append(Repair("split the surface at a non-manifold vertex", 0.0))
    removed_indices = find_stray_components(sizes, centre_xs, selected_index, options.component)
    strays, cavities = (
        np.setdiff1d(removed_indices, np.flatnonzero(is_cavity)),
        np.intersect1d(removed_indices, np.flatnonzero(is_cavity)),
    )
    for describe_repair, removed in ((describe_stray_repair, strays), (describe_cavity_repair, cavities)):
        if len(removed):
            points = vertices[np.unique(faces[np.isin(component_labels, removed)])]
            repairs.append(describe_repair(sizes[removed] / sizes[selected_index], points, surface))
    pair = find_piece_pair(outer_sizes, piece_centres)
    return PreparedShape(
        surface, (*repairs, *fill_repairs), removed_features=() if is_watertight else features, piece_pair=pair
    )


def _make_manifold(mesh: Mesh) -> tuple[Mesh, list[Repair], bool]:
    """Return `mesh` with at most two triangles per edge, its repairs, and whether it had no boundary edge."""
    from shapelearn.preparation.connectivity import count_edge_uses, remove_nonmanifold_edges, weld_vertices
    from shapelearn.preparation.nonmanifold import extract_outer_surface

    mesh, repairs = remove_non_finite_vertices(mesh)
    # Welding a mesh that is already closed could only merge parts that touch.
    if len(mesh.faces) and (count_edge_uses(mesh.faces) == 2).all():
        return mesh, repairs, True
    mesh = weld_vertices(mesh)
    use_counts = count_edge_uses(mesh.faces)
    if use_counts.max() > 2:
        if outer := extract_outer_surface(mesh):
            resolved, retained_faces = outer[0], mesh.faces[outer[1]]
        else:
            retained_faces = remove_nonmanifold_edges(mesh.faces)
            resolved = Mesh(mesh.vertices, retained_faces)
        repairs.append(_describe_edge_repair(mesh, retained_faces))
        mesh = resolved
    return mesh, repairs, bool(use_counts.min() > 1)


def _describe_edge_repair(mesh: Mesh, retained_faces: Array) -> Repair:
    removed_count = len(mesh.faces) - len(retained_faces)
    if not removed_count:
        return Repair("separated the surface at edges that more than two triangles shared", 0.0)
    removed_vertices = mesh.vertices[np.setdiff1d(mesh.faces, retained_faces)]
    return Repair(
        f"removed {removed_count} of its triangles, as fins or internal walls at edges that more than two shared",
        float(compute_distances_to_mesh(mesh.vertices, retained_faces, removed_vertices).max(initial=0)),
    )


def remove_non_finite_vertices(mesh: Mesh) -> tuple[Mesh, list[Repair]]:
    """Return `mesh` without the triangles that have a non-finite vertex, and the record of that repair."""
    if not len(mesh.faces) or mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
        raise InvalidShapeError("it has no triangles, or triangles whose vertices do not exist")
    repairs, is_finite = [], np.asarray(np.isfinite(mesh.vertices).all(axis=1))
    if not is_finite.all():
        non_finite_count = np.count_nonzero(~is_finite[np.unique(mesh.faces)])
        if non_finite_count:
            if non_finite_count > _MAX_NON_FINITE_FRACTION * len(is_finite):
                raise InvalidShapeError(
                    f"{non_finite_count} of its vertices are not finite numbers, too many to repair"
                )
            repairs.append(Repair(f"removed {non_finite_count} of its vertices that were not finite numbers", 0.0))
        mesh = Mesh(np.where(is_finite[:, None], mesh.vertices, 0), mesh.faces[is_finite[mesh.faces].all(axis=1)])
    return mesh, repairs


def _count_minority(flags: Array) -> int:
    return int(min(flags.sum(), (~flags).sum()))


def _compute_component_sizes(vertices: Array, faces: Array, component_labels: Array, is_border: Array) -> Array:
    """Return each component's volume. That of an open component is the volume of a sphere of the same area."""
    vectors = compute_area_vectors(vertices, faces)
    offsets = vertices[faces[:, 0]] - vertices[faces[0, 0]]
    volumes = np.abs(np.bincount(component_labels, np.sum(offsets * vectors, axis=1))) / 3
    areas = np.bincount(component_labels, np.linalg.norm(vectors, axis=1))
    return np.where(np.bincount(component_labels, is_border) > 0, areas**1.5 / (6 * np.sqrt(np.pi)), volumes)


def _find_enclosed_points(points: Array, vertices: Array, faces: Array) -> Array:
    """Return a mask of the `points` inside `faces`, by their solid angle (Van Oosterom and Strackee 1983)."""
    used_vertices = vertices[np.unique(faces)]
    is_inside = ((points > used_vertices.min(axis=0)) & (points < used_vertices.max(axis=0))).all(axis=1)
    for index in np.flatnonzero(is_inside):
        a, b, c = normalise_vectors(vertices - points[index])[faces.T]
        sines, cosines = np.sum(a * np.cross(b, c), axis=1), 1 + np.sum(a * b + b * c + c * a, axis=1)
        is_inside[index] = abs(np.arctan2(sines, cosines).sum()) > np.pi
    return is_inside
