"""Apply scales to pixel coordinates, so that scaled and unscaled shapes are never compared by size."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError, ShapelearnError
from shapelearn.formats.metadata_tables import read_subject_table
from shapelearn.formats.missing_values import is_missing_value
from shapelearn.formats.tables import is_numeric
from shapelearn.loading.names import build_name_finder
from shapelearn.loading.options import InputOptions
from shapelearn.loading.sources import SubjectSource
from shapelearn.loading.table_records import parse_scale

# A unit may follow, as in "Scale (mm/px)". Pixels per length is the reciprocal, so it is not assumed.
_SCALE_TITLE = re.compile(r"scale(\s*[(\[](?!\s*p(ix|x)).*[)\]])?", re.IGNORECASE)


def apply_scales(sources: list[SubjectSource], options: InputOptions) -> tuple[list[SubjectSource], bool]:
    """Return `sources` with their final scales, and whether their sizes are comparable."""
    table_scales = (
        _read_scale_table(Path(options.scale_table), options.scale_column, sources) if options.scale_table else {}
    )
    sources = [_apply_scale(source, table_scales.get(source.name), options.pixel_size) for source in sources]
    valid_sources = [source for source in sources if not isinstance(source.contents, InvalidShapeError)]
    unscaled_sources = [source for source in valid_sources if source.scale is None and source.units != "mm"]
    if not unscaled_sources or not any(source.scale for source in valid_sources):
        return sources, True
    if options.unscaled is None:
        raise ChoiceNeeded(
            f"{len(unscaled_sources)} of {len(valid_sources)} shapes, such as {unscaled_sources[0].name}, have no "
            "scale, so their sizes cannot be compared with the others'. What should be done with them?",
            "unscaled",
            (
                Choice("leave them out", "skip"),
                Choice("keep them, and model shape without size", "keep"),
            ),
        )
    if options.unscaled == "keep":
        return sources, False
    error, excluded_sources = InvalidShapeError("it has no scale, and the others have"), set(unscaled_sources)
    return [replace(source, contents=error) if source in excluded_sources else source for source in sources], True


def _apply_scale(source: SubjectSource, table_scale: float | None, pixel_size: float | None) -> SubjectSource:
    if table_scale:
        return replace(source, scale=table_scale, units="" if source.units == "mm" else source.units)
    is_in_pixels = source.is_planar and source.units != "mm"
    return replace(source, scale=source.scale or (pixel_size if is_in_pixels else None))


def _read_scale_table(path: Path, column: str | None, sources: list[SubjectSource]) -> dict[str, float]:
    names = {source.name for source in sources}
    find_name = build_name_finder(names)
    header, rows = read_subject_table(path, lambda cell: find_name(cell) is not None)
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    subjects = {title: [find_name(cell) or "" for cell in cells] for title, cells in columns.items()}
    key_title = max(header, key=lambda title: _score_key_column(columns[title], subjects[title]))
    numeric_titles = [title for title in header if title != key_title and any(map(is_numeric, columns[title]))]
    if names.isdisjoint(subjects[key_title]) or not numeric_titles:
        raise ShapelearnError(f"{path} needs a column of the shapes' names, such as {min(names)}, and one of scales.")
    column = column or next((title for title in numeric_titles if _SCALE_TITLE.fullmatch(title)), None)
    if column not in numeric_titles:
        choices = tuple(Choice(title, title) for title in numeric_titles)
        raise ChoiceNeeded(f"Which column of {path.name} holds the length of a pixel?", "scale_column", choices)
    scales: dict[str, float] = {}
    for name, cell in zip(subjects[key_title], columns[column], strict=True):
        if name not in names or is_missing_value(cell):
            continue
        try:
            scale = parse_scale(cell)
        except InvalidShapeError as error:
            raise ShapelearnError(f"{path}, {name}: {error.message}.") from error
        if scales.setdefault(name, scale) != scale:
            raise ShapelearnError(f"{path}, {name}: two rows give it different scales.")
    return scales


def _score_key_column(cells: Sequence[str], subjects: Sequence[str]) -> tuple[int, int]:
    """Return the counts of matched and exactly matched subjects. Row numbers can match zero-padded names."""
    return len(set(subjects) - {""}), len(set(subjects) & set(cells))
