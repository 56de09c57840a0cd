"""Load subjects of several parts: each part is loaded as a cohort, and the cohorts are merged by subject name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import (
    Choice,
    ChoiceNeeded,
    InvalidParameterError,
    InvalidShapeError,
    ShapelearnError,
    format_truncated_list,
)
from shapelearn.loading.cohort import Cohort, Skipped, Subject, collect_remedies
from shapelearn.loading.options import InputOptions
from shapelearn.loading.part_selection import derive_part_name, resolve_part_input, resolve_parts
from shapelearn.shapes import Assembly
from shapelearn.shapes.assembly import concatenate_cells, get_parts
from shapelearn.shapes.file_contents import Mesh

PartLoader = Callable[[str, Sequence[Path], InputOptions], Cohort]
"""A function that loads one part from its name, inputs and options."""


def load_parts(inputs: Sequence[Path], options: InputOptions, load_part: PartLoader) -> Cohort:
    """Load each part that `options` request with `load_part`, and merge the parts of each subject."""
    if options.keeps_topology:
        raise ShapelearnError(
            f"The {options.odd_topology} method does not keep parts apart. Load them as one shape, or repair them."
        )
    if (
        options.parts
        and options.labels
        and not options.as_parts
        and all(re.search(r"(^|=)[\d,]+$", part) for part in options.parts)
    ):
        reason = f"has no effect, since the parts name their labels: {', '.join(options.parts)}"
        raise InvalidParameterError("labels", options.labels, reason=reason)
    selectors, cohorts = resolve_parts(inputs, options), {}
    single_part_options = replace(options, parts=None, as_parts=None)
    for part, selector in selectors.items():
        try:
            cohorts[part] = load_part(part, *resolve_part_input(selector, inputs, single_part_options))
        except ChoiceNeeded as error:
            raise ChoiceNeeded(f"Part {part}: {error.question}", error.option, error.choices) from None
        except InvalidParameterError as error:
            raise InvalidParameterError(
                error.parameter, error.value, *error.remedies, reason=f"{error.reason} (in the part {part})"
            ) from None
        except ShapelearnError as error:
            raise ShapelearnError(f"Part {part}: {error.message}", *error.remedies) from None
    if not set.intersection(*({subject.name for subject in cohort.subjects} for cohort in cohorts.values())):
        cohorts = {part: _strip_part_affix(cohort, part, selectors[part]) for part, cohort in cohorts.items()}
    for first_part, second_part in combinations(cohorts, 2):
        first, second = cohorts[first_part].subjects[0], cohorts[second_part].subjects[0]
        if np.array_equal(first.shape.points, second.shape.points):
            raise ShapelearnError(
                f"The parts {first_part} and {second_part} are the same shape in {first.source}. "
                f"The input needs a directory, files, labels or a structure for each of: {', '.join(cohorts)}."
            )
    missing_parts = _find_missing_parts(cohorts)
    if missing_parts and options.missing_parts is None:
        raise _make_missing_parts_question(missing_parts)
    notes, defining_options = [], options.get_defining_options()
    if missing_parts and options.missing_parts == "drop":
        dropped_parts = sorted({part for reasons in missing_parts.values() for part in reasons})
        cohorts, missing_parts = {part: cohort for part, cohort in cohorts.items() if part not in dropped_parts}, {}
        notes.append(f"Omitted, since some subjects lack them: the parts {', '.join(dropped_parts)}.")
        if len(cohorts) < 2:
            raise ShapelearnError("Fewer than two parts are in every subject. Skip subjects, or load one part.")
    if options.as_parts:
        defining_options.pop("labels", None)
        defining_options.pop("structures", None)
    defining_options["parts"] = tuple(f"{part}={selectors[part]}" for part in cohorts)
    return _merge_cohorts(cohorts, missing_parts, notes, defining_options)


def _strip_part_affix(cohort: Cohort, part: str, selector: str) -> Cohort:
    """Remove the part's name from the subject names, so that 01_femur and 01_tibia are both the subject 01."""
    names = [subject.name.casefold() for subject in cohort.subjects]
    part_names = sorted({part.casefold(), derive_part_name(selector).casefold()}, key=len, reverse=True)
    affixes = [
        rf"[\W_]*{re.escape(part_name)}$" for part_name in part_names if all(name.endswith(part_name) for name in names)
    ]
    affixes += [
        rf"^{re.escape(part_name)}[\W_]*"
        for part_name in part_names
        if all(name.startswith(part_name) for name in names)
    ]

    def strip_affix(name: str) -> str:
        return re.sub("|".join(affixes), "", name, flags=re.IGNORECASE) or name

    return replace(
        cohort,
        subjects=tuple(replace(subject, name=strip_affix(subject.name)) for subject in cohort.subjects),
        skipped=tuple(replace(entry, name=strip_affix(entry.name)) for entry in cohort.skipped),
        columns={
            title: {strip_affix(name): value for name, value in values.items()}
            for title, values in cohort.columns.items()
        },
    )


