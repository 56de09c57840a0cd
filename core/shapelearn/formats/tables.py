"""Reading delimited text with delimiter detection, and writing CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import TextIO

from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats.text_lines import read_utf8_text

# Matches either decimal mark, with or without thousands separators.
_NUMBER = re.compile(r"[-+−]?(?:\d[\d.,]*(?:['’\xa0\u202f]\d{3}[\d.,]*)*|[.,]\d+)(?:[eE][-+−]?\d+)?")
_DELIMITERS = "\t;,| "
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_DELIMITER_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*')
_MAX_LINES_PER_ROW = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@dataclass(frozen=True)
class TextTable:
    """The cells of each non-blank line, by line number."""

    rows: dict[int, list[str]]
    delimiter: str
    is_terminated: bool = True
    """False if the last row has no line ending, so that it can be truncated."""


def is_numeric(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def normalise_row(values: Iterable[object]) -> list[str]:
    """Return `values` as stripped strings, without trailing blank cells."""
    cells = ["" if value is None else str(value).replace("\0", "").strip() for value in values]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def read_table(path: Path) -> TextTable:
    """Split the file at the delimiter that it declares, or else at the one that best fits its lines."""
    lines = read_utf8_text(path).split("\n")
    if declaration := _DELIMITER_DECLARATION.fullmatch(lines[0]):
        lines[0] = ""
    try:
        delimiter = declaration[1] if declaration else _detect_delimiter(lines)
        rows = {number: cells for number, cells in _split_rows(lines, delimiter) if cells}
    except (csv.Error, ValueError) as error:
        raise InvalidShapeError(f"it is not a table of text: {error}") from error
    return TextTable(rows, delimiter, is_terminated=not lines[-1].strip())


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV in UTF-8, with numbers in full precision and text escaped against formula evaluation."""
    try:
        with Path(path).open("w", encoding="utf-8", newline="") as file:
            _write_rows(file, header, rows)
    except OSError as error:
        raise ShapelearnError(f"Cannot write {path}: {error.strerror or error}.") from error


def format_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Return the text that `write_table` writes."""
    buffer = StringIO(newline="")
    _write_rows(buffer, header, rows)
    return buffer.getvalue()


def _write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_add_formula_guard, header))
    writer.writerows(map(_add_formula_guard, row) for row in rows)


def remove_formula_guard(cell: str) -> str:
    """Undo the apostrophe that `write_table` puts before text that a spreadsheet would evaluate."""
    return cell[1:] if cell.startswith("'") and cell[1:2] in _FORMULA_STARTS else cell


def _add_formula_guard(cell: object) -> object:
    if not isinstance(cell, str) or _PLAIN_NUMBER.fullmatch(cell):
        return cell
    return f"'{cell}" if cell[:1] in _FORMULA_STARTS or cell.lstrip()[:1] in _FORMULA_STARTS else cell


def _split_rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line number and its cells."""
    index = 0
    while index < len(lines):
        line = lines[index]
        line_count = _count_row_lines(lines, index, delimiter) if line.count('"') % 2 else 1
        if line_count > 1:
            line = " ".join(lines[index : index + line_count])
        if delimiter == " ":
            line = line.replace("\t", " ").strip()
        # One reader per row stops an unmatched quote from consuming the following lines.
        yield index + 1, normalise_row(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        index += line_count


def _count_row_lines(lines: list[str], index: int, delimiter: str) -> int:
    """Return the line count of the row at `index`. It exceeds 1 only for a properly closed quoted cell."""
    reader = csv.reader(lines[index : index + _MAX_LINES_PER_ROW], delimiter=delimiter, strict=True)
    try:
        next(reader)
    except csv.Error:
        return 1
    return reader.line_num


def _detect_delimiter(lines: list[str]) -> str:
    nonblank_lines = [line for line in lines if line.strip()]
    sample = nonblank_lines[:: 1 + len(nonblank_lines) // 12]
    # A delimiter that splits the header and every row equally is accepted, regardless of numbers within cells.
    if nonblank_lines and not re.search(r"\b\d", nonblank_lines[0]):
        for delimiter in _DELIMITERS.strip(" "):
            rows = [next(csv.reader([line], delimiter=delimiter)) for line in sample]
            has_equal_widths = len(set(map(len, rows))) == 1
            if has_equal_widths and len(normalise_row(rows[0])) > 1 and not rows[0][0].endswith((",", ";")):
                return delimiter
    return max(_DELIMITERS, key=lambda delimiter: _score_delimiter(sample, delimiter))


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[float, bool, int]:
    """Return a sort key that is highest for the delimiter that splits `lines` into the most numeric cells."""
    rows = [list(filter(None, cells)) for _, cells in _split_rows(lines, delimiter)]
    rows = [cells for cells in rows if len(cells) > 1]
    numeric_counts = [sum(map(is_numeric, cells)) for cells in rows]
    numeric_score = sum(count / len(cells) for count, cells in zip(numeric_counts, rows, strict=True) if count > 1)
    # Titles and names contain spaces, so without numbers any other delimiter is more likely.
    return numeric_score, delimiter != " " and 2 * len(rows) > len(lines), len(rows)
