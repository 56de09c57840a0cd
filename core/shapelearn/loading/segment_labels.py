"""Resolve `labels` in segmentations that name their segments, where a label's meaning may differ between files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from shapelearn.errors import Choice, ChoiceNeeded
from shapelearn.loading.discovery import InputFile
from shapelearn.loading.options import InputOptions
from shapelearn.loading.structures import normalise_name
from shapelearn.shapes.file_contents import DeferredShape, Record, Records

Segments = dict[str, DeferredShape]


def select_segments_by_label(files: Mapping[InputFile, Records], options: InputOptions) -> dict[InputFile, Records]:
    """Reduce each segmentation to the segments that `options.labels` denote in most files, matched by name."""
    segmentations = {file: segments for file, records in files.items() if (segments := _get_segments(records))}
    if not options.labels or not segmentations or options.structures:
        return dict(files)
    labels, spellings = options.labels, dict[tuple[str, ...], str]()
    # One spelling for each name makes the files comparable.
    for file, segments in segmentations.items():
        if len(set(map(normalise_name, segments))) == len(segments):
            segmentations[file] = {
                spellings.setdefault(normalise_name(name), name): link for name, link in segments.items()
            }
    selections = {file: _select_names(segments, labels) for file, segments in segmentations.items()}
    # A name that one file has under these labels and another file under others shows a different numbering.
    renumbered = {name for file, segments in segmentations.items() for name in segments.keys() - selections[file]}
    renumbered &= set().union(*selections.values())
    counts = Counter(filter(None, selections.values()))
    majority_names, file_count = counts.most_common(1)[0] if counts else (frozenset[str](), 0)
    is_layered = any(
        len({segmentations[file][name].label for name in names}) < len(names) for file, names in selections.items()
    )
    if is_layered or (renumbered and 2 * file_count <= counts.total()):
        raise _make_structure_question(labels, list(selections.values()))

    results = dict(files)
    description = (
        f"{_format_labels(labels)} is {_format_names(majority_names)} in {file_count} of {len(selections)} files"
    )
    for file, segments in segmentations.items():
        names, record = selections[file], files[file].records[0]
        if names != majority_names and (renumbered or names):
            if renumbered & (names ^ majority_names):
                if not majority_names <= segments.keys():
                    error = f"{description}, and this file has only {_format_names(frozenset(segments))}"
                    results[file] = Records([Record(error=error)])
                    continue
                names = majority_names
                warning = f"{description}; this file numbers its segments differently, so they were matched by name"
            else:
                warning = f"{description}, and {_format_names(names)} in this one"
            record = replace(record, warnings=(*record.warnings, warning))
        if names:
            first, *remaining = (segments[name] for name in sorted(names))
            record = replace(record, parts={"": replace(first, merged_segments=tuple(remaining))})
        else:
            available = ", ".join(f"{link.label} ({name})" for name, link in segments.items())
            record = Record(error=f"it has no {_format_labels(labels)}, only {available}")
        results[file] = Records([record])
    return results


def _get_segments(records: Records) -> Segments:
    parts = records.records[0].parts if len(records.records) == 1 else {}
    return {name: part for name, part in parts.items() if isinstance(part, DeferredShape) and part.label}


def _select_names(segments: Segments, labels: Sequence[int]) -> frozenset[str]:
    return frozenset(name for name, link in segments.items() if link.label in labels)


def _format_labels(labels: Sequence[int]) -> str:
    return f"label {','.join(map(str, labels))}"


def _format_names(names: frozenset[str]) -> str:
    return " and ".join(map(repr, sorted(names)))


def _make_structure_question(labels: Sequence[int], selections: list[frozenset[str]]) -> ChoiceNeeded:
    counts = Counter(name for names in selections for name in sorted(names))
    return ChoiceNeeded(
        f"The files give {_format_labels(labels)} to different segments. Which structure is to be modelled?",
        "structures",
        tuple(Choice(f"{name} (in {count} of {len(selections)})", (name,)) for name, count in counts.most_common()),
    )