def _find_missing_parts(cohorts: Mapping[str, Cohort]) -> dict[str, dict[str, str]]:
    """Return the reason for each missing part, by subject and then by part."""
    missing_parts: dict[str, dict[str, str]] = {}
    all_names = {subject.name for cohort in cohorts.values() for subject in cohort.subjects}
    for part, cohort in cohorts.items():
        reasons = {entry.name: entry.reason for entry in cohort.skipped}
        for name in all_names - {subject.name for subject in cohort.subjects}:
            missing_parts.setdefault(name, {})[part] = reasons.get(name, "no file of that name was found")
    return dict(sorted(missing_parts.items()))


def _format_missing_parts(reasons: Mapping[str, str]) -> str:
    return " and ".join(f"{part} ({reason})" for part, reason in reasons.items())


def _make_missing_parts_question(missing_parts: Mapping[str, Mapping[str, str]]) -> ChoiceNeeded:
    parts = sorted({part for reasons in missing_parts.values() for part in reasons})
    lines = format_truncated_list(
        (f"{name} lacks {_format_missing_parts(reasons)}" for name, reasons in missing_parts.items()), "\n  "
    )
    return ChoiceNeeded(
        f"Some subjects lack a part:\n  {lines}\nWhat should be done?",
        "missing_parts",
        (
            Choice(f"skip those subjects ({len(missing_parts)})", "skip"),
            Choice(f"drop from every subject: {', '.join(parts)}", "drop"),
        ),
    )


def _merge_cohorts(
    cohorts_by_part: Mapping[str, Cohort],
    missing_parts: Mapping[str, Mapping[str, str]],
    notes: list[str],
    defining_options: Mapping[str, Any],
) -> Cohort:
    """Return one cohort of assemblies, in which the subjects in `missing_parts` are skipped."""
    subjects_by_part = {
        part: {subject.name: subject for subject in cohort.subjects} for part, cohort in cohorts_by_part.items()
    }
    cohorts = list(cohorts_by_part.values())
    if len({cohort.subjects[0].shape.points.shape[1] for cohort in cohorts}) > 1:
        raise ShapelearnError("The parts must be all outlines or all surfaces.")
    skipped_parts = [entry for cohort in cohorts for entry in cohort.skipped]
    subjects, skipped = [], {entry.name: entry for entry in skipped_parts}
    for name, reasons in missing_parts.items():
        remedies = collect_remedies(entry for entry in skipped_parts if entry.name == name)
        skipped[name] = Skipped(name, name, f"it lacks the part {_format_missing_parts(reasons)}", tuple(remedies))
    for name in (subject.name for subject in cohorts[0].subjects if subject.name not in missing_parts):
        try:
            subjects.append(_merge_subject({part: by_name[name] for part, by_name in subjects_by_part.items()}))
        except InvalidShapeError as error:
            skipped[name] = Skipped.from_error(name, name, error)
    if not subjects:
        causes = format_truncated_list((f"{entry.name}: {entry.reason}" for entry in skipped.values()), "\n  ")
        raise ShapelearnError(
            f"No subject has all the parts. They are matched by name.\n  {causes}", *collect_remedies(skipped.values())
        )
    shared_notes = [note for note in cohorts[0].notes if all(note in cohort.notes for cohort in cohorts)]
    part_notes = [
        f"{part}: {note}"
        for part, cohort in cohorts_by_part.items()
        for note in cohort.notes
        if note not in shared_notes
    ]
    names = {subject.name for subject in subjects}
    columns = {title: values for cohort in cohorts for title, values in cohort.columns.items()}
    return Cohort(
        tuple(subjects),
        tuple(skipped.values()),
        (*notes, *shared_notes, *part_notes),
        all(cohort.corresponded for cohort in cohorts),
        all(cohort.sizes_comparable for cohort in cohorts),
        {title: {name: values[name] for name in values if name in names} for title, values in columns.items()},
        defining_options,
        fingerprints=frozenset().union(*(cohort.fingerprints for cohort in cohorts)),
        transient_notes=tuple(dict.fromkeys(note for cohort in cohorts for note in cohort.transient_notes)),
    )


def _merge_subject(parts: Mapping[str, Subject]) -> Subject:
    subjects = list(parts.values())
    if len({(subject.space, subject.units) for subject in subjects}) > 1:
        frames = ", ".join(
            f"{part} in {subject.space} {subject.units or 'unstated units'}" for part, subject in parts.items()
        )
        raise InvalidShapeError(f"its parts are not in the same axes and units: {frames}")
    scans = [subject.scan or Mesh(subject.shape.points, subject.shape.cells) for subject in subjects]
    scan = None
    if any(subject.scan for subject in subjects):
        scan = Mesh(np.vstack([mesh.vertices for mesh in scans]), concatenate_cells([mesh.faces for mesh in scans]))
    return replace(
        subjects[0],
        shape=Assembly({part: get_parts(subject.shape)[""] for part, subject in parts.items()}),
        source=", ".join(dict.fromkeys(subject.source for subject in subjects)),
        repairs=tuple(
            replace(repair, description=f"{part}: {repair.description}")
            for part, subject in parts.items()
            for repair in subject.repairs
        ),
        warnings=tuple(f"{part}: {warning}" for part, subject in parts.items() for warning in subject.warnings),
        contours=tuple(contour for subject in subjects for contour in subject.contours),
        scan=scan,
    )
