"""The type I error rate of the tests at the 5% level, and their power to detect a synthetic bump.

python benchmarks/analysis_calibration.py [--cohorts N] [--optimised N] [--studies DIR] [--sources SET...] [CASE...]

In the first four cases, age changes shape and differs between the groups. `optimised` builds every cohort's model from
outlines in random poses; the others use the true correspondence. The cases of analysis_variance.py follow, which draw
cohorts from the models of real data.
"""

import argparse
from pathlib import Path

import analysis_variance
import numpy as np
from scipy.stats import binom

import shapelearn as sl
from shapelearn.model import ShapeModel, learn_model
from shapelearn.shapes.curve import make_segments
from shapelearn.stats.design_builder import build_design
from shapelearn.stats.discriminant import fit_discriminant
from shapelearn.stats.effects import ALPHA, estimate_effect
from shapelearn.stats.hypothesis_options import HypothesisOptions

ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)
SUBJECT_COUNT, FIRST_GROUP_SIZE, PERMUTATIONS = 30, 12, 199
BUMP_ANGLE, BUMP_WIDTH = 2.0, 0.2
BUMP_DISTANCES = abs((ANGLES - BUMP_ANGLE + np.pi) % (2 * np.pi) - np.pi)
CELLS = make_segments(len(ANGLES), closed=True)


def draw_perturbations(rng: np.random.Generator, count: int) -> np.ndarray:
    """Draw smooth perturbations of the radius, with heavier tails than a Gaussian's."""
    orders = np.arange(2, 14)[:, None]
    waves = np.vstack([np.cos(orders * ANGLES) / orders, np.sin(orders * ANGLES) / orders])
    return 0.02 * rng.standard_t(5, (count, len(waves))) @ waves


def make_cohort(seed: int, repeats: int = 1, paired: bool = False, ageing: float = 0.02, bump: float = 0.0) -> tuple:
    """Return the points (shapes, points, 2), names and columns of a random cohort."""
    rng, subjects = np.random.default_rng(seed), np.repeat(np.arange(SUBJECT_COUNT), repeats)
    group = np.arange(len(subjects)) % 2 if paired else subjects >= FIRST_GROUP_SIZE
    age = 1.2 * group + (rng.normal(size=len(subjects)) if paired else rng.normal(size=SUBJECT_COUNT)[subjects])
    radii = 1 + 0.25 * np.cos(2 * ANGLES) + 0.12 * np.sin(3 * ANGLES) + 0.08 * np.cos(5 * ANGLES)
    radii = radii + draw_perturbations(rng, SUBJECT_COUNT)[subjects] + 0.4 * draw_perturbations(rng, len(subjects))
    radii += ageing * np.outer(age, np.cos(3 * ANGLES)) + bump * np.outer(
        group, np.exp(-0.5 * (BUMP_DISTANCES / BUMP_WIDTH) ** 2)
    )
    outlines = radii * np.exp(1j * (ANGLES + rng.uniform(0, 2 * np.pi, (len(subjects), 1))))
    names = [f"shape{index:03d}" for index in range(len(subjects))]
    columns = {"group": group.astype(int), "age": age.round(6), "person": subjects}
    texts = {title: dict(zip(names, map(str, values), strict=True)) for title, values in columns.items()}
    return np.stack([outlines.real, outlines.imag], axis=2), names, texts


def compute_rejections(
    model: ShapeModel, points: np.ndarray, names: list, columns: dict, seed: int, **options: object
) -> list:
    design = build_design(HypothesisOptions("group", permutations=PERMUTATIONS, seed=seed, **options), names, columns)
    scores = model.project(points)
    effect, discrimination = estimate_effect(design, model, scores), fit_discriminant(design, model, scores)
    p_values = (
        effect.test.p_value,
        effect.points.family_wise.min(),
        effect.points.false_discovery.min(),
        discrimination.p_value,
    )
    return [p_value <= ALPHA for p_value in p_values]


