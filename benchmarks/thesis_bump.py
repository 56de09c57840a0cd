"""The experiments on the box with a bump: figs 6.1 to 6.5, and fig. 9.2."""

from itertools import pairwise

import numpy as np

from shapelearn import samples
from shapelearn.correspondence.thesis.budget import EvaluationBudget
from shapelearn.correspondence.thesis.schemes import STOCHASTIC_SEARCH, Scheme, run_scheme
from shapelearn.correspondence.thesis.stochastic import StochasticOptions
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.model.description_length import compute_pixel_size_and_range, measure_correspondence
from shapelearn.objectives.exact import DescriptionLengthObjective, DeterminantObjective, TraceObjective
from shapelearn.objectives.incremental import compute_gram_modes
from shapelearn.samples.bump_family import BUMP_RADIUS, HEIGHT, WIDTH

POINT_COUNT = 300
NOISE_LEVELS = (0, 0.05, 0.1, 0.2, 0.4, 0.7, 1, 1.5, 2, 3, 4, 6)
"""Standard deviations along the outline, in pixels."""


def build_bump_models() -> tuple[CurveDomain, np.ndarray, np.ndarray]:
    """Return the domain of ten bumps, with equally spaced and ideal coordinates that start at the top left corner."""
    domain, knots = CurveDomain(list(samples.bumps(10).values())), []
    for curve in domain.curves:
        centre = curve.points[curve.points[:, 1].argmax(), 0]
        bump_ends = [(centre + side * BUMP_RADIUS, HEIGHT) for side in (1, -1)]
        knot_coords = curve.find_closest_fractions(
            np.array([(0, HEIGHT), (0, 0), (WIDTH, 0), (WIDTH, HEIGHT), *bump_ends])
        )
        knots.append(knot_coords[0] + np.r_[(knot_coords - knot_coords[0]) % 1, 1])
    knots, uniform_coords = np.array(knots), domain.get_uniform_coords(POINT_COUNT)
    knot_indices = ((knots - knots[:, :1]).mean(axis=0) * POINT_COUNT).round().astype(int)
    arcs = zip(pairwise(knots.T), np.diff(knot_indices), strict=True)
    return (
        domain,
        knots[:, :1] + uniform_coords,
        np.vstack([np.linspace(*arc, count, endpoint=False) for arc, count in arcs]).T,
    )


def measure_objectives_under_noise(
    realisation_count: int = 1000, noise_levels: tuple[float, ...] = NOISE_LEVELS
) -> dict:
    """Evaluate each objective as noise is added to the ideal model. The boxes share one pose and are not aligned."""
    domain, equal, ideal = build_bump_models()
    points, rng = domain.compute_points(ideal), np.random.default_rng(0)
    pixel, data_range = compute_pixel_size_and_range(
        points - points.mean(axis=(0, 1)), np.full(POINT_COUNT, 1 / POINT_COUNT)
    )
    objectives = {
        "Trace (6.1)": TraceObjective(),
        "Determinant (6.3), ε = 0.01": DeterminantObjective(0.01),
        "Determinant (6.3), ε = 10": DeterminantObjective(10),
        "Description length (6.32), Δ = 0.1": DescriptionLengthObjective(data_range, 0.1),
        "Description length (6.39)": DescriptionLengthObjective(data_range),
    }

    def evaluate_objectives(coords: np.ndarray) -> list[float]:
        rows = domain.compute_points(coords).reshape(len(coords), -1) / (pixel * np.sqrt(POINT_COUNT))
        mode_scores = compute_gram_modes(rows @ rows.T)[1]
        return [objective(mode_scores) for objective in objectives.values()]

    def average_objectives(noise: float) -> np.ndarray:
        shifts = rng.normal(0, noise * pixel, (realisation_count, *ideal.shape)) / domain.extents[:, None]
        return np.mean([evaluate_objectives(ideal + shift) for shift in shifts], axis=0)

    curves = np.array([average_objectives(noise) for noise in noise_levels]).T.tolist()
    return {
        name: {"equal": equal_value, "ideal": ideal_value, "noises": noise_levels, "curve": curve}
        for name, equal_value, ideal_value, curve in zip(
            objectives, evaluate_objectives(equal), evaluate_objectives(ideal), curves, strict=True
        )
    }


def compare_origin_schemes(at_corner: bool, evaluations: int = 200_000, seed_count: int = 3) -> dict:
    """Return traces of evaluations and bits from equal spacing, optimising one shape at a time with the pose fixed.

    If `at_corner`, the origins are at the top left corner and correspond. Otherwise they are half the perimeter from
    the bump, and do not.
    """
    domain, equal, ideal = build_bump_models()
    if not at_corner:
        equal = (
            ideal[:, domain.compute_points(ideal)[0, :, 1].argmax(), None]
            + 0.5
            + domain.get_uniform_coords(POINT_COUNT)
        )
    initial_sampling, fixed_mask = domain.build_sampling(equal), np.zeros(equal.shape, bool)

    def compute_bits(coords: np.ndarray) -> float:
        return measure_correspondence(domain.compute_points(coords), initial_sampling.cells).bits

    def record_trace(moving_origin: bool, seed: int) -> list[tuple[int, float]]:
        scheme = Scheme(
            STOCHASTIC_SEARCH, "staged", pose=False, stochastic_options=StochasticOptions(moving_origin), seed=seed
        )
        rows = []
        for snapshot in run_scheme(domain, initial_sampling, fixed_mask, 0, scheme, EvaluationBudget(evaluations)):
            if not rows or snapshot.evaluations > 1.1 * rows[-1][0] or snapshot.progress == 1:
                rows.append((snapshot.evaluations, compute_bits(snapshot.sampling.domain_coords)))
        return rows

    traces = {
        name: [record_trace(name == "moving", seed) for seed in range(seed_count)] for name in ("fixed", "moving")
    }
    return {"equal": compute_bits(equal), "ideal": compute_bits(ideal), **traces}
