"""The process-wide log of every file that a reader has opened.

An audit hook sees each `open`, in any thread and inside any library, so no reader has to report its files. Readers
that call native code are covered because `read_file` opens the file before it calls them.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

_READER_PACKAGE = "shapelearn.formats."
_HASHED_BYTE_COUNT = 1 << 16


@dataclass(frozen=True)
class FileRecord:
    """The identity of one version of a file. Every field but `path` is a digest."""

    path: Path
    version_digest: str
    """The digest of the path, size and modification time, which matches only the unmodified file."""
    alias_digests: frozenset[str]
    """Digests of the content, of the path, and of the inode and name. One still matches after an edit or a move."""


input_log: list[FileRecord] = []
"""Append-only, so that a slice from an earlier length holds the files opened since."""
_records_by_version: dict[str, FileRecord] = {}
_is_paused: ContextVar[bool] = ContextVar("is_input_log_paused", default=False)


@contextmanager
def pause_input_log() -> Iterator[None]:
    """Suspend logging in the calling thread, as when it detects a format or writes a temporary file."""
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


def compute_digest(*fields: object) -> str:
    return hashlib.sha256(repr(fields).encode()).hexdigest()[:20]


@pause_input_log()
def describe_file(path: Path) -> FileRecord | None:
    """Return the record of `path`, or None if it is not a regular file."""
    with suppress(OSError, ValueError):
        if not path.is_file():
            return None
        path = path.resolve()
        status, location = path.stat(), os.path.normcase(path)
        version_digest = compute_digest(location, status.st_size, status.st_mtime_ns)
        if record := _records_by_version.get(version_digest):
            return record
        aliases = {compute_digest(location)}
        if status.st_ino:
            # File systems reuse the inodes of deleted files, so the name must match too.
            aliases.add(compute_digest(status.st_dev, status.st_ino, path.name))
        if status.st_size:
            with suppress(OSError), path.open("rb") as file:
                aliases.add(hashlib.sha256(b"%d" % status.st_size + file.read(_HASHED_BYTE_COUNT)).hexdigest()[:20])
        return FileRecord(path, version_digest, frozenset(aliases))
    return None


def log_input(path: Path) -> None:
    if record := describe_file(path):
        input_log.append(_records_by_version.setdefault(record.version_digest, record))


def _is_inside_reader(frame: FrameType | None) -> bool:
    while frame:
        module_name = str(frame.f_globals.get("__name__"))
        if module_name.startswith("importlib."):
            return False
        if module_name.startswith(_READER_PACKAGE):
            return True
        frame = frame.f_back
    return False


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not _is_paused.get():
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_CREAT) and _is_inside_reader(sys._getframe()):
            log_input(Path(os.fsdecode(path)))


sys.addaudithook(_handle_audit_event)
