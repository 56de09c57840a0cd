"""Recognise a cohort whose surfaces share no domain, and load it for the template method."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapelearn.compute.threads import map_with_progress
from shapelearn.errors import InvalidShapeError
from shapelearn.formats.registry import detect_format, read_link
from shapelearn.loading.cohort import Subject
from shapelearn.loading.sources import SubjectSource
from shapelearn.loading.topology import PreparationResult
from shapelearn.shapes import PointSet, Surface, UnrepairedSurface
from shapelearn.shapes.file_contents import DeferredShape, Mesh
from shapelearn.shapes.topology import DOMAINS

_logger = logging.getLogger(__name__)
_SAMPLED_MESH_COUNT = 3
_MIN_ODD_COUNT, _MIN_ODD_FRACTION = 2, 0.25
"""With fewer surfaces of another topology, those are more likely faulty than varied in their anatomy."""


def has_complex_meshes(sources: Sequence[SubjectSource]) -> bool:
    """Return whether most of a sample of `sources` are meshes that could be repaired only by losing anatomy."""
    if len(sources) < 2:
        return False
    indices = np.unique(np.linspace(0, len(sources) - 1, _SAMPLED_MESH_COUNT).round().astype(int)).tolist()
    complex_count = 0
    for index in indices:
        mesh = _read_mesh(sources[index])
        # A sphere has V - F/2 = 2. This spares the usual cohort further reading, and the import of scipy.sparse.
        if mesh is None or 2 * len(mesh.vertices) - len(mesh.faces) == 4:
            return False
        from shapelearn.preparation.point_sets import is_complex_mesh

        complex_count += is_complex_mesh(mesh)
        if 2 * complex_count > len(indices):
            return True
    return False


def _read_mesh(source: SubjectSource) -> Mesh | None:
    link = source.contents
    if not isinstance(link, DeferredShape) or getattr(detect_format(link.path), "content_type", None) is not Mesh:
        return None
    try:
        contents = read_link(link)
    except InvalidShapeError as error:
        _logger.debug("%s is not sampled: %s", source.location, error.message)
        return None
    return contents if isinstance(contents, Mesh) else None


def has_varied_topology(results: Sequence[PreparationResult], domain: str) -> bool:
    """Return whether many of the surfaces among `results` could not be mapped to `domain`."""
    shapes = [result.shape for result in results if isinstance(result, Subject)]
    odd_count = sum(isinstance(shape, Surface) and shape.topology != DOMAINS[domain] for shape in shapes)
    return odd_count >= _MIN_ODD_COUNT and odd_count > _MIN_ODD_FRACTION * len(shapes)


def convert_to_unrepaired_surfaces(results: Sequence[PreparationResult]) -> list[PreparationResult]:
    """Return `results` with each surface or mesh as an `UnrepairedSurface` whose triangles face outwards."""
    from shapelearn.preparation.point_sets import orient_faces_outwards

    def convert_result(result: PreparationResult) -> PreparationResult:
        if not isinstance(result, Subject) or not isinstance(shape := result.shape, Surface | PointSet):
            return result
        return replace(result, shape=UnrepairedSurface(shape.points, orient_faces_outwards(shape.points, shape.cells)))

    return map_with_progress("Orienting the surfaces", convert_result, results)
