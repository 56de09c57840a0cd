"""Compare groups, regress shape on a predictor, and measure asymmetry."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from shapelearn.alignment.procrustes import compute_centroid_sizes
from shapelearn.analysis.baselines import BaselineSource, find_common_names, prepare_for_comparison, resolve_baseline
from shapelearn.analysis.comparison_result import Comparison
from shapelearn.analysis.independence import check_independence
from shapelearn.compute.threads import using_threads
from shapelearn.errors import Remedy, ShapelearnError
from shapelearn.model import learn_model
from shapelearn.model.fitting import compute_rigid_mismatch
from shapelearn.model.matching import ModelMatcher
from shapelearn.model.shape_model import learn_weighted_model
from shapelearn.stats.asymmetry import compute_asymmetry, find_side_pairs
from shapelearn.stats.bootstrap import ModelComparison, compare_models_by_bootstrap
from shapelearn.stats.cross_validation import RETAINED_VARIANCE_FRACTION
from shapelearn.stats.design import Design
from shapelearn.stats.design_builder import OTHER_GROUP_REASON, build_design, find_column_title
from shapelearn.stats.discriminant import fit_discriminant
from shapelearn.stats.effects import estimate_effect
from shapelearn.stats.evaluation import compute_voronoi_weights
from shapelearn.stats.hypothesis_options import MIN_PERMUTATIONS, DesignKeywords, HypothesisKeywords, HypothesisOptions
from shapelearn.stats.observed_points import ObservedPoints, exclude_occlusion_borders
from shapelearn.stats.pairwise import MAX_GROUP_COUNT, compare_pairs
from shapelearn.study.state.result import Result
from shapelearn.study.study import Study

__all__ = ["SIZE_COLUMN", "Comparison", "asymmetry", "compare", "regress"]

SIZE_COLUMN = "size"
"""The title that means the centroid size, unless the study has a column with this title."""
_MAX_CHECKED_PAIR_COUNT = 9
_MIN_MIRRORED_MISMATCH_RATIO = 0.7


@using_threads(None)
def compare(
    study: Study,
    by: str,
    *,
    table: str | Path | None = None,
    against: BaselineSource | None = None,
    **options: Unpack[HypothesisKeywords],
) -> Comparison:
    """Test whether groups differ in shape, globally and at each point.

    Parameters
    ----------
    study : Study
        A study whose model is up to date.
    by : str
        The title of the column of groups.
    table : str or Path, optional
        A CSV or Excel table that supplies columns without changing the study.
    against : str, int, Path, Run or Result, optional
        Another model, as in `evaluate`, to test which separates two groups better.
    levels : sequence of str, optional
        The groups to compare, the baseline first. By default, all of them in order of name.
    covariates : sequence of str, optional
        Columns to adjust for. Numbers act linearly, and text as categories. "size" needs no column.
    factors : sequence of str, optional
        Further covariates, which are categorical even if their values are numbers.
    subject : str, optional
        The column that identifies the individual of each shape.
    paired : bool, optional
        Whether to compare within subjects. By default, do so if `by` varies within most of them.
    permutations : int, default 10000
        The number of random sign flips.
    seed : int, default 0
        The seed of the sign flips and of the bootstrap.
    independent : bool, default False
        State that every shape is from a different subject, which disables the check for repeat scans.

    Returns
    -------
    Comparison

    Raises
    ------
    ChoiceNeeded
        If the shapes appear to include repeat scans, and neither `subject` nor `independent` is given.
    """
    result = study.result()
    comparison = _test_effect(study, result, HypothesisOptions(by, **options), table, numeric=False)
    design = comparison.design
    observed = _select_observed(result, design)
    model, scores = observed.fit_model() if observed else (result.model, result.scores)
    if len(design.levels) != 2:
        if against is not None:
            raise ShapelearnError(
                f"Comparing two models needs exactly two groups, but {by!r} has {len(design.levels)}.",
                Remedy("select two groups", "levels"),
            )
        if len(design.levels) > MAX_GROUP_COUNT:
            return comparison
        return replace(comparison, pairwise=compare_pairs(design, model, scores))
    discrimination = fit_discriminant(design, model, scores)
    model_comparison = None if against is None else _compare_with_baseline(study, result, design, against)
    return replace(comparison, discrimination=discrimination, model_comparison=model_comparison)


@using_threads(None)
def regress(
    study: Study, on: str, *, table: str | Path | None = None, **options: Unpack[HypothesisKeywords]
) -> Comparison:
    """Test whether shape changes linearly with a continuous predictor, globally and at each point.

    Parameters
    ----------
    study : Study
        A study whose model is up to date.
    on : str
        The title of a numeric column, or "size" for the centroid size.
    table, covariates, factors, subject, paired, permutations, seed, independent
        As in `compare`.

    Returns
    -------
    Comparison
        Its ``effect.shape(value)`` is the (points, dim) shape that is predicted at a value of the predictor.
    """
    return _test_effect(study, study.result(), HypothesisOptions(on, **options), table, numeric=True)


@using_threads(None)
def asymmetry(
    study: Study,
    side: str,
    subject: str | None = None,
    *,
    table: str | Path | None = None,
    against: BaselineSource | None = None,
    **options: Unpack[DesignKeywords],
) -> Comparison:
    """Compare each subject's two sides, one of which was mirrored before the model was built.

    Parameters
    ----------
    study : Study
        A study of outlines or surfaces whose model is up to date.
    side : str
        The title of the column that holds the two sides.
    subject : str
        The title of the column that identifies the individual of each shape.
    table, against, levels, covariates, factors, permutations, seed
        As in `compare`. The design is always paired.

    Returns
    -------
    Comparison
        A paired comparison, with its `asymmetry` set.
    """
    if not study.method.has_cells:
        raise ShapelearnError("Asymmetry needs a model of outlines or surfaces. Compare the sides as paired groups.")
    options["paired"] = True
    comparison, result = compare(study, side, table=table, against=against, subject=subject, **options), study.result()
    design = comparison.design
    if len(design.levels) != 2:
        raise ShapelearnError(f"The column {side!r} should hold two sides, not {', '.join(design.levels)}.")
    _check_mirrored(study, result, design)
    return replace(comparison, asymmetry=compute_asymmetry(design, result.model, result.scores, comparison.effect.mean))


def _check_mirrored(study: Study, result: Result, design: Design) -> None:
    """Reject sides that are mirror images of each other, which would give a large and meaningless asymmetry."""
    ratios = []
    for first, second in design.averaging_matrix.argmax(axis=1)[find_side_pairs(design)[:_MAX_CHECKED_PAIR_COUNT]]:
        matcher = ModelMatcher(learn_model(result.points[[first]], result.model.cells, True))
        shape = study.subjects[result.names[second]].shape
        mirrored_mismatch = compute_rigid_mismatch(matcher, shape.make_mirror_image())
        ratios.append(mirrored_mismatch / (compute_rigid_mismatch(matcher, shape) + 1e-300))
    if np.median(ratios) < _MIN_MIRRORED_MISMATCH_RATIO:
        raise ShapelearnError(
            f"The shapes of {design.levels[1]!r} look like mirror images of those of {design.levels[0]!r}. "
            "Mirror one side, and build the model again.",
            Remedy("mirror the shapes of one side", "sides", f"{design.options.by}={design.levels[1]}", "edit"),
        )


def _select_observed(result: Result, design: Design) -> ObservedPoints | None:
    """Return the points of `result` that are not imputed, or None if that is all of them."""
    present = result.correspondence.present
    if present is None or present.all():
        return None
    return ObservedPoints(design, result.model, result.points, exclude_occlusion_borders(result.model, present))


def _test_effect(
    study: Study, result: Result, options: HypothesisOptions, table: str | Path | None, numeric: bool
) -> Comparison:
    """Build the design, estimate and test the effect, and collect the notes."""
    columns, notes = dict(study.columns.all), []
    stored_titles = {find_column_title(columns, title) or title for title in options.columns}
    unmatched_rows: tuple[str, ...] = ()
    if table:
        columns, matching = study.columns.merge_table(table)
        notes += str(replace(matching, unmatched_rows=())).splitlines()[1:]
        if unmatched_rows := matching.unmatched_rows:
            notes.append(f"Rows with no shape: {len(unmatched_rows)}.")
        stored_titles -= set(matching.columns)
    uses_size = SIZE_COLUMN in map(str.casefold, (options.by, *options.all_covariates))
    if uses_size and not find_column_title(columns, SIZE_COLUMN):
        columns[SIZE_COLUMN] = _build_size_column(study, result)
        notes.append("Size is the centroid size: the root-mean-square distance of a shape from its centre.")
    design = build_design(options, result.names, columns, numeric)
    if options.independent:
        notes.append("The shapes were stated to be independent, and were not checked for repeat scans.")
    elif not options.subject and (copies := check_independence(study, result, design, columns)):
        excluded = dict.fromkeys(copies, "as a copy of another shape")
        design = build_design(options, result.names, columns, numeric, excluded)
    if observed := _select_observed(result, design):
        notes.append(observed.describe_missing_points())
    effect = observed.compute_effect() if observed else estimate_effect(design, result.model, result.scores)
    notes += _describe_exclusions(study, result, design)
    test = effect.test
    if test.share_held < RETAINED_VARIANCE_FRACTION:
        notes.append(f"So few subjects support only {test.modes} modes, with {test.share_held:.0%} of the variance.")
    if not result.run.finished:
        notes.append("The model's run is unfinished.")
    notes += design.notes
    if unmatched_count := study.columns.count_unmatched_rows(sorted(stored_titles)):
        notes.append(f"Rows with no shape when the table was read: {unmatched_count}.")
    return Comparison(effect, unmatched_rows=unmatched_rows, notes=tuple(notes))


def _build_size_column(study: Study, result: Result) -> dict[str, str]:
    """Return each shape's centroid size as text, by name."""
    if not study.sizes_comparable:
        raise ShapelearnError("Size cannot be used: the shapes are in different units, or only some have a scale.")
    sizes = compute_centroid_sizes(result.points, result.model.weights)
    return {name: f"{size:.12e}" for name, size in zip(result.names, sizes, strict=True)}


