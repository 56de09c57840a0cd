"""The level of the tests under unequal variance, and their power when size dominates. Run by analysis_calibration.py.

Null cohorts are arrays of scores in the model of a real cohort, tested by the functions that `compare` calls.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

import shapelearn as sl
from shapelearn.model import learn_model
from shapelearn.shapes.cells import compute_point_normals
from shapelearn.stats.design_builder import build_design
from shapelearn.stats.discriminant import fit_discriminant
from shapelearn.stats.effects import ALPHA, estimate_effect
from shapelearn.stats.hypothesis_options import HypothesisOptions
from shapelearn.study.state.result import Result

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
INPUTS = {
    "mice": ("mouse-vertebrae/outlines", {}),
    "hearts": ("heart-ventricles/labels", {"labels": (3,), "points": 642}),
    "cells": ("cells/outlines", {}),
    "femurs": ("femurs/meshes", {}),
}
SOURCES = ("mice", "hearts", "cells")
"""Mice give Gaussian scores with their model's spectrum. The others give real shapes, with their skew and outliers."""
FLIP_COUNT, MAX_MODE_COUNT = 199, 60


@dataclass(frozen=True)
class NullCohort:
    """The first of `columns` is tested, and has no effect. Arrays have one entry for each shape."""

    columns: dict[str, np.ndarray]
    deviations: np.ndarray
    is_numeric: bool = False
    subjects: np.ndarray | None = None
    subject_deviation: float = 1.0
    covariance_differs: bool = False
    """Whether `deviations` apply to every second mode only."""


Scenario = Callable[[np.random.Generator], NullCohort]


