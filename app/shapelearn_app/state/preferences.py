"""Settings that persist between launches, study locks, and the directory of unsaved studies."""

from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

from PySide6.QtCore import QByteArray, QLockFile, QSettings, QStandardPaths

STUDY_SUFFIX = ".shapelearn"
_MAX_RECENT_COUNT = 8


class Preferences:
    """An INI file and the unsaved studies in `directory` (default: the application's data directory)."""

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory or Path(
            QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation)
        )
        self._settings = QSettings(str(self.directory / "preferences.ini"), QSettings.Format.IniFormat)

    def get_value(self, key: str, default: Any) -> Any:
        """Return the value stored under `key`, converted to the type of `default`."""
        if isinstance(default, QByteArray):
            return self._settings.value(key, default)
        return self._settings.value(key, default, type(default))

    def set_value(self, key: str, value: Any) -> None:
        self._settings.setValue(key, value)
        self._settings.sync()

    def list_recent_studies(self) -> list[Path]:
        return [path for path in map(Path, self.get_value("recent", [])) if path.is_file()]

    def add_recent_study(self, study_path: Path) -> None:
        self.set_value(
            "recent", list(map(str, dict.fromkeys([study_path, *self.list_recent_studies()])))[:_MAX_RECENT_COUNT]
        )

    def create_unsaved_path(self, title: str) -> Path:
        """Create a unique directory for an unsaved study, and return the path of its file."""
        directory = self.directory / "unsaved" / f"{datetime.now():%Y-%m-%d %H.%M} {uuid4().hex[:6]}"
        directory.mkdir(parents=True)
        return directory / f"{title[:60]}{STUDY_SUFFIX}"

    def is_unsaved(self, study_path: Path) -> bool:
        return study_path.resolve().parent.parent == (self.directory / "unsaved").resolve()

    def find_recoverable_studies(self) -> list[Path]:
        """Return the unsaved studies that no running window has locked, newest first."""
        recoverable_paths = []
        for study_path in sorted(self.directory.glob(f"unsaved/*/*{STUDY_SUFFIX}"), reverse=True):
            if lock := self.acquire_lock(study_path):
                lock.unlock()
                recoverable_paths.append(study_path)
        return recoverable_paths

    def acquire_lock(self, study_path: Path) -> QLockFile | None:
        """Return a lock that expires with this process, or None if another window has locked `study_path`."""
        (lock_directory := self.directory / "locks").mkdir(parents=True, exist_ok=True)
        lock = QLockFile(str(lock_directory / sha256(bytes(study_path.resolve())).hexdigest()[:16]))
        lock.setStaleLockTime(0)
        lock.tryLock(0)
        return None if lock.error() == QLockFile.LockError.LockFailedError else lock
