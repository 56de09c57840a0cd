"""Find the files that the input paths and pattern select."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shapelearn.errors import ChoiceNeeded, InvalidParameterError, ShapelearnError
from shapelearn.formats.nifti import find_pair_header
from shapelearn.formats.registry import FileContents, FileFormat, FormatPriority, detect_format, may_be_dicom
from shapelearn.shapes.file_contents import PointTable

_DOCUMENTATION_FILE = re.compile(r"(readme|licen[cs]e|notes?|changelog)\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class InputFile:
    """A file that may contain shapes, and how it was found."""

    path: Path
    root: Path
    """The input directory that it was found in, or its parent if the user named the file."""
    is_explicit: bool = False
    """Whether the user named this file, in which case it is never ignored."""
    is_nested: bool = False
    """Whether it is in a subdirectory that no pattern selected, in which case it may be one slice of a subject."""

    @cached_property
    def format(self) -> FileFormat | None:
        return detect_format(self.path)

    @property
    def content_type(self) -> type[FileContents] | None:
        return self.format.content_type if self.format else None

    @property
    def priority(self) -> FormatPriority:
        return self.format.priority if self.format else FormatPriority.COMMON

    @property
    def is_table(self) -> bool:
        return self.content_type is PointTable

    @contextmanager
    def annotate_questions(self) -> Iterator[None]:
        """Prefix the file's name to any `ChoiceNeeded` that is raised in the block."""
        try:
            yield
        except ChoiceNeeded as error:
            raise ChoiceNeeded(f"{self.path.name}: {error.question}", error.option, error.choices) from None


@contextmanager
def translate_os_errors() -> Iterator[None]:
    """Convert an `OSError` that names a path, such as an unreadable directory, to a `ShapelearnError`."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise ShapelearnError(f"Cannot read {error.filename}: {error.strerror}.") from error


def find_files(inputs: Sequence[str | Path], pattern: str | None) -> tuple[list[InputFile], list[Path]]:
    """Return the distinct files that may contain shapes, and the other paths that were seen and ignored."""
    if not inputs:
        raise ShapelearnError("No input was given: name a directory of shapes, or their files.")
    files: dict[Path, InputFile] = {}
    ignored_paths: list[Path] = []
    for input_path in inputs:
        # Symbolic links are not resolved, because subjects are named after the link.
        path = Path(os.path.normpath(Path(input_path).expanduser().absolute()))
        if path.is_dir():
            input_files, other_paths = _search_directory(path, pattern)
            ignored_paths += other_paths
        elif path.exists():
            input_files = [InputFile(find_pair_header(path) or path, path.parent, is_explicit=True)]
        else:
            raise ShapelearnError(f"There is no file or directory {input_path}.")
        for file in input_files:
            files.setdefault(file.path, file)
    return list(files.values()), ignored_paths


def find_subdirectory_tables(directory: Path) -> list[InputFile]:
    """Return the tables in the immediate subdirectories of `directory`, which may be the subjects' slice files."""
    subdirectories = [path for path in sorted(directory.iterdir()) if path.is_dir() and not _is_hidden(path.name)]
    return [
        InputFile(path, directory, is_nested=True)
        for subdirectory in subdirectories
        for path in sorted(subdirectory.iterdir())
        if _may_contain_shape(path) and _is_table(path)
    ]


def find_dicom_candidates(paths: Sequence[Path], is_recursive: bool) -> list[InputFile]:
    """Return the files among `paths` that may be DICOM, searching the directories too if `is_recursive`."""
    candidates = []
    for path in paths:
        is_directory = path.is_dir()
        if _is_hidden(path.name) or (is_directory and not is_recursive):
            continue
        for file in sorted(path.rglob("*")) if is_directory else [path]:
            if not _is_hidden(file.name) and may_be_dicom(file) and file.is_file():
                candidates.append(InputFile(file, path.parent, is_nested=is_directory))
    return candidates


def _search_directory(directory: Path, pattern: str | None) -> tuple[list[InputFile], list[Path]]:
    listed_paths = directory.iterdir() if pattern is None else _glob_files(directory, pattern)
    paths = sorted({find_pair_header(path) or path for path in listed_paths})
    selected = dict.fromkeys(filter(_may_contain_shape, paths))
    return [InputFile(path, directory) for path in selected], [path for path in paths if path not in selected]


def _glob_files(directory: Path, pattern: str) -> Iterator[Path]:
    if not pattern.strip("./") or Path(pattern).is_absolute():
        raise InvalidParameterError("pattern", pattern, expected="a glob relative to the input, such as '*/left.ply'")
    try:
        for path in directory.rglob(pattern):
            if not path.is_dir() and not any(map(_is_hidden, path.relative_to(directory).parent.parts)):
                yield path
    except ValueError as error:
        raise InvalidParameterError("pattern", pattern, reason=f"{pattern!r} is invalid: {error}") from error


def _may_contain_shape(path: Path) -> bool:
    is_ignored = _is_hidden(path.name) or _DOCUMENTATION_FILE.fullmatch(path.name)
    # A broken link is included so that it is reported: git-annex files are broken links until they are fetched.
    return not is_ignored and detect_format(path) is not None and (path.is_file() or not path.exists())


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _is_table(path: Path) -> bool:
    file_format = detect_format(path)
    return (
        file_format is not None
        and file_format.content_type is PointTable
        and file_format.priority == FormatPriority.COMMON
    )
