"""Build and validate a design from hypothesis options and columns of text."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from shapelearn.errors import InvalidShapeError, Remedy, ShapelearnError
from shapelearn.formats.spellings import unify_spellings
from shapelearn.formats.table_numbers import parse_numbers
from shapelearn.formats.tables import is_numeric
from shapelearn.shapes.arrays import Array
from shapelearn.stats.design import Design
from shapelearn.stats.hypothesis_options import HypothesisOptions

ColumnTexts = Mapping[str, Mapping[str, str]]
"""By column, then by shape."""

_MISSING_VALUE_MARKERS = {"", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "?", "."}


def find_column_title(columns: ColumnTexts, title: str) -> str | None:
    """Return the key of `columns` that equals `title`, ignoring case if that is unambiguous, or None."""
    matches = [other for other in columns if other.casefold() == title.casefold()]
    return title if title in columns else matches[0] if len(matches) == 1 else None


def get_known_values(columns: ColumnTexts, title: str) -> dict[str, str]:
    """Return the values of the column `title` by shape, without the missing ones."""
    key = find_column_title(columns, title)
    if not key:
        message = f"There is no column called {title!r}."
        if columns:
            raise ShapelearnError(f"{message} The columns are {', '.join(columns)}.")
        raise ShapelearnError(message, Remedy("read the columns from a table", "table"))
    return {name: value for name, value in columns[key].items() if value.casefold() not in _MISSING_VALUE_MARKERS}


def is_mostly_numeric(values: Mapping[str, str]) -> bool:
    """Return whether more than half of `values` are numbers."""
    return 2 * sum(map(is_numeric, values.values())) > len(values)


def parse_numeric_column(title: str, values: Mapping[str, str]) -> Array:
    """Return `values` of the column `title` as finite numbers, or raise an error that names the first invalid one."""
    for name, value in values.items():
        if not is_numeric(value):
            raise ShapelearnError(f"The column {title!r} should hold numbers, but has {value!r} for {name}.")
    try:
        numbers = parse_numbers({line: [value] for line, value in enumerate(values.values(), 1)}, ",")[:, 0]
    except InvalidShapeError as error:
        raise ShapelearnError(f"In the column {title!r}, counting its values as lines: {error.message}.") from None
    if not np.isfinite(numbers).all():
        raise ShapelearnError(f"The column {title!r} has a number that is too large.")
    return numbers


def build_indicators(values: Sequence[str], levels: Sequence[str]) -> Array:
    """Return a column of 0 and 1 for each of `levels` but the first."""
    return np.array([[value == level for level in levels[1:]] for value in values], float)


def encode_covariate(title: str, values: Mapping[str, str], is_factor: bool) -> tuple[Array, str]:
    """Return the covariate's design columns and a description of its encoding. A mostly numeric one must be numeric."""
    if not is_factor and is_mostly_numeric(values):
        columns, description = parse_numeric_column(title, values)[:, None], "a number"
    else:
        levels = sorted(set(values.values()))
        check_spelling(title, levels)
        columns, description = build_indicators(list(values.values()), levels), f"{len(levels)} categories"
    if not (np.ptp(columns, axis=0) > 1e-9 * abs(columns).max(initial=0)).any():
        value = next(iter(values.values()))
        raise ShapelearnError(f"The covariate {title!r} is constant: every shape analysed has {value}. Leave it out.")
    return columns, description


def check_spelling(title: str, levels: Sequence[str]) -> None:
    """Reject `levels` that differ only in case, which are nearly always one group. Genotypes are exempt."""
    for level, other in unify_spellings(levels).items():
        if level != other:
            raise ShapelearnError(f"The column {title!r} has both {other!r} and {level!r}. Spell each group one way.")


OTHER_GROUP_REASON = "in a group that was not chosen"
_MIN_SIGN_PATTERN_COUNT = 200
_SMALL_GROUP_SIZE = 6
_MAX_LISTED_COUNT = 12


