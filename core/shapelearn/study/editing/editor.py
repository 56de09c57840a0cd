"""Apply edits to a study's state. Each is stored at once, and can be undone."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from shapelearn.errors import ShapelearnError, format_truncated_list
from shapelearn.study.state.study_state import StudyState
from shapelearn.study.storage.store import Store


class _UndoEntry(NamedTuple):
    title: str
    state: StudyState


class Editor:
    """The current state of a study, with its undo history.

    Attributes
    ----------
    state : StudyState
    names : frozenset of str
        Every subject in the study.
    lock : RLock
        Hold it to read and then change the state atomically.
    """

    def __init__(self, state: StudyState, names: Iterable[str], store: Store) -> None:
        self.state = state
        self.names = frozenset(names)
        self.lock = RLock()
        self._store = store
        self._undo_stack: list[_UndoEntry] = []
        self._redo_stack: list[_UndoEntry] = []

    @property
    def path(self) -> Path:
        """The file that edits are written to."""
        return self._store.path

    def apply_change(self, title: str, **fields: Any) -> None:
        """Replace `fields` of the state, as one edit called `title`. If it cannot be stored, nothing changes."""
        with self.lock:
            previous_state, new_state = self.state, replace(self.state, **fields)
            if new_state != previous_state:
                self._commit_state(new_state)
                self._undo_stack.append(_UndoEntry(title, previous_state))
                self._redo_stack.clear()

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Store all the edits made in the block, or none of them. Edits by other threads wait until it ends."""
        with self.lock:
            snapshot = self.state, self.names, list(self._undo_stack), list(self._redo_stack)
            try:
                with self._store.open_transaction():
                    yield
            except BaseException:
                self.state, self.names, self._undo_stack, self._redo_stack = snapshot
                raise

    def delete_subjects(self, names: frozenset[str]) -> None:
        """Erase the subjects `names`, and clear the undo history, whose states hold their values."""
        if names >= self.names:
            raise ShapelearnError("A study needs at least one shape, so they cannot all be deleted.")
        with self.open_transaction():
            self._store.delete_subjects(names)
            state = self.state.remove_subjects(names)
            start = state.settings.start
            if isinstance(start, int) and all(run.number != start for run in self._store.read_runs()):
                state = replace(state, settings=replace(state.settings, start=None))
            self._commit_state(state)
            self.names -= names
            self.clear_history()

    def clear_history(self) -> None:
        """Discard the undo and redo stacks."""
        self._undo_stack.clear()
        self._redo_stack.clear()

    def undo(self) -> None:
        """Revert the last edit, if there is one."""
        self._move_in_history(self._undo_stack, self._redo_stack)

    def redo(self) -> None:
        """Reapply the last undone edit, if there is one."""
        self._move_in_history(self._redo_stack, self._undo_stack)

    @property
    def undo_title(self) -> str | None:
        """The title of the edit that `undo` would revert."""
        return self._undo_stack[-1].title if self._undo_stack else None

    @property
    def redo_title(self) -> str | None:
        """The title of the edit that `redo` would reapply."""
        return self._redo_stack[-1].title if self._redo_stack else None

    def validate_names(self, names: str | Iterable[str]) -> frozenset[str]:
        """Return one subject name or several as a set. Raise `ShapelearnError` if any is not in the study."""
        selected = frozenset([names] if isinstance(names, str) else names)
        if unknown := sorted(selected - self.names):
            raise ShapelearnError(f"The study has no shape called {format_truncated_list(map(repr, unknown))}.")
        return selected

    def _move_in_history(self, source: list[_UndoEntry], target: list[_UndoEntry]) -> None:
        with self.lock:
            if source:
                previous_state = self.state
                self._commit_state(source[-1].state)
                target.append(_UndoEntry(source.pop().title, previous_state))

    def _commit_state(self, state: StudyState) -> None:
        self._store.write_state(state, previous=self.state)
        self.state = state


def validate_new_name(name: str, existing: Mapping[str, object], entry_kind: str) -> str:
    """Return `name` stripped. Raise `ShapelearnError` if it is blank or in `existing`."""
    name = name.strip()
    if not name:
        raise ShapelearnError(f"A {entry_kind} needs a name.")
    if name in existing:
        raise ShapelearnError(f"There is already a {entry_kind} called {name!r}.")
    return name


def require_entry[Value](entries: Mapping[str, Value], name: str, entry_kind: str) -> Value:
    """Return `entries[name]`. Raise `ShapelearnError`, naming `entry_kind`, if there is none."""
    if name not in entries:
        raise ShapelearnError(f"There is no {entry_kind} called {name!r}.")
    return entries[name]


def omit_key[Value](entries: Mapping[str, Value], name: str) -> dict[str, Value]:
    """Return a copy of `entries` without the key `name`."""
    return {key: value for key, value in entries.items() if key != name}
