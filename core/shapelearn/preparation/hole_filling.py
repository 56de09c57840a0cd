"""Filling of the openings of a mesh, each with a triangle fan about the centroid of its boundary loop."""

import numpy as np

from shapelearn.preparation.features import MAX_ARTEFACT_VERTICES, ShapeFrame, TopologicalFeature
from shapelearn.preparation.repair_options import REQUIRED_FEATURE_RATIO, RepairOptions
from shapelearn.preparation.result import Repair
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.topology import cap_boundaries, find_boundary_edges, label_boundary_loops
from shapelearn.shapes.triangles import compute_area_vectors, find_opposite_corners

MAX_FILLED_PERIMETER = 0.35
"""The longest boundary that is filled by default, divided by sqrt(area). Such a circle spans 1% of the area."""
MAX_FILLED_AREA_FRACTION = 0.03
"""The maximum total area of the patches, as a fraction of the shape's area."""


def fill_openings(
    mesh: Mesh, options: RepairOptions
) -> tuple[Mesh, tuple[Repair, ...], tuple[TopologicalFeature, ...]]:
    """Return `mesh` with its small openings filled, the record of that repair, and the features that were removed.

    `mesh` must be consistently wound and have manifold vertices, so that each boundary is a simple loop.
    """
    vertices, faces = mesh.vertices, mesh.faces.astype(np.int32)
    tails, heads = find_boundary_edges(faces, find_opposite_corners(faces, len(vertices)))
    if not len(tails):
        return mesh, (), ()
    loop_labels, area = (
        label_boundary_loops(tails, heads),
        np.linalg.norm(compute_area_vectors(vertices, faces), axis=1).sum(),
    )
    perimeters = np.bincount(loop_labels, np.linalg.norm(vertices[heads] - vertices[tails], axis=1))
    max_perimeter = MAX_FILLED_PERIMETER * np.sqrt(area)
    features = describe_openings(mesh, tails, heads)
    anatomical_labels = [label for label, feature in features.items() if options.is_anatomy(feature)]
    order = np.argsort(-perimeters)
    required_labels = order[~np.isin(order, anatomical_labels)][
        : max(options.target_topology.boundary_count - len(anatomical_labels), 0)
    ]
    fill_mask = (perimeters <= max_perimeter) | options.seal_holes
    fill_mask[required_labels] = perimeters[required_labels] <= REQUIRED_FEATURE_RATIO * max_perimeter
    fill_mask[anatomical_labels] = False
    all_vertices, all_faces = cap_boundaries(
        vertices, faces, tails[fill_mask[loop_labels]], heads[fill_mask[loop_labels]]
    )
    patch_area = np.linalg.norm(compute_area_vectors(all_vertices, all_faces[len(faces) :]), axis=1).sum()
    if not fill_mask.any() or (patch_area > MAX_FILLED_AREA_FRACTION * area and not options.seal_holes):
        return mesh, (), ()
    count_text = "an opening" if fill_mask.sum() == 1 else f"{fill_mask.sum()} openings"
    distance = float(compute_distances_to_mesh(vertices, faces, all_vertices[len(vertices) :]).max())
    repair = Repair(f"closed {count_text} up to {perimeters[fill_mask].max():.3g} around", distance)
    return (
        Mesh(all_vertices, all_faces),
        (repair,),
        tuple(feature for label, feature in features.items() if fill_mask[label]),
    )


def describe_openings(mesh: Mesh, tails: Array, heads: Array) -> dict[int, TopologicalFeature]:
    """Return, by loop index, the openings with boundary edges `tails` to `heads` that are not sampling artefacts."""
    if not len(tails):
        return {}
    loop_labels, frame = label_boundary_loops(tails, heads), ShapeFrame(mesh.vertices, mesh.faces)
    perimeters = np.bincount(loop_labels, np.linalg.norm(mesh.vertices[heads] - mesh.vertices[tails], axis=1))
    relative_girths = perimeters / (MAX_FILLED_PERIMETER * np.sqrt(frame.area))
    features = {}
    for label in np.flatnonzero((np.bincount(loop_labels) > MAX_ARTEFACT_VERTICES) | (relative_girths > 1)).tolist():
        points = mesh.vertices[tails[loop_labels == label]]
        features[label] = frame.describe_feature("opening", relative_girths[label], points, points[:0])
    return features
