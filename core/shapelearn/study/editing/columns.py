"""Groups and other metadata of the subjects, as columns of text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from shapelearn.errors import ShapelearnError, format_truncated_list
from shapelearn.formats.metadata_tables import read_subject_table
from shapelearn.formats.spellings import unify_spellings
from shapelearn.loading.names import build_name_finder, get_file_stem
from shapelearn.study.editing.editor import Editor, omit_key, require_entry, validate_new_name


@dataclass(frozen=True)
class TableMatch:
    """How the rows of a table matched a study's subjects.

    Attributes
    ----------
    columns : tuple of str
        The columns that were read.
    unmatched_rows, unmatched_subjects : tuple of str
        The rows that name no subject, and the subjects that have no row.
    notes : tuple of str
        The spellings that were unified.
    """

    columns: tuple[str, ...]
    unmatched_rows: tuple[str, ...]
    unmatched_subjects: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        noun = "columns" if len(self.columns) > 1 else "column"
        lines = [f"Read the {noun} {', '.join(self.columns)}.", *self.notes]
        for title, names in (
            ("Rows with no shape", self.unmatched_rows),
            ("Shapes with no row", self.unmatched_subjects),
        ):
            if names:
                lines.append(f"{title} ({len(names)}): {', '.join(names)}.")
        return "\n".join(lines)


class Columns:
    """The metadata columns of a study, available as `Study.columns`."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    @property
    def all(self) -> Mapping[str, Mapping[str, str]]:
        """The values: by column, then by subject. A missing value has no entry."""
        return self._editor.state.columns

    def add(self, column: str) -> None:
        """Add an empty column called `column`."""
        self._editor.apply_change(
            "Add a column", columns={**self.all, validate_new_name(column, self.all, "column"): {}}
        )

    def delete(self, column: str) -> None:
        """Delete `column`, and erase its values from the file."""
        require_entry(self.all, column, "column")
        self._editor.apply_change(
            "Delete a column",
            columns=omit_key(self.all, column),
            unmatched_row_counts=omit_key(self._editor.state.unmatched_row_counts, column),
        )

    def set(self, column: str, subjects: str | Iterable[str], value: str) -> None:
        """Set the value of `subjects` in `column`. A blank `value` clears it."""
        values = {
            **require_entry(self.all, column, "column"),
            **dict.fromkeys(self._editor.validate_names(subjects), value.strip()),
        }
        self._editor.apply_change(f"Edit {column}", columns={**self.all, column: _drop_blank_values(values)})

    def read(self, path: str | Path) -> TableMatch:
        """Import columns from a table.

        Parameters
        ----------
        path : str or Path
            A table with a header row, and one column of subject names or file names.

        Returns
        -------
        TableMatch
        """
        columns, table_match = self.merge_table(path)
        counts = dict.fromkeys(table_match.columns, len(table_match.unmatched_rows))
        counts = {**self._editor.state.unmatched_row_counts, **counts}
        self._editor.apply_change("Import groups", columns=columns, unmatched_row_counts=counts)
        return table_match

    def count_unmatched_rows(self, columns: Iterable[str]) -> int:
        """Return the maximum number of rows that matched no subject when any of `columns` was read."""
        counts = self._editor.state.unmatched_row_counts
        return max((counts.get(column, 0) for column in columns), default=0)

    def merge_table(self, path: str | Path) -> tuple[dict[str, Mapping[str, str]], TableMatch]:
        """Return the columns that `read` would give for the table at `path`, without changing the study."""
        names = self._editor.names
        find_subject = build_name_finder(names)
        header, rows = read_subject_table(Path(path), lambda cell: find_subject(cell) is not None)

        def score_name_column(column_index: int) -> tuple[bool, int]:
            # Row numbers can match names without their leading zeros, so a column of exact matches ranks first.
            cells = {row[column_index] for row in rows if find_subject(row[column_index]) in names}
            exact_count = sum(cell in names or _get_cell_stem(cell) in names for cell in cells)
            return exact_count == len(cells) > len(rows) / 2, len(cells)

        name_index = max(range(len(header)), key=score_name_column)
        if find_subject(header[name_index]) in names:
            raise ShapelearnError(f"{path} needs a header row above {header[name_index]}, to name its columns.")
        rows_by_subject: dict[str, list[str]] = {}
        for row in rows:
            name = find_subject(row[name_index])
            if name and rows_by_subject.setdefault(name, row) != row:
                raise ShapelearnError(f"{path} has rows that disagree about {name}.")
        if not rows_by_subject or len(header) < 2:
            raise ShapelearnError(f"{path} needs a column of the shapes' names, such as {min(names)}, and one more.")
        table_columns, notes = {}, []
        for column_index, title in enumerate(header):
            if column_index != name_index:
                values = _drop_blank_values(
                    {**self.all.get(title, {}), **{name: row[column_index] for name, row in rows_by_subject.items()}}
                )
                spellings = unify_spellings(values.values())
                table_columns[title] = {name: spellings[value] for name, value in values.items()}
                if changes := [f"{old!r} as {new!r}" for old, new in spellings.items() if old != new]:
                    notes.append(f"In the column {title!r}, read {format_truncated_list(changes)}.")
        unmatched_rows = tuple(
            row[name_index] or "(blank)" for row in rows if find_subject(row[name_index]) not in names
        )
        table_match = TableMatch(
            tuple(table_columns), unmatched_rows, tuple(sorted(names - rows_by_subject.keys())), tuple(notes)
        )
        return {**self.all, **table_columns}, table_match


def _get_cell_stem(cell: str) -> str:
    return get_file_stem(Path(cell.replace("\\", "/")))


def _drop_blank_values(values: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}
