"""Morphologika's text files of landmarks."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats.missing_values import mask_sentinel_points
from shapelearn.formats.text_lines import (
    NumberedLine,
    format_point_lines,
    parse_count,
    parse_point_lines,
    read_first_bytes,
    read_nonblank_lines,
)
from shapelearn.formats.validation import make_corrupt_file_error
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Record, Records, number_landmarks


def matches_file(path: Path) -> bool:
    return b"[individuals]" in read_first_bytes(path).lower()


def read_records(path: Path) -> Records:
    sections: dict[str, list[NumberedLine]] = {}
    section: list[NumberedLine] = []
    block_starts: list[int] = []
    for line in read_nonblank_lines(path):
        if line[1].startswith("["):
            section = sections.setdefault(line[1][1:].partition("]")[0].strip().lower(), [])
        elif line[1].startswith("'"):
            if section is sections.get("rawpoints"):
                block_starts.append(len(section))
        else:
            section.append(line)
    required_sections = "individuals", "landmarks", "dimensions", "rawpoints"
    if missing_sections := [name for name in required_sections if not sections.get(name)]:
        raise make_corrupt_file_error(f"it has nothing under [{missing_sections[0]}]")
    individual_count, landmark_count, dim = (parse_count(sections[name][0]) for name in required_sections[:3])
    if dim not in (2, 3):
        raise make_corrupt_file_error(f"it claims {dim} dimensions")
    rows = sections["rawpoints"]
    block_starts = list(dict.fromkeys(block_starts))
    # The comment before each individual confines a lost or extra line to that individual.
    if len(rows) == individual_count * landmark_count:
        block_starts = list(range(0, len(rows), landmark_count))
    elif len(block_starts) != individual_count:
        raise make_corrupt_file_error(
            f"it has {len(rows)} points where it declares {individual_count * landmark_count}"
        )
    default_names = [str(number + 1) for number in range(individual_count)] if individual_count > 1 else [""]
    names = [text for _, text in sections.get("names", [])] or default_names
    if len(names) != individual_count:
        raise make_corrupt_file_error(f"it has {len(names)} names for {individual_count} individuals")
    records = []
    blocks = pairwise([*block_starts, len(rows)])
    for name, (start, stop), metadata in zip(names, blocks, _parse_labels(sections, individual_count), strict=True):
        try:
            points = mask_sentinel_points(parse_point_lines(rows[start:stop], landmark_count, (dim,)))
            records.append(Record(name, landmarks=number_landmarks(points), metadata=metadata))
        except InvalidShapeError as error:
            records.append(Record(name, error=error.message))
    return Records(records)


def _parse_labels(sections: Mapping[str, list[NumberedLine]], individual_count: int) -> list[dict[str, str]]:
    """Return each individual's values under [labelvalues] and [groups]. An incomplete section is ignored."""
    titles, values, groups = (
        [token for _, text in sections.get(name, []) for token in text.split()]
        for name in ("labels", "labelvalues", "groups")
    )
    columns = {title: values[index :: len(titles)] for index, title in enumerate(titles)}
    if len(values) != individual_count * len(titles):
        columns = {}
    # [groups] alternates a name with the number of consecutive individuals that have it.
    sizes = [int(size) for size in groups[1::2] if size.isdecimal()]
    if 2 * len(sizes) == len(groups) and sum(sizes) == individual_count:
        columns.setdefault("group", [name for name, size in zip(groups[::2], sizes, strict=True) for _ in range(size)])
    return [{title: cells[index] for title, cells in columns.items()} for index in range(individual_count)]


def write_landmarks(path: Path, specimens: Mapping[str, Array]) -> None:
    if invalid_names := [name for name in specimens if name.startswith(("[", "'"))]:
        raise ShapelearnError(f"Morphologika would parse the name {invalid_names[0]} as a heading or a comment.")
    landmark_count, dim = next(iter(specimens.values())).shape
    header_lines = [
        "[individuals]",
        len(specimens),
        "[landmarks]",
        landmark_count,
        "[dimensions]",
        dim,
        "[names]",
        *specimens,
    ]
    body = "".join(f"'{name}\n{format_point_lines(points)}" for name, points in specimens.items())
    path.write_text("\n".join(map(str, [*header_lines, "[rawpoints]", body])), encoding="utf-8")
