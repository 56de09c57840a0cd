"""The SQLite file of a study. Every write is a transaction, so a killed process loses no earlier write."""

import io
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from shapelearn.errors import Remedy, ShapelearnError
from shapelearn.shapes.arrays import Array

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"ShpL")
_CORRUPT_FILE_MESSAGE = (
    "The study {} is damaged or truncated, perhaps by a copy that did not finish. It was not changed."
)
_WINDOWS_LOCK_ERRORS = (5, 32, 33)
"""ERROR_ACCESS_DENIED, which replacing an open file gives, ERROR_SHARING_VIOLATION and ERROR_LOCK_VIOLATION."""
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE entries (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE subjects (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE parts (subject TEXT, part TEXT, kind TEXT NOT NULL, arrays BLOB NOT NULL, PRIMARY KEY (subject, part));
CREATE TABLE maps (subject TEXT, part TEXT, arrays BLOB, failure TEXT, PRIMARY KEY (subject, part));
CREATE TABLE runs (number INTEGER PRIMARY KEY AUTOINCREMENT, json TEXT NOT NULL);
CREATE TABLE checkpoints (run INTEGER PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE results (run INTEGER PRIMARY KEY, json TEXT NOT NULL, arrays BLOB NOT NULL);
"""


@contextmanager
def open_transaction(path: Path, display_path: Path | None = None) -> Iterator[sqlite3.Connection]:
    """Yield a new connection, which commits when the block ends. Errors name `display_path` if it is given."""
    try:
        with (
            closing(_open_connection(path)) as connection,
            connection,
        ):
            connection.execute("PRAGMA secure_delete = ON")
            yield connection
            if connection.total_changes:
                # Format 1 is a subset of format 2, so the first write only updates the version.
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    except sqlite3.Error as error:
        raise ShapelearnError(_format_sqlite_error(error, display_path or path)) from error


def _open_connection(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{to_sqlite_uri(path.absolute().as_uri())}?mode=rw", uri=True, timeout=30)


def to_sqlite_uri(file_uri: str) -> str:
    """Return `file_uri` for SQLite, which rejects a host name and takes a UNC path as file:////server/share."""
    return file_uri if file_uri.startswith("file:///") else file_uri.replace("file://", "file:////", 1)


def make_write_error(path: Path | None, error: OSError) -> ShapelearnError:
    """Return the error to raise when writing `path` fails with `error`."""
    if getattr(error, "winerror", None) in _WINDOWS_LOCK_ERRORS:
        cause = "it is open in another program, or access is denied. Close it there and try again"
    else:
        cause = os.strerror(error.errno) if error.errno else str(error)
    return ShapelearnError(f"Cannot write {path}: {cause}. No file was changed.")


def _format_sqlite_error(error: sqlite3.Error, path: Path) -> str:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL:
            return f"Cannot write to {path}: the disk is full. What was saved is safe. Free some space, and try again."
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN if path.exists():
            return f"Cannot write to {path}: it, or its directory, is read-only. Copy it to a writable directory."
        case sqlite3.SQLITE_CANTOPEN:
            return f"The study {path} is no longer there. Put it back, and try again."
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return _CORRUPT_FILE_MESSAGE.format(path)
        case sqlite3.SQLITE_BUSY:
            return f"Another program is writing to {path}. Try again when it has finished."
    return f"Cannot use the study {path}: {error}."


def check_format(path: Path) -> None:
    """Raise `ShapelearnError` unless `path` is an intact study in a supported format."""
    if not path.is_file():
        raise ShapelearnError(f"There is no study {path}.")
    if not is_study(path):
        raise ShapelearnError(f"{path} is not a shapelearn study.")
    with open_transaction(path) as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        # SQLite does not detect a truncated last page.
        if path.stat().st_size % connection.execute("PRAGMA page_size").fetchone()[0]:
            raise ShapelearnError(_CORRUPT_FILE_MESSAGE.format(path))
    if version > FORMAT_VERSION:
        raise ShapelearnError(f"{path} was saved by a newer shapelearn (study format {version}). Upgrade to open it.")


def is_study(path: Path) -> bool:
    """Return whether the header of `path` has a study's application ID, whatever its name."""
    try:
        with path.open("rb") as file:
            return int.from_bytes(file.read(72)[68:]) == _APPLICATION_ID
    except OSError:
        return False


def check_writable(path: Path, overwrite: bool) -> None:
    """Raise `ShapelearnError` if `path` is a directory, or exists and `overwrite` is False."""
    if path.is_dir():
        raise ShapelearnError(
            f"{path} is a directory. Give the study a file name, such as {path / 'study.shapelearn'}."
        )
    if path.exists() and not overwrite:
        raise ShapelearnError(f"{path} already exists. Choose another name.", Remedy("replace it", "overwrite", True))


@contextmanager
def create_draft_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an empty file, which replaces `path` once the block has filled it."""
    check_writable(path, overwrite)
    draft_path = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft_path.write_bytes(b"")
        try:
            yield draft_path
            # A journal left by a killed process would be replayed into the new file.
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            draft_path.replace(path)
        finally:
            draft_path.unlink(missing_ok=True)
    except OSError as error:
        raise make_write_error(path, error) from error


@contextmanager
def create_database(path: Path, overwrite: bool) -> Iterator[sqlite3.Connection]:
    """Yield a connection to a new, empty study, which replaces `path` only once the block succeeds."""
    with create_draft_file(path, overwrite) as draft_path, open_transaction(draft_path, path) as connection:
        connection.executescript("PRAGMA journal_mode = OFF;" + _SCHEMA)
        yield connection


def serialise_arrays(*arrays: Array) -> bytes:
    """Return `arrays` concatenated in NumPy's .npy format."""
    buffer = io.BytesIO()
    for array in arrays:
        np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def deserialise_arrays(blob: bytes) -> list[Array]:
    """Return the arrays in a `blob` from `serialise_arrays`."""
    buffer, arrays = io.BytesIO(blob), []
    try:
        while buffer.tell() < len(blob):
            arrays.append(np.lib.format.read_array(buffer, allow_pickle=False))
    except ValueError as error:
        raise sqlite3.DataError("an array in it is damaged") from error
    return arrays