def build_design(
    options: HypothesisOptions,
    names: Sequence[str],
    columns: ColumnTexts,
    numeric: bool = False,
    excluded: Mapping[str, str] | None = None,
) -> Design:
    """Return the design for the shapes `names`. The column `options.by` holds groups, or if `numeric` a predictor.

    `excluded` maps the names of further shapes to exclude to the reason.
    """
    by, values = options.by, {title: get_known_values(columns, title) for title in options.columns}
    exclusion_reasons = dict(excluded or {})
    for name in names:
        if options.levels and name in values[by] and values[by][name] not in options.levels:
            exclusion_reasons[name] = OTHER_GROUP_REASON
        elif missing := [title for title in values if name not in values[title]]:
            exclusion_reasons[name] = f"with no {' or '.join(missing)}"
    _check_levels_exist(options, {values[by][name] for name in names if name in values[by]})
    included_names = [name for name in names if name not in exclusion_reasons]
    if not included_names:
        raise ShapelearnError(f"No shape has a value in every one of the columns {', '.join(values)}.")
    subject_by_name = values[options.subject] if options.subject else {name: name for name in included_names}
    texts = {name: values[by][name] for name in included_names}
    value_by_name: Mapping[str, object] = (
        dict(zip(included_names, parse_numeric_column(by, texts).tolist(), strict=True)) if numeric else texts
    )
    unpaired = _find_unpaired_shapes(options, value_by_name, subject_by_name, numeric)
    paired = unpaired is not None
    exclusion_reasons |= dict.fromkeys(unpaired or (), f"with no shape of another {by} to pair with")
    included_names = [name for name in included_names if name not in exclusion_reasons]

    names_by_row = defaultdict(list)
    for name in included_names:
        names_by_row[subject_by_name[name], value_by_name[name] if paired else None].append(name)
    index_by_name = {name: index for index, name in enumerate(names)}
    averaging_matrix = np.zeros((len(names_by_row), len(names)))
    for row, row_names in enumerate(names_by_row.values()):
        averaging_matrix[row, [index_by_name[name] for name in row_names]] = 1 / len(row_names)
    included_weights = averaging_matrix[:, [index_by_name[name] for name in included_names]]
    levels: tuple[str, ...] = ()
    if numeric:
        tested = np.array([[value_by_name[name]] for name in included_names], float)
    else:
        levels = _select_levels(options, Counter(texts[row_names[0]] for row_names in names_by_row.values()))
        tested = build_indicators([texts[name] for name in included_names], levels)
    design = Design(
        options,
        tuple(" + ".join(row_names) for row_names in names_by_row.values()),
        averaging_matrix,
        np.unique([subject for subject, _ in names_by_row], return_inverse=True)[1],
        paired,
        levels,
        included_weights @ tested,
        np.empty((len(names_by_row), 0)),
        tuple(exclusion_reasons.items()),
    )
    if numeric and not _has_variation(design.centre_within_blocks(design.tested), design.tested):
        raise ShapelearnError(f"The column {by!r} is constant, so shape cannot be regressed on it.")
    encoded_covariates = {}
    for title in options.all_covariates:
        included_values = {name: values[title][name] for name in included_names}
        encoded, description = encode_covariate(title, included_values, title in options.factors)
        encoded_covariates[title] = included_weights @ encoded, description
    design = _add_covariates(design, encoded_covariates)
    return replace(design, notes=(*design.notes, *_build_design_notes(design, len(included_names))))


def _check_levels_exist(options: HypothesisOptions, existing_levels: set[str]) -> None:
    for level in options.levels:
        if level not in existing_levels:
            listing = ", ".join(sorted(existing_levels)[:_MAX_LISTED_COUNT]) or "no values"
            raise ShapelearnError(f"No shape has {level!r} in the column {options.by!r}, which has {listing}.")
    selected = {level.casefold() for level in options.levels}
    check_spelling(
        options.by, sorted(level for level in existing_levels if not selected or level.casefold() in selected)
    )


def _select_levels(options: HypothesisOptions, counts: Counter[str]) -> tuple[str, ...]:
    levels = tuple(options.levels or sorted(counts))
    if len(levels) < 2:
        raise ShapelearnError(f"There is only one group, {levels[0]!r}, in {options.by!r}. A comparison needs two.")
    if small_levels := [level for level in levels if counts[level] < 2]:
        description = "only one subject" if counts[small_levels[0]] else "no subject with all the values needed"
        message = f"The group {small_levels[0]!r} in {options.by!r} has {description}; a group needs two."
        if len(small_levels) > 3:
            raise ShapelearnError(f"{message} To test a continuous predictor, use regression.")
        raise ShapelearnError(message, Remedy("select other groups", "levels"))
    return levels