ADJUSTED = {"covariates": ("age",)}
CASES = {
    "one-shape": ({}, {"adjusted": ADJUSTED, "unadjusted": {}}),
    "two-shapes": (
        {"repeats": 2},
        {"adjusted": ADJUSTED | {"subject": "person"}, "unadjusted": {"subject": "person"}, "no subject": ADJUSTED},
    ),
    "paired": (
        {"repeats": 2, "paired": True},
        {"adjusted": ADJUSTED | {"subject": "person"}, "unadjusted": {"subject": "person"}},
    ),
    "optimised": ({}, {"adjusted": ADJUSTED, "unadjusted": {}, "random groups": {}}),
}


def measure_rejection_rates(case: str, count: int) -> None:
    (cohort_options, options_by_title), results = CASES[case], []
    for seed in range(count):
        points, names, columns = make_cohort(seed, **cohort_options)
        if case == "optimised":
            shapes = {name: sl.Curve(entry, True) for name, entry in zip(names, points, strict=True)}
            points = sl.build(sl.Cohort.of(shapes), points=len(ANGLES)).result().points
        model, results = learn_model(points, CELLS, True), [*results, []]
        shuffled_groups = dict(
            zip(names, np.random.default_rng([seed, 1]).permutation([*columns["group"].values()]), strict=True)
        )
        for title, options in options_by_title.items():
            entry = columns | {"group": shuffled_groups} if title == "random groups" else columns
            results[-1].append(compute_rejections(model, points, names, entry, seed, **options))
    low, high = np.array(binom.interval(0.95, count, ALPHA)) / count
    print(
        f"{case}: {count} cohorts; chance gives {low:.1%} to {high:.1%}. Whole shape, family-wise, FDR, discriminant:"
    )
    for title, rates in zip(options_by_title, np.mean(results, axis=0), strict=True):
        print(f"  {title:14}", *(f"{rate:6.1%}" for rate in rates), flush=True)


def measure_bump_detection(count: int) -> None:
    """Print the detection rate of a bump after optimisation. Each point is located by its nearest input point."""
    results = []
    for seed in range(count):
        points, names, columns = make_cohort(seed, bump=0.1)
        shapes = {name: sl.Curve(entry, True) for name, entry in zip(names, points, strict=True)}
        result = sl.build(sl.Cohort.of(shapes), points=len(ANGLES)).result()
        design = build_design(HypothesisOptions("group", permutations=999, **ADJUSTED), names, columns)
        effect = estimate_effect(design, result.model, result.scores)
        bump_distances = BUMP_DISTANCES[
            np.linalg.norm(result.points[:, :, None] - points[:, None], axis=3).argmin(axis=2)
        ].mean(axis=0)
        is_significant, peak = effect.points.family_wise <= ALPHA, effect.displacements[0].argmax()
        true_model = learn_model(points, CELLS, True)
        height = (
            effect.displacements.max()
            / estimate_effect(design, true_model, true_model.project(points)).displacements.max()
        )
        results.append(
            [
                is_significant[peak] and bump_distances[peak] < BUMP_WIDTH,
                is_significant[bump_distances > 3 * BUMP_WIDTH].mean(),
                height,
            ]
        )
    detection_rate, false_positive_rate, height = np.mean(results, axis=0)
    print(
        f"bump: significant peak within one width in {detection_rate:.0%} of {count}; "
        f"{false_positive_rate:.2%} of far points significant;",
        end=" ",
    )
    print(f"{height:.0%} of the height that the true correspondence gives")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    all_cases = [*CASES, "bump", *analysis_variance.SCENARIOS, "femur-bump"]
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(all_cases))
    parser.add_argument("--cohorts", type=int, default=1000)
    parser.add_argument("--optimised", type=int, default=1000)
    parser.add_argument("--studies", type=Path, help="A directory in which to keep the models of real data.")
    parser.add_argument("--sources", nargs="+", default=analysis_variance.SOURCES, choices=analysis_variance.SOURCES)
    arguments = parser.parse_args()
    with sl.using_threads(1):
        for case in arguments.cases or all_cases:
            if case == "bump":
                measure_bump_detection(20)
            elif case == "femur-bump":
                analysis_variance.measure_femur_power(arguments.studies)
            elif case in CASES:
                measure_rejection_rates(case, arguments.optimised if case == "optimised" else arguments.cohorts)
            else:
                for source in arguments.sources:
                    analysis_variance.measure_levels(case, source, arguments.cohorts, arguments.studies)


if __name__ == "__main__":
    main()