def _describe_exclusions(study: Study, result: Result, design: Design) -> list[str]:
    """Return notes that list the shapes of `study` that are not in `design`, by reason."""
    unmodelled_names = [name for name in study.names if name not in result.names]
    names_by_reason = {"excluded or unusable": unmodelled_names} if unmodelled_names else {}
    for name, reason in design.left_out:
        names_by_reason.setdefault(reason, []).append(name)
    notes = []
    if other_names := names_by_reason.pop(OTHER_GROUP_REASON, None):
        notes.append(f"{len(other_names)} shapes of other groups helped to build the model, but are not compared.")
    notes += [f"Left out, {reason} ({len(names)}): {', '.join(names)}." for reason, names in names_by_reason.items()]
    return notes


def _compare_with_baseline(study: Study, result: Result, design: Design, source: BaselineSource) -> ModelComparison:
    """Compare the discrimination of `result` and `source`, both weighted by one rule on the shapes of `design`."""
    baselines = [resolve_baseline(study, result), resolve_baseline(study, source)]
    indices = np.flatnonzero(design.averaging_matrix.any(axis=0))
    names, absent_names = [result.names[index] for index in indices], find_common_names(baselines)[1]
    if missing_names := [name for name in names if name in absent_names]:
        raise ShapelearnError(f"{baselines[1].title} lacks shapes that are compared: {', '.join(missing_names)}.")
    # Only the observed statistics are used, so the sign flips are kept to the minimum.
    options = replace(design.options, permutations=MIN_PERMUTATIONS)
    design = replace(design, averaging_matrix=design.averaging_matrix[:, indices], options=options)
    discriminations = []
    for baseline in baselines:
        points, shapes = prepare_for_comparison(study, baseline, names)
        weights = compute_voronoi_weights(points, shapes)
        model = learn_weighted_model(points, weights, np.empty((0, study.dim), int), study.removes_size)
        discriminations.append(fit_discriminant(design, model, model.project(points)))
    return compare_models_by_bootstrap((baselines[0].title, baselines[1].title), *discriminations)