def make_groups(sizes: tuple, deviations: tuple, covariate_count: int, rng: np.random.Generator) -> NullCohort:
    """Return groups of `sizes`. The first covariate is a confounder: it rises by 1.2 deviations per group."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    covariates = {f"covariate{index}": rng.normal(size=len(groups)) for index in range(covariate_count)}
    if covariates:
        covariates["covariate0"] += 1.2 * groups
    return NullCohort({"group": groups, **covariates}, np.repeat(deviations, sizes))


def make_regression(
    is_skewed: bool, compute_deviations: Callable, is_confounded: bool, rng: np.random.Generator
) -> NullCohort:
    values = rng.exponential(size=40) if is_skewed else rng.normal(size=40)
    values = (values - values.mean()) / values.std()
    covariates = {"covariate0": 0.6 * values + rng.normal(size=40)} if is_confounded else {}
    return NullCohort({"value": values, **covariates}, compute_deviations(values), is_numeric=True)


def make_paired(subject_count: int, deviations: tuple, is_confounded: bool, rng: np.random.Generator) -> NullCohort:
    subjects, visits = np.divmod(np.arange(subject_count * len(deviations)), len(deviations))
    covariates = {"covariate0": 1.2 * visits + rng.normal(size=len(visits))} if is_confounded else {}
    return NullCohort({"visit": visits, **covariates}, np.array(deviations)[visits], subjects=subjects)


def make_repeats(_: np.random.Generator) -> NullCohort:
    subjects = np.r_[np.arange(8), np.repeat(np.arange(8, 40), 4)]
    return NullCohort({"group": subjects >= 8}, np.ones(len(subjects)), subjects=subjects, subject_deviation=0.5)


def describe_groups(sizes: tuple, deviations: tuple, covariate_count: int) -> str:
    return f"{' v '.join(map(str, sizes))}, SD {':'.join(map(str, deviations))}, {covariate_count} covariates"


def list_group_scenarios(*designs: tuple) -> dict[str, Scenario]:
    return {describe_groups(*design): partial(make_groups, *design) for design in designs}


SPREADS = {"constant": np.ones_like, "rising": lambda x: np.exp(0.35 * x), "U-shaped": lambda x: 0.5 + abs(x)}
SCENARIOS: dict[str, dict[str, Scenario]] = {
    "two-groups": list_group_scenarios(
        *product([(20, 20), (8, 32), (32, 8), (17, 24)], [(1, 1), (1.5, 1), (2, 1)], [0, 1])
    ),
    "discriminant": list_group_scenarios(
        ((8, 32), (2, 1), 0), ((8, 32), (2, 1), 1), ((32, 8), (2, 1), 1), ((20, 20), (1, 1), 1)
    ),
    "regression": {
        f"{'skewed' if is_skewed else 'normal'} predictor, {name} SD, {int(is_confounded)} covariates": partial(
            make_regression, is_skewed, SPREADS[name], is_confounded
        )
        for is_skewed, name, is_confounded in product([False, True], SPREADS, [False, True])
    },
    "other-designs": {
        **list_group_scenarios(
            ((8, 16, 24), (2, 1.5, 1), 0),
            ((8, 16, 24), (1, 1.5, 2), 1),
            ((8, 32), (2, 1), 5),
            ((8, 32), (4, 1), 0),
            ((4, 4), (2, 1), 0),
            ((5, 5), (2, 1), 1),
            ((3, 30), (2, 1), 0),
            ((30, 4), (2, 1), 0),
        ),
        "8 v 32, SD 2:1 in alternate modes": lambda rng: replace(
            make_groups((8, 32), (2, 1), 0, rng), covariance_differs=True
        ),
        "15 pairs, SD 2:1, 0 covariates": partial(make_paired, 15, (2, 1), False),
        "15 pairs, SD 2:1, 1 covariates": partial(make_paired, 15, (2, 1), True),
        "12 triples, SD 3:1:1, 0 covariates": partial(make_paired, 12, (3, 1, 1), False),
        "8 with one scan v 32 with four": make_repeats,
    },
}


@cache
def load_result(name: str, study_directory: Path | None) -> Result:
    path, (directory, options) = study_directory and study_directory / name, INPUTS[name]
    return (sl.Study.open(path) if path and path.exists() else sl.build(DATA / directory, path, **options)).result()


def draw_scores(result: Result, is_gaussian: bool, count: int, rng: np.random.Generator) -> np.ndarray:
    if is_gaussian:
        return (
            rng.normal(size=(count, len(result.model.modes)))[:, :MAX_MODE_COUNT]
            * result.model.deviations[:MAX_MODE_COUNT]
        )
    # Scores are centred, so scaling them keeps the mean. Shapes are drawn twice only if there are too few.
    return result.scores[rng.choice(len(result.scores), count, replace=count > len(result.scores)), :MAX_MODE_COUNT]


def compute_p_values(
    case: str, cohort: NullCohort, result: Result, is_gaussian: bool, rng: np.random.Generator
) -> list[float]:
    """Return the discriminant's p-value if that is the `case`, else the whole shape's and the least of each map."""
    model, (tested, *covariates) = result.model.truncate(MAX_MODE_COUNT), cohort.columns
    columns, shape_count = dict(cohort.columns), len(cohort.deviations)
    scales = np.tile(cohort.deviations[:, None], len(model.modes)).astype(float)
    if cohort.covariance_differs:
        scales[:, ::2] = 1
    scores = draw_scores(result, is_gaussian, shape_count, rng) * scales
    if cohort.subjects is not None:
        columns["subject"] = cohort.subjects
        scores += cohort.subject_deviation * draw_scores(result, is_gaussian, shape_count, rng)[cohort.subjects]
    if covariates:
        scores += np.outer(columns[covariates[0]], 0.5 * draw_scores(result, is_gaussian, 1, rng))
    names = [f"shape{index:03d}" for index in range(shape_count)]
    texts = {title: dict(zip(names, map(str, values), strict=True)) for title, values in columns.items()}
    subject = None if cohort.subjects is None else "subject"
    options = HypothesisOptions(
        tested, covariates=tuple(covariates), subject=subject, permutations=FLIP_COUNT, seed=int(rng.integers(2**31))
    )
    design = build_design(options, names, texts, cohort.is_numeric)
    if case == "discriminant":
        return [fit_discriminant(design, model, scores).p_value]
    effect = estimate_effect(design, model, scores)
    return [effect.test.p_value, effect.points.family_wise.min(), effect.points.false_discovery.min()]


def measure_levels(case: str, source: str, cohort_count: int, study_directory: Path | None) -> None:
    result = load_result(source, study_directory)
    tests = "Discriminant" if case == "discriminant" else "Whole shape, family-wise, FDR"
    print(f"{case}, {source}: {cohort_count} cohorts. {tests}:")
    for index, (title, make_cohort) in enumerate(SCENARIOS[case].items()):
        rng = np.random.default_rng([index, SOURCES.index(source)])
        p_values = np.array(
            [compute_p_values(case, make_cohort(rng), result, source == "mice", rng) for _ in range(cohort_count)]
        )
        rates = (f"{np.mean(column <= ALPHA):6.1%}" for column in p_values.T)
        print(f"  {title:46}", *rates, flush=True)


def measure_femur_power(study_directory: Path | None, split_count: int = 40) -> None:
    """Add a Gaussian bump of 20 mm deviation to the mid-shaft of 12 of the 25 corresponded femurs, and keep size."""
    result = load_result("femurs", study_directory)
    mean, cells = result.model.mean, result.model.cells
    centre = np.argmin(abs(mean @ np.linalg.svd(mean, full_matrices=False)[2][0]))
    profiles = np.exp(-((result.points - result.points[:, [centre]]) ** 2).sum(axis=2) / (2 * 20**2))
    bumps = (
        profiles[..., None]
        * np.array([compute_point_normals(points, cells)[centre] for points in result.points])[:, None]
    )
    for height in (8, 4):
        p_values = []
        for seed in range(split_count):
            has_bump = np.random.default_rng(seed).permutation(len(bumps)) < 12
            points = result.points + height * has_bump[:, None, None] * bumps
            model = learn_model(points, cells, remove_size=False)
            columns = {"group": dict(zip(result.names, map(str, has_bump), strict=True))}
            design, scores = (
                build_design(HypothesisOptions("group", permutations=999), result.names, columns),
                model.project(points),
            )
            effect = estimate_effect(design, model, scores)
            p_values.append(
                [effect.test.p_value, effect.points.family_wise.min(), fit_discriminant(design, model, scores).p_value]
            )
        counts = (np.array(p_values) <= ALPHA).sum(axis=0)
        print(f"femur-bump, {height} mm, of {split_count} splits. Whole shape, family-wise, discriminant:", *counts)
