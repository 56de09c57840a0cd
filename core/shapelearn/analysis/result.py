"""The interface of every analysis result. The report, the command line and the window need no code for each kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from shapelearn.analysis.figures import ReportFigure
from shapelearn.analysis.output import FileWriters, build_table_files
from shapelearn.stats.tables import FrozenResult, ResultTable


@dataclass(frozen=True, eq=False)
class AnalysisResult(FrozenResult, ABC):
    """An immutable result that provides its own text, tables, figures, JSON and files.

    Attributes
    ----------
    notes : tuple of str
        Caveats that must accompany the findings, such as the shapes that were excluded.
    references : mapping of str to str
        The full reference for each citation that `build_methods_text` may contain.
    """

    notes: tuple[str, ...] = field(default=(), kw_only=True)
    references: ClassVar[Mapping[str, str]] = {}

    @property
    @abstractmethod
    def title(self) -> str:
        """The heading under which the result is shown."""

    @property
    def label(self) -> str:
        """A short description that distinguishes the result from others of its kind in a list."""
        return self.title

    @property
    @abstractmethod
    def findings(self) -> tuple[str, ...]:
        """The result in sentences, the main one first."""

    @abstractmethod
    def tables(self) -> dict[str, ResultTable]:
        """Return all the numbers, by the stem of the CSV file that `write_tables` writes them to."""

    @abstractmethod
    def to_json(self) -> dict[str, object]:
        """Return the main numbers and the notes, as data that `json.dumps` accepts."""

    @abstractmethod
    def build_methods_text(self) -> str:
        """Return a paragraph that describes the method, for a publication."""

    def build_summary_tables(self) -> dict[str, ResultTable]:
        """Return the tables that are shown with the findings, by heading."""
        return {}

    def build_report_tables(self) -> dict[str, ResultTable]:
        """Return the tables that a report embeds as CSV. By default, these are all of `tables`."""
        return self.tables()

    def build_figures(self) -> list[ReportFigure]:
        """Return descriptions of the figures, which a report draws."""
        return []

    def build_files(self) -> FileWriters:
        """Return a writer for each output file, for `write_files`. By default, these write `tables` as CSV."""
        return build_table_files(self.tables())


def format_cell(cell: object) -> str:
    """Return a table's `cell` as text: a float to four significant digits, and None as a dash."""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e3 <= abs(cell) < 1e9 or cell.is_integer() else f"{cell:#.4g}"
    return "–" if cell is None else str(cell)


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