def _find_unpaired_shapes(
    options: HypothesisOptions, value_by_name: Mapping[str, object], subject_by_name: Mapping[str, str], numeric: bool
) -> list[str] | None:
    """Return the shapes whose subject has only one value of `options.by`, or None if the design is not paired."""
    values_by_subject = defaultdict(set)
    for name, value in value_by_name.items():
        values_by_subject[subject_by_name[name]].add(value)
    varying_subjects = [subject for subject, values in values_by_subject.items() if len(values) > 1]
    if (options.paired is None and not varying_subjects) or (
        options.paired is False and (numeric or not varying_subjects)
    ):
        return None
    if options.paired is False:
        raise ShapelearnError(f"{varying_subjects[0]} has shapes in several groups, so the groups are not independent.")
    if len(varying_subjects) < 2 or (options.paired is None and 2 * len(varying_subjects) < len(values_by_subject)):
        message = (
            f"{options.by!r} varies within only {len(varying_subjects)} of {len(values_by_subject)} subjects "
            f"({', '.join(varying_subjects[:_MAX_LISTED_COUNT]) or 'none'})."
        )
        if len(varying_subjects) < 2 and not numeric:
            raise ShapelearnError(f"{message} A paired design needs two or more. Check the table.")
        remedies = [Remedy("compare within the subjects in which it varies", "paired", True)]
        if numeric:
            remedies.append(Remedy("average each subject's shapes", "paired", False))
        raise ShapelearnError(f"{message} Correct the table, or state the pairing.", *remedies)
    return [name for name in value_by_name if len(values_by_subject[subject_by_name[name]]) == 1]


def _has_variation(residuals: Array, values: Array) -> bool:
    """Return whether `residuals` exceed the rounding error of `values`."""
    return bool(
        np.linalg.norm(residuals) > 1e-7 * np.linalg.norm(values - values.mean(axis=0)) + 1e-12 * abs(values).max()
    )


def _add_covariates(design: Design, encoded_covariates: dict[str, tuple[Array, str]]) -> Design:
    """Return `design` with the standardised covariates. Reject any that is collinear with earlier terms."""
    notes, varying = [], {}
    for title, (columns, description) in encoded_covariates.items():
        if _has_variation(design.centre_within_blocks(columns), columns):
            varying[title] = columns
            notes.append(f"Adjusted for {title}, read as {description}.")
        else:
            reason = "does not vary within a subject" if design.paired else "averages the same in every subject"
            notes.append(f"The design already allows for {title}, which {reason}.")
    column_count, subject_count = sum(columns.shape[1] for columns in varying.values()), design.subject_count
    if column_count and design.degrees_of_freedom - column_count < 2:
        raise ShapelearnError(
            f"There are too many covariates for {subject_count} subjects: {', '.join(varying)} take "
            f"{column_count} degrees of freedom, and only {max(design.degrees_of_freedom - 2, 0)} can be spared."
        )
    if design.degrees_of_freedom < 2:
        raise ShapelearnError(f"{subject_count} subjects are too few to test {design.options.by!r}.")
    for title, columns in varying.items():
        previous_design = design
        for column in columns.T[..., None]:
            if _has_variation(design.remove_covariates(column), column):
                scaled = (column - column.mean()) / column.std()
                design = replace(design, covariates=np.hstack([design.covariates, scaled]))
        if design is previous_design:
            raise ShapelearnError(f"The covariate {title!r} is collinear with the covariates before it. Leave it out.")
        tested_norm = np.linalg.norm(design.centre_within_blocks(design.tested))
        if np.linalg.svd(design.remove_covariates(design.tested), compute_uv=False).min() < 1e-7 * tested_norm:
            raise ShapelearnError(
                f"{design.options.by!r} is collinear with the covariate {title!r}, so the effects are confounded."
            )
    return replace(design, notes=tuple(notes))


def _build_design_notes(design: Design, shape_count: int) -> list[str]:
    """Return notes on pairing, averaging and small samples."""
    notes = []
    if design.paired:
        notes.append(f"Paired: shapes are compared within each of {design.subject_count} subjects.")
    if shape_count > len(design.names):
        row_unit = f"subject and {design.options.by}" if design.paired else "subject"
        notes.append(f"{shape_count} shapes were averaged to one for each {row_unit}.")
    pattern_count, min_group_size = 2**design.subject_count, min(design.counts.values(), default=_SMALL_GROUP_SIZE)
    if pattern_count < _MIN_SIGN_PATTERN_COUNT:
        notes.append(
            f"So few subjects can be arranged in only {pattern_count} ways, "
            f"so no p-value can be far below 2/{pattern_count}."
        )
    elif not design.paired and min_group_size < _SMALL_GROUP_SIZE:
        notes.append(
            f"The smallest group has {min_group_size} subjects. Its variance is poorly known, so only a very large "
            "difference can be significant."
        )
    return notes
