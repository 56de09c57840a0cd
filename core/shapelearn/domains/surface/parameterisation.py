"""Selection of a surface's domain, and a one-to-one map to it with low area distortion.

The surface is decimated to a coarse mesh, which is embedded in the domain. The vertices are then reinserted layer by
layer, and moved to lower the distortion. No step flips a triangle, and the number of steps is bounded.
"""

from collections.abc import Sequence

import numpy as np

from shapelearn.domains.surface.base import SurfaceDomain
from shapelearn.domains.surface.coordinates import Periods, compute_determinants, compute_offsets, is_flat_domain
from shapelearn.domains.surface.decimation import NOT_MERGED, MeshLayer, build_mesh_hierarchy
from shapelearn.domains.surface.disc import DiscDomain
from shapelearn.domains.surface.periodic import CylinderDomain, TorusDomain
from shapelearn.domains.surface.relaxation import compute_face_metric, insert_vertices, relax_vertices
from shapelearn.domains.surface.remeshing import split_edges
from shapelearn.domains.surface.sphere import SphereDomain
from shapelearn.domains.surface.twist_removal import remove_twist
from shapelearn.errors import InvalidShapeError
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.topology import label_boundary_loops
from shapelearn.shapes.triangles import find_opposite_corners, subdivide_mesh

_DOMAIN_CLASSES: dict[str | None, type[SurfaceDomain]] = {
    "sphere": SphereDomain,
    "disc": DiscDomain,
    "cylinder": CylinderDomain,
    "torus": TorusDomain,
}
_MIN_FLAT_VERTEX_COUNT = 300
_MAX_MOVES_PER_LAYER = 30_000
_MIN_SWEEPS, _MAX_SWEEPS = 1, 200
_TWIST_REMOVAL_VERTEX_COUNTS = range(150, 5000)
_MAX_TWIST_REMOVALS = 4
_TWIST_TOLERANCE = 0.07
"""In radians. Each layer adds twist, so twist removal continues until a layer adds less than this."""


def get_domain_class(surface: Surface) -> type[SurfaceDomain]:
    if not (domain_class := _DOMAIN_CLASSES.get(surface.topology.domain)):
        raise InvalidShapeError(f"it is {surface.topology}, so it is not a sphere, disc, cylinder or torus")
    return domain_class


def build_surface_domain(surfaces: Sequence[Surface], maps: Sequence[Array], in_lps: Sequence[bool]) -> SurfaceDomain:
    """Return the domain of `surfaces`, which have the same topology. `maps` are from `map_surface`."""
    return get_domain_class(surfaces[0])([refine_for_mapping(surface) for surface in surfaces], maps, in_lps)


def refine_for_mapping(surface: Surface) -> Surface:
    """Return `surface` with any further vertices that its map requires, appended after the original ones."""
    vertices, faces = surface.vertices, surface.faces
    while get_domain_class(surface).is_flat and len(vertices) < _MIN_FLAT_VERTEX_COUNT:
        vertices, faces = subdivide_mesh(vertices, faces)
    return split_boundary_chords(surface if vertices is surface.vertices else Surface(vertices, faces))


def split_boundary_chords(surface: Surface) -> Surface:
    """Split interior edges that have both ends on one boundary loop, which would be degenerate on the domain."""
    vertices, faces, loop_indices = surface.vertices, surface.faces, np.full(len(surface.vertices), -1)
    loop_indices[surface.boundary_edges[0]] = label_boundary_loops(*surface.boundary_edges)
    while surface.is_open:
        ends = loop_indices[np.roll(faces, -1, axis=1)].ravel(), loop_indices[np.roll(faces, -2, axis=1)].ravel()
        chords = np.flatnonzero(
            (ends[0] >= 0) & (ends[0] == ends[1]) & (find_opposite_corners(faces, len(vertices)) >= 0)
        )
        if not len(chords):
            break
        faces, tails, heads = split_edges(np.array(faces), len(vertices), chords, len(chords))
        vertices = np.vstack([vertices, (vertices[tails] + vertices[heads]) / 2])
        loop_indices = np.r_[loop_indices, [-1] * len(tails)]
    return surface if vertices is surface.vertices else Surface(vertices, faces)


