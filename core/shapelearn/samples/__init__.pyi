from .bump_family import bumps
from .hand_family import hands
from .knee_family import knees
from .organ_family import organs
from .topology_families import bowls, rings, tubes
from .torus_family import clouds

__all__ = ["bowls", "bumps", "clouds", "hands", "knees", "organs", "rings", "tubes"]
