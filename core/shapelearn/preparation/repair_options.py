"""Options that permit repairs which are too large to make by default."""

from dataclasses import dataclass

from shapelearn.preparation.features import TopologicalFeature
from shapelearn.shapes.topology import DOMAINS, Topology

REQUIRED_FEATURE_RATIO = 0.5
"""The size threshold for repairing a boundary or handle that the domain requires, relative to the default one."""


@dataclass(frozen=True)
class RepairOptions:
    component: str | None = None
    """One of `components.COMPONENT_CHOICES`, for a shape in several large pieces."""
    seal_holes: bool = False
    """Close every opening and hole beyond those of the `domain`, however large."""
    align_slices: bool | None = None
    """None leaves slices where they are, and warns of any that look shifted."""
    domain: str | None = None
    """The domain that the surface is meant for, if that is known."""
    anatomy: tuple[TopologicalFeature, ...] = ()
    """Handles and openings of this shape that the cohort shares, which are never repaired."""
    piece_rank: int = 0
    """With `component` "largest", the rank by size of the piece to keep. The cohort's side may require 1."""
    keeps_topology: bool = False
    """Leave all handles in place, because the shape is modelled as a point set."""

    @property
    def target_topology(self) -> Topology:
        return DOMAINS[self.domain or "sphere"]

    def is_anatomy(self, feature: TopologicalFeature) -> bool:
        return any(feature.is_same_as(other) for other in self.anatomy)


DEFAULT_REPAIR_OPTIONS = RepairOptions()