def map_surface(surface: Surface) -> Array:
    """Return the domain coordinates (vertices, 3) of the vertices of ``refine_for_mapping(surface)``."""
    domain_class, surface = get_domain_class(surface), refine_for_mapping(surface)
    layers = build_mesh_hierarchy(surface, 4 * np.pi if domain_class.is_flat else domain_class.area)
    initial_index, coords = domain_class.build_initial_map(layers)
    start_index = initial_index if domain_class.relaxes_initial_map else initial_index - 1
    twist = np.inf if domain_class.removes_twist else 0
    for index in range(start_index, -1, -1):
        coords, twist = _refine_map(domain_class.periods, layers[index], coords, twist)
    if not domain_class.is_bijective(coords, surface.faces):
        raise InvalidShapeError(
            f"no one-to-one map to the {domain_class.name} was found; the surface may have a very thin spike"
        )
    return coords


def _refine_map(periods: Periods, layer: MeshLayer, known_coords: Array, twist: float) -> tuple[Array, float]:
    """Return the coordinates of `layer`'s vertices, and the twist that it added, in radians.

    `known_coords` are those of all its vertices, or of the next coarser layer's. `twist` is that of the previous layer.
    """
    coords, links = np.zeros(layer.vertices.shape), (layer.ring_starts, layer.rings, layer.boundary_links)
    known_mask = (layer.merged_into == NOT_MERGED) | (len(known_coords) == len(coords))
    coords[known_mask] = known_coords
    insert_vertices(periods, coords, *links, np.where(known_mask, NOT_MERGED, layer.merged_into))
    metric, all_vertices = compute_face_metric(layer.vertices, layer.faces, layer.areas), np.arange(len(coords))
    sweep_count = min(max(_MAX_MOVES_PER_LAYER // len(coords), _MIN_SWEEPS), _MAX_SWEEPS)

    def relax_layer(coords: Array, vertex_indices: Array, sweep_count: int) -> Array:
        if not is_flat_domain(periods):
            relax_vertices(periods, coords, *links, metric, vertex_indices, sweep_count)
            return coords
        scales = compute_flat_scales(periods, coords, layer.faces, metric)
        coords = coords * scales
        relax_vertices(
            (periods[0] * scales[0], periods[1] * scales[1]), coords, *links, metric, vertex_indices, sweep_count
        )
        return coords / scales

    coords = relax_layer(relax_layer(coords, np.flatnonzero(~known_mask), 1), all_vertices, sweep_count)
    if not (twist > _TWIST_TOLERANCE and len(coords) in _TWIST_REMOVAL_VERTEX_COUNTS):
        return coords, twist
    twists: list[float] = []
    for _ in range(_MAX_TWIST_REMOVALS):
        coords, twist = remove_twist(coords, layer.faces, metric)
        twists.append(twist)
        if twist <= _TWIST_TOLERANCE:
            break
        coords = relax_layer(coords, all_vertices, 3)
    return coords, max(twists)


def compute_flat_scales(periods: Periods, coords: Array, faces: Array, metric: Array) -> Array:
    """Return the factors that scale a flat domain's unit square to the layer's area with the least distortion."""
    edges = compute_offsets(periods, coords[np.roll(faces, -1, axis=1)], coords[np.roll(faces, -2, axis=1)])
    determinants = compute_determinants(periods, coords, faces)
    energy_u, energy_v, _ = np.einsum(
        "fc,fck->k", metric[:, :3] / (determinants + 0.1 * determinants.mean())[:, None], edges**2
    )
    ratio = (energy_v / energy_u) ** 0.25
    return np.array([np.sqrt(4 * np.pi) * ratio, np.sqrt(4 * np.pi) / ratio, 1])
