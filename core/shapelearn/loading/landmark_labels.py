"""Match landmarks across subjects by their labels, so that each label denotes one landmark."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from shapelearn.errors import ShapelearnError, format_truncated_list
from shapelearn.formats.spellings import get_spelling_key

# Slicer labels a point with the name of its list and a number.
_NUMBERED_LABEL = re.compile(r"(?:.*[-_])?(\d{1,9})")

LabelLists = dict[str, list[str]]


@dataclass
class LabelMatching:
    labels: LabelLists
    """By subject, the shared label of each of its landmarks, in the order of its file."""
    errors: dict[str, str] = field(default_factory=dict)
    """By subject, why it is not in `labels`."""
    notes: list[str] = field(default_factory=list)


def match_labels(labels: Mapping[str, Sequence[str]], unlabelled: Collection[str]) -> LabelMatching:
    """Match the `labels` of each subject. The subjects in `unlabelled` have only positions for labels.

    Raises `ShapelearnError` if two labels may be one landmark and nothing shows whether they are.
    """
    matching = LabelMatching({name: list(subject_labels) for name, subject_labels in labels.items()})
    _exclude_wrong_counts(matching, unlabelled)
    _merge_spellings(matching)
    for relabel in (_match_by_number, _match_by_order):
        if _find_conflict(matching.labels):
            relabel(matching)
    if conflict := _find_conflict(matching.labels):
        first, second = (_describe_label_usage(label, matching.labels) for label in conflict)
        raise ShapelearnError(
            f"The landmarks' labels differ between shapes: {first}, and {second}, but no shape lists both. "
            "Give each landmark one label in every file, and list a missing landmark as missing."
        )
    return matching


def map_to_known_labels(
    labels: Collection[str], known_labels: Collection[str], unplaced_labels: Collection[str]
) -> dict[str, str]:
    """Map each of `labels` to a study label: of `known_labels` by spelling, or of `unplaced_labels` by number."""
    by_spelling = {get_spelling_key(label): label for label in known_labels}
    by_number = dict(zip(map(_strip_prefix, unplaced_labels), unplaced_labels, strict=True))
    mapping = {
        label: label if label in known_labels else by_spelling.get(get_spelling_key(label), label) for label in labels
    }
    if len(by_number) == len(unplaced_labels) and sorted(by_number) == sorted(map(_strip_prefix, labels)):
        mapping = {label: by_number[_strip_prefix(label)] for label in labels}
    return mapping if len(set(mapping.values())) == len(labels) else {label: label for label in labels}


def _exclude_wrong_counts(matching: LabelMatching, unlabelled: Collection[str]) -> None:
    """Exclude the `unlabelled` subjects with an unusual landmark count, whose landmarks cannot be identified."""
    counts = {name: len(subject_labels) for name, subject_labels in matching.labels.items()}
    majority_count, frequency = Counter(counts.values()).most_common(1)[0]
    for name in (name for name in counts if name in unlabelled and counts[name] != majority_count):
        if 2 * frequency <= len(counts):
            other = next(other for other, count in counts.items() if count == majority_count)
            raise ShapelearnError(
                f"The landmarks have no labels, and differ in number: {name} has {counts[name]} and {other} has "
                f"{majority_count}. Label them, or give each missing landmark a row of NA."
            )
        matching.errors[name] = f"it has {counts[name]} landmarks without labels, and most have {majority_count}"
        del matching.labels[name]


def _merge_spellings(matching: LabelMatching) -> None:
    counts = Counter(label for subject_labels in matching.labels.values() for label in subject_labels)
    keys = {label: get_spelling_key(label) for label in counts}
    if len(set(keys.values())) == len(keys):
        return
    # Labels such as N and n are two landmarks if one subject has both.
    distinct_keys = {
        key
        for subject_labels in matching.labels.values()
        for key, count in Counter(map(keys.get, subject_labels)).items()
        if count > 1
    }
    spellings = {keys[label]: label for label, _ in reversed(counts.most_common())}
    changes = {
        label: spellings[key] for label, key in keys.items() if key not in distinct_keys and label != spellings[key]
    }
    matching.labels = {
        name: [changes.get(label, label) for label in subject_labels]
        for name, subject_labels in matching.labels.items()
    }
    if changes:
        matching.notes.append(
            f"Read the label {format_truncated_list(f'{old!r} as {new!r}' for old, new in changes.items())}."
        )


def _match_by_number(matching: LabelMatching) -> None:
    numbers = {name: list(map(_strip_prefix, subject_labels)) for name, subject_labels in matching.labels.items()}
    if numbers != matching.labels and all(
        len(set(subject_labels)) == len(subject_labels) for subject_labels in numbers.values()
    ):
        matching.labels = numbers
        if not _find_conflict(numbers):
            matching.notes.append("The labels differ in their prefixes, so landmarks were matched by their numbers.")


def _match_by_order(matching: LabelMatching) -> None:
    """Match disjoint label sets of equal size by order, if at most one is not numeric or each is used only once."""
    label_sets = Counter(map(frozenset, matching.labels.values()))
    named_sets = [label_set for label_set in label_sets if not all(map(str.isdecimal, label_set))]
    are_disjoint = len(frozenset().union(*label_sets)) == sum(map(len, label_sets))
    if len(set(map(len, label_sets))) > 1 or not are_disjoint or (len(named_sets) > 1 and max(label_sets.values()) > 1):
        return
    orders = {tuple(subject_labels) for subject_labels in matching.labels.values()}
    if len(orders) > len(label_sets):
        return
    reference = next(
        (subject_labels for subject_labels in matching.labels.values() if [frozenset(subject_labels)] == named_sets),
        None,
    )
    reference = reference or [str(number) for number in range(1, len(next(iter(orders))) + 1)]
    matching.labels = dict.fromkeys(matching.labels, reference)
    matching.notes.append("The files share no labels, so their landmarks were matched by their order.")


def _describe_label_usage(label: str, labels: LabelLists) -> str:
    return f"{label!r} is on {format_truncated_list(name for name in labels if label in labels[name])}"


def _find_conflict(labels: LabelLists) -> tuple[str, str] | None:
    """Return two labels that no subject has together, which may be two names for one landmark, or None."""
    label_sets = list(dict.fromkeys(map(frozenset, labels.values())))
    masks: dict[str, int] = {}
    for index, label_set in enumerate(label_sets):
        for label in sorted(label_set):
            masks[label] = masks.get(label, 0) | 1 << index
    examples = {mask: label for label, mask in reversed(masks.items())}
    return next(((examples[a], examples[b]) for a, b in combinations(sorted(examples), 2) if not a & b), None)


def _strip_prefix(label: str) -> str:
    return str(int(match[1])) if (match := _NUMBERED_LABEL.fullmatch(label)) else label
