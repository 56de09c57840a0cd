"""The parameters of the search, by dimension. Lengths are fractions of the shape's radius."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchParameters:
    coarse_landmark_count: int
    pool_size: int
    """The number of candidates in the genetic search."""
    coarse_rank: int
    fine_rank: int
    """The number of smooth deformation fields that supplement the model's modes."""
    coarse_radius: float
    fine_radii: tuple[float, float]
    neighbour_count: int
    """The number of candidates around each landmark in the fine search."""
    generation_count: int
    round_count: int
    """The number of rounds of the fine search at each landmark count."""


SEARCH_PARAMETERS = {
    2: SearchParameters(120, 700, 25, 100, 0.04, (0.04, 0.015), 32, generation_count=9, round_count=4),
    3: SearchParameters(200, 1000, 25, 80, 0.07, (0.06, 0.03), 24, generation_count=5, round_count=3),
}
DEFAULT_LANDMARK_COUNTS = {2: 400, 3: 1500}
MAX_LANDMARK_COUNT = 5000
INITIAL_DEFORMATION_SCALE, FINAL_DEFORMATION_SCALE = 0.15, 0.04
"""The standard deviation of the smooth deformation fields, early and late in the search."""
INITIAL_ELASTICITY = 5.0


@dataclass(frozen=True)
class ComponentSwitches:
    """Switches for the components of the method, for ablation."""

    ransac: bool = True
    genetic: bool = True
    fine: bool = True
    elasticity: bool = True
    imputation: bool = True
    redrawing: bool = True
    """Whether the coarse landmarks are resampled during the genetic search."""
    sliding: bool = True
    """Whether a landmark can lie between candidates, along their edge."""
