"""Select one structure from files that contain several, by any of its names across the cohort."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError
from shapelearn.shapes.file_contents import RecordPart, Trace

PartsByName = Mapping[str, RecordPart]

_SIDE_ABBREVIATIONS = {"l": "left", "lt": "left", "r": "right", "rt": "right"}


def select_structures(
    candidates: Sequence[tuple[str, PartsByName]], requested_names: tuple[str, ...] | None
) -> list[RecordPart | InvalidShapeError]:
    """Return one part, or an error, for each of `candidates`, which pair a location with its parts by name."""
    named_parts = [parts for _, parts in candidates if set(parts) != {""}]
    are_curves = all(isinstance(part, Trace) for parts in named_parts for part in parts.values())
    noun = "curve" if are_curves else "structure"
    if requested_names is None:
        # Drawing programs generate a name for a file's only curve, whereas a structure's name is meaningful.
        if any(len(parts) > 1 for parts in named_parts) or (not are_curves and len(_count_structures(named_parts)) > 1):
            raise ChoiceNeeded(f"Which {noun} is to be modelled?", "structures", _build_choices(named_parts, ()))
        return [next(iter(parts.values())) for _, parts in candidates]
    selected_parts = [
        parts[""] if set(parts) == {""} else _find_structure(parts, requested_names) for _, parts in candidates
    ]
    unmatched = [candidate for candidate, part in zip(candidates, selected_parts, strict=True) if part is None]
    formatted_names = " or ".join(repr(name) for name in requested_names if name)
    if unmatched and "" not in requested_names and (not are_curves or len(unmatched) == len(named_parts)):
        skip_choice = Choice("none of them: leave those files out", (*requested_names, ""))
        raise ChoiceNeeded(
            f"There is no {noun} {formatted_names} in {len(unmatched)} of {len(candidates)}, "
            f"such as {unmatched[0][0]}. What is it called there?",
            "structures",
            (*_build_choices([parts for _, parts in unmatched], requested_names), skip_choice),
        )
    return [
        part or InvalidShapeError(f"it has no {noun} {formatted_names}, only {', '.join(parts)}")
        for (_, parts), part in zip(candidates, selected_parts, strict=True)
    ]


def normalise_name(name: str) -> tuple[str, ...]:
    """Return a key for `name` that is equal for Lt Lung, lung_L and LUNG-LEFT."""
    words = re.findall(r"[^\W\d_]+|\d+|[+]", unicodedata.normalize("NFKC", name).casefold())
    expanded_words = [_SIDE_ABBREVIATIONS.get(word, word) for word in words]
    sides = [word for word in expanded_words if word in _SIDE_ABBREVIATIONS.values()]
    return (*sides, *(word for word in expanded_words if word not in sides))


def _find_structure(parts: PartsByName, requested_names: tuple[str, ...]) -> RecordPart | None:
    for name in filter(None, requested_names):
        matches = [candidate for candidate in parts if normalise_name(candidate) == normalise_name(name)]
        if name in parts or len(matches) == 1:
            return parts[name if name in parts else matches[0]]
    return None


def _count_structures(parts_by_subject: Sequence[PartsByName]) -> Counter[str]:
    spellings: dict[tuple[str, ...], str] = {}
    counts: Counter[str] = Counter()
    for parts in parts_by_subject:
        keys = Counter(map(normalise_name, parts))
        counts.update(
            spellings.setdefault(normalise_name(name), name) if keys[normalise_name(name)] == 1 else name
            for name in parts
        )
    return counts


def _build_choices(parts_by_subject: Sequence[PartsByName], requested_names: tuple[str, ...]) -> tuple[Choice, ...]:
    counts = _count_structures(parts_by_subject)

    def compute_similarity(name: str) -> float:
        return max(
            (SequenceMatcher(None, name.casefold(), requested.casefold()).ratio() for requested in requested_names),
            default=0,
        )

    return tuple(
        Choice(f"{name} (in {counts[name]} of {len(parts_by_subject)})", (*requested_names, name))
        for name in sorted(counts, key=lambda name: (-compute_similarity(name), -counts[name]))
    )
