"""Read and write the tables of a study file. docs/study-file.md describes the format."""

import atexit
import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from threading import RLock, local
from typing import Any, NamedTuple
from uuid import uuid4
from weakref import WeakSet

from shapelearn.compute.input_log import input_log
from shapelearn.compute.progress import iterate_with_progress, report_progress
from shapelearn.domains.base import Sampling
from shapelearn.errors import ShapelearnError
from shapelearn.loading.cohort import Cohort, Skipped, Subject
from shapelearn.loading.fingerprints import add_relative_fingerprints, get_logged_fingerprints, reject_input_paths
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import get_parts
from shapelearn.study.state.run import Correspondence, Run, SparseCorrespondence
from shapelearn.study.state.study_state import StudyState, redact_names
from shapelearn.study.state.subject_variants import MapKey
from shapelearn.study.storage import schema
from shapelearn.study.storage.database import (
    check_format,
    create_database,
    create_draft_file,
    deserialise_arrays,
    is_study,
    open_transaction,
    serialise_arrays,
)

_logger = logging.getLogger(__name__)

_BACKUP_PAGES_PER_STEP = 4096
_STUDY_SUFFIX = ".shapelearn"
_UNRELATED_FILES_NOTE = "Passed over, as not "
"""Identifies the notes in which release 0.2.0 stored the names of unrelated files."""
_open_stores: WeakSet[Store] = WeakSet()


class _Revision(NamedTuple):
    study_id: str = ""
    """Constant for the life of the study."""
    edit_id: str = ""
    """Changes at every edit."""


class _ActiveTransaction(local):
    connection: sqlite3.Connection | None = None
    """The connection of the calling thread's write transaction, which its reads and writes join."""


class Store:
    """One study file. Each method opens its own connection, so any thread may call it."""

    def __init__(self, path: Path) -> None:
        check_format(path)
        self.path = path.resolve()
        self._lock = RLock()
        self._active = _ActiveTransaction()
        self._needs_vacuum = False
        self._log_index = len(input_log)
        """The files in `input_log` from this index on are not yet recorded in the study."""
        with open_transaction(self.path) as connection:
            self._revision = _read_revision(connection)
        _open_stores.add(self)

    @contextmanager
    def _open_for_reading(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection, unless another study has replaced the file since it was opened."""
        active_connection = self._active.connection
        with nullcontext(active_connection) if active_connection else open_transaction(self.path) as connection:
            if _read_revision(connection).study_id != self._revision.study_id:
                raise ShapelearnError(f"Another window or program has replaced {self.path}. Open it again.")
            yield connection

    @contextmanager
    def _open_for_writing(self, is_edit: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a write transaction. `is_edit` also advances the revision."""
        with self._lock, self.open_transaction() as connection:
            yield connection
            if is_edit:
                self._revision = _write_revision(connection, self._revision.study_id)

    @contextmanager
    def open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Make the writes in the block one transaction. A nested block joins the outer one.

        Raise `ShapelearnError` if another program has edited the study since it was read, as that edit would be lost.
        """
        with self._lock:
            if self._active.connection:
                yield self._active.connection
                return
            previous_revision = self._revision
            try:
                with open_transaction(self.path) as connection:
                    # Spilling would lock readers out until the commit.
                    connection.execute("PRAGMA cache_spill = OFF")
                    connection.execute("BEGIN IMMEDIATE")
                    if _read_revision(connection) != self._revision:
                        raise ShapelearnError(
                            f"Another window or program has changed {self.path}, so this change was not made. "
                            "Open the study again to continue."
                        )
                    self._active.connection = connection
                    yield connection
                    if self._needs_vacuum:
                        _remove_unrelated_names(connection)
                    log_index = len(input_log)
                    _add_fingerprints(connection, get_logged_fingerprints(self._log_index, log_index), self.path)
            except BaseException:
                self._revision = previous_revision
                raise
            finally:
                self._active.connection = None
            self._log_index = log_index
            if self._needs_vacuum:
                # secure_delete does not reach copies that page splits, or earlier releases, left in unused space.
                try:
                    with open_transaction(self.path) as connection:
                        connection.execute("VACUUM")
                    self._needs_vacuum = False
                except ShapelearnError as error:
                    _logger.info("VACUUM is deferred to the next write: %s", error)

    def record_inputs(self, fingerprints: frozenset[str] = frozenset()) -> None:
        """Store `fingerprints`, and those of the files read since the last write, unless the study is read-only."""
        logged_fingerprints = get_logged_fingerprints(self._log_index, len(input_log))
        try:
            if (
                fingerprints or logged_fingerprints
            ) and not fingerprints | logged_fingerprints <= self.read_fingerprints():
                with self._open_for_writing() as connection:
                    _add_fingerprints(connection, fingerprints, self.path)
        except ShapelearnError as error:
            _logger.info("The input files were not recorded: %s", error)

    @classmethod
    def create(cls, path: Path, cohort: Cohort, state: StudyState, overwrite: bool) -> Store:
        """Write a new study of `cohort` in `state` to `path`, and return its store."""
        fingerprints = _check_study_target(path, cohort.fingerprints, overwrite)
        with create_database(path.resolve(), overwrite) as connection:
            metadata = schema.InputMetadata(
                notes=tuple(cohort.stored_notes),
                skipped=cohort.skipped,
                corresponded=cohort.corresponded,
                sizes_comparable=cohort.sizes_comparable,
                options=cohort.options,
                point_order=cohort.point_order,
            )
            _write_entries(connection, [("input", schema.encode_input_metadata(metadata)), *schema.encode_state(state)])
            _add_fingerprints(connection, fingerprints, path.resolve())
            _write_revision(connection, uuid4().hex)
            for subject in iterate_with_progress("Saving", cohort.subjects):
                _write_subject(connection, subject)
        return cls(path)

    def check_copy_target(self, path: Path, overwrite: bool) -> frozenset[str]:
        """Raise `ShapelearnError` if `path` is an input. Return the fingerprints that a copy there would hold."""
        self.record_inputs()
        return _check_study_target(path, self.read_fingerprints(), overwrite, self.path)

    def move_to_copy(self, path: Path, overwrite: bool) -> None:
        """Copy the file to `path`, and use that from now on."""
        fingerprints = self.check_copy_target(path, overwrite)
        with create_draft_file(path.resolve(), overwrite) as draft_path, open_transaction(draft_path, path) as target:
            target.execute("PRAGMA journal_mode = OFF")
            with self._open_for_reading() as source:
                source.backup(
                    target,
                    pages=_BACKUP_PAGES_PER_STEP,
                    progress=lambda _, remaining, total: report_progress("Saving", 1 - remaining / total),
                )
            _remove_unrelated_names(target)
            _add_fingerprints(target, fingerprints, path.resolve())
            target.commit()
            # The backup copies unused space too, in which earlier releases left deleted values.
            target.execute("VACUUM")
        self.path = path.resolve()

    def add_cohort(self, cohort: Cohort, corresponded: bool, sizes_comparable: bool) -> None:
        """Append the subjects of `cohort`. `corresponded` and `sizes_comparable` describe the combined cohort."""
        metadata = self.read_input_metadata()
        names = {*self.read_names(), *(subject.name for subject in cohort.subjects)}
        skipped = {entry.name: entry for entry in (*metadata.skipped, *cohort.skipped)}
        metadata = replace(
            metadata,
            notes=(*metadata.notes, *(note for note in cohort.stored_notes if note not in metadata.notes)),
            skipped=tuple(entry for name, entry in skipped.items() if name not in names),
            corresponded=corresponded,
            sizes_comparable=sizes_comparable,
        )
        with self._open_for_writing(is_edit=True) as connection:
            _write_entries(connection, [("input", schema.encode_input_metadata(metadata))])
            _add_fingerprints(connection, cohort.fingerprints, self.path)
            for subject in cohort.subjects:
                _write_subject(connection, subject)

    def delete_subjects(self, names: frozenset[str]) -> None:
        """Delete the subjects `names`, their maps, the runs that include them, and their names in messages."""
        with self._open_for_writing(is_edit=True) as connection:
            has_mirror_maps = _has_table(connection, "mirror_maps")
            for table in ("parts", "maps", *(["mirror_maps"] if has_mirror_maps else [])):
                connection.executemany(f"DELETE FROM {table} WHERE subject = ?", zip(names))
            connection.executemany("DELETE FROM subjects WHERE name = ?", zip(names))
            run_numbers = [(run.number,) for run in self.read_runs() if not names.isdisjoint(run.plan.names)]
            for table, key in (("runs", "number"), ("checkpoints", "run"), ("results", "run")):
                connection.executemany(f"DELETE FROM {table} WHERE {key} = ?", run_numbers)
            for table in ("subjects", "results"):
                for row_id, text in connection.execute(f"SELECT rowid, json FROM {table}").fetchall():
                    values = json.loads(text)
                    warnings = [redact_names(warning, names) for warning in values["warnings"]]
                    if warnings != values["warnings"]:
                        text = json.dumps(values | {"warnings": warnings})
                        connection.execute(f"UPDATE {table} SET json = ? WHERE rowid = ?", (text, row_id))
            metadata = self.read_input_metadata()
            metadata = replace(
                metadata,
                notes=tuple(redact_names(note, names) for note in metadata.notes),
                skipped=tuple(_redact_skipped(entry, names) for entry in metadata.skipped if entry.name not in names),
            )
            _write_entries(connection, [("input", schema.encode_input_metadata(metadata))])
            self._needs_vacuum = True

    def read_fingerprints(self) -> frozenset[str]:
        """Return the fingerprints of the input files. Shapes that were created in memory have none."""
        with self._open_for_reading() as connection:
            return _read_fingerprints(connection)

    def collect_protected_fingerprints(self) -> frozenset[str]:
        """Return this study's fingerprints, with those of the other studies in its directory."""
        paths = (path for path in self.path.parent.glob(f"*{_STUDY_SUFFIX}") if path != self.path)
        return self.read_fingerprints().union(*map(_load_fingerprints, filter(is_study, paths)))

    def read_input_metadata(self) -> schema.InputMetadata:
        """Return what is stored about how the subjects were loaded."""
        with self._open_for_reading() as connection:
            return schema.decode_input_metadata(_read_entries(connection)["input"])

    def read_state(self) -> StudyState:
        """Return the user's choices."""
        with self._open_for_reading() as connection:
            return schema.decode_state(_read_entries(connection))

    def write_state(self, state: StudyState, previous: StudyState) -> None:
        """Store `state`, given that the file holds `previous`."""
        entries = list(schema.encode_state(state, previous))
        with self._open_for_writing(is_edit=True) as connection:
            _write_entries(connection, entries)
            self._needs_vacuum |= any(key.startswith("columns/") and value is None for key, value in entries)

    def read_names(self) -> tuple[str, ...]:
        """Return the subjects' names, in the order in which they were added."""
        with self._open_for_reading() as connection:
            return tuple(name for (name,) in connection.execute("SELECT name FROM subjects ORDER BY rowid"))

    def read_part_kinds(self, subject: str) -> dict[str, str]:
        """Return, by part name, the key in `schema.PART_TYPES` of each part of `subject`."""
        with self._open_for_reading() as connection:
            return dict(connection.execute("SELECT part, kind FROM parts WHERE subject = ? ORDER BY rowid", (subject,)))

    def read_subjects(self) -> list[Subject]:
        """Return every subject, with its shape."""
        query = "SELECT name, json, part, kind, arrays FROM subjects JOIN parts ON subject = name ORDER BY parts.rowid"
        with self._open_for_reading() as connection:
            rows = groupby(iterate_with_progress("Opening", connection.execute(query).fetchall()), itemgetter(0, 1))
            return [
                schema.decode_subject(
                    name,
                    json.loads(text),
                    [(part, kind, deserialise_arrays(blob)) for *_, part, kind, blob in part_rows],
                )
                for (name, text), part_rows in rows
            ]

    def read_maps(self) -> dict[MapKey, Array]:
        """Return the domain coordinates of the vertices of each parameterised surface."""
        with self._open_for_reading() as connection:
            query = "SELECT subject, part, arrays FROM maps WHERE failure IS NULL"
            # A study that began in format 1 stores the maps of mirror images in a separate table.
            if _has_table(connection, "mirror_maps"):
                query += " UNION ALL SELECT subject, part || '/mirrored', arrays FROM mirror_maps"
            return {(name, part): deserialise_arrays(blob)[0] for name, part, blob in connection.execute(query)}

    def read_map_failures(self) -> dict[MapKey, str]:
        """Return the reason for each parameterisation that failed."""
        with self._open_for_reading() as connection:
            rows = connection.execute("SELECT subject, part, failure FROM maps WHERE failure IS NOT NULL")
            return {(name, part): reason for name, part, reason in rows}

    def write_maps(self, maps: Mapping[MapKey, Array | str]) -> None:
        """Store each surface's domain coordinates, or the reason that it has none."""
        rows = [
            (*key, *((None, result) if isinstance(result, str) else (serialise_arrays(result), None)))
            for key, result in maps.items()
        ]
        with self._open_for_writing() as connection:
            connection.executemany("REPLACE INTO maps VALUES (?, ?, ?, ?)", rows)

    def read_runs(self) -> list[Run]:
        """Return every run, in order of number."""
        with self._open_for_reading() as connection:
            rows = connection.execute("SELECT number, json FROM runs ORDER BY number")
            return [schema.decode_run(number, json.loads(text)) for number, text in rows]

    def write_checkpoint(self, run: Run, sampling: Sampling) -> Run:
        """Store the `sampling` of an unfinished `run`. Return the run, with its number if it is new."""
        blob = serialise_arrays(sampling.cells, sampling.domain_coords)
        with self._open_for_writing() as connection:
            run = _write_run(connection, run)
            connection.execute("DELETE FROM results WHERE run = ?", (run.number,))
            connection.execute("REPLACE INTO checkpoints VALUES (?, ?)", (run.number, blob))
        return run

    def read_checkpoint(self, run: Run) -> Sampling:
        """Return the sampling of the checkpoint of `run`, or else of its result."""
        query = "SELECT arrays FROM checkpoints WHERE run = ?1 UNION ALL SELECT arrays FROM results WHERE run = ?1"
        with self._open_for_reading() as connection:
            return Sampling(*deserialise_arrays(connection.execute(query, (run.number,)).fetchone()[0])[:2])

    def write_result(self, correspondence: Correspondence) -> Run:
        """Store `correspondence` and its run. Return the run, with its number if it is new."""
        sparse_arrays = (
            (correspondence.present, *correspondence.state) if isinstance(correspondence, SparseCorrespondence) else ()
        )
        blob = serialise_arrays(
            correspondence.cells, correspondence.sampling.domain_coords, correspondence.points, *sparse_arrays
        )
        text = json.dumps({"bits": correspondence.bits, "warnings": correspondence.warnings})
        with self._open_for_writing() as connection:
            run = _write_run(connection, correspondence.run)
            if run.finished:
                connection.execute("DELETE FROM checkpoints WHERE run = ?", (run.number,))
            connection.execute("REPLACE INTO results VALUES (?, ?, ?)", (run.number, text, blob))
        return run

    def read_result(self, run: Run) -> Correspondence | None:
        """Return the stored correspondence of `run`, or None if it has only a checkpoint."""
        with self._open_for_reading() as connection:
            row = connection.execute("SELECT json, arrays FROM results WHERE run = ?", (run.number,)).fetchone()
            if row is None:
                return None
            metadata, (cells, domain_coords, points, *sparse_arrays) = json.loads(row[0]), deserialise_arrays(row[1])
        common_fields = run, Sampling(cells, domain_coords), points, metadata["bits"], tuple(metadata["warnings"])
        if sparse_arrays:
            return SparseCorrespondence(*common_fields, present=sparse_arrays[0], state=tuple(sparse_arrays[1:]))
        return Correspondence(*common_fields)


@atexit.register
def record_pending_inputs() -> None:
    """Record in each open study the files that were read after its last write, such as a group table."""
    for store in list(_open_stores):
        store.record_inputs()


def _check_study_target(
    path: Path, fingerprints: frozenset[str], overwrite: bool, study_path: Path | None = None
) -> frozenset[str]:
    """Raise `ShapelearnError` if `path` is an input. Return `fingerprints`, with those of a replaced study."""
    if is_study(path):
        return fingerprints | _load_fingerprints(path) if overwrite else fingerprints
    reject_input_paths([path], fingerprints, study_path)
    # It may be the input of another study. The suffix lets a study with a damaged header be replaced.
    if overwrite and path.is_file() and path.stat().st_size and path.suffix != _STUDY_SUFFIX:
        raise ShapelearnError(f"{path} is not a study, so it is kept. Save the study under another name.")
    return fingerprints


def _load_fingerprints(path: Path) -> frozenset[str]:
    """Return the fingerprints of the study at `path`, or none if it cannot be read."""
    try:
        with open_transaction(path) as connection:
            return _read_fingerprints(connection)
    except ShapelearnError as error:
        _logger.info("The input files of %s are unknown: %s", path, error)
        return frozenset()


def _has_table(connection: sqlite3.Connection, name: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


def _read_entries(connection: sqlite3.Connection) -> dict[str, Any]:
    query = "SELECT key, json FROM entries WHERE key != 'fingerprints'"
    entries = {key: json.loads(text) for key, text in connection.execute(query)}
    # Release 0.2.0 stored the names of unrelated files and unmatched rows.
    notes, choices = entries["input"]["notes"], entries["choices"]
    entries["input"]["notes"] = [note for note in notes if _UNRELATED_FILES_NOTE not in note]
    if unmatched_rows := choices.pop("unmatched_rows", None):
        choices["unmatched_row_counts"] = {column: len(rows) for column, rows in unmatched_rows.items()}
    return entries


def _remove_unrelated_names(connection: sqlite3.Connection) -> None:
    entries = _read_entries(connection)
    _write_entries(connection, [(key, entries[key]) for key in ("input", "choices")])


def _read_fingerprints(connection: sqlite3.Connection) -> frozenset[str]:
    row = connection.execute("SELECT json FROM entries WHERE key = 'fingerprints'").fetchone()
    return frozenset(json.loads(row[0]) if row else ())


def _add_fingerprints(connection: sqlite3.Connection, fingerprints: frozenset[str], study_path: Path) -> None:
    if fingerprints:
        merged = _read_fingerprints(connection) | add_relative_fingerprints(fingerprints, study_path)
        _write_entries(connection, [("fingerprints", sorted(merged))])


def _read_revision(connection: sqlite3.Connection) -> _Revision:
    row = connection.execute("SELECT json FROM entries WHERE key = 'revision'").fetchone()
    return _Revision(*json.loads(row[0])) if row else _Revision()


def _write_revision(connection: sqlite3.Connection, study_id: str) -> _Revision:
    revision = _Revision(study_id, uuid4().hex)
    _write_entries(connection, [("revision", revision)])
    return revision


def _write_entries(connection: sqlite3.Connection, entries: Iterable[tuple[str, Any]]) -> None:
    """Store each key and JSON value. A value of None deletes the key."""
    for key, value in entries:
        if value is None:
            connection.execute("DELETE FROM entries WHERE key = ?", (key,))
        else:
            connection.execute("REPLACE INTO entries VALUES (?, ?)", (key, json.dumps(value)))


def _write_run(connection: sqlite3.Connection, run: Run) -> Run:
    row = run.number or None, json.dumps(schema.encode_run(run))
    cursor = connection.execute("REPLACE INTO runs VALUES (?, ?)", row)
    return replace(run, number=cursor.lastrowid or run.number)


def _write_subject(connection: sqlite3.Connection, subject: Subject) -> None:
    metadata = schema.encode_subject_metadata(subject)
    connection.execute("INSERT INTO subjects VALUES (?, ?)", (subject.name, json.dumps(metadata)))
    # The contours and then the scan follow the arrays of the first part.
    extra_arrays = [*subject.contours, *([subject.scan.vertices, subject.scan.faces] if subject.scan else [])]
    for part, shape in get_parts(subject.shape).items():
        kind, arrays = schema.encode_part(shape)
        row = subject.name, part, kind, serialise_arrays(*arrays, *extra_arrays)
        connection.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", row)
        extra_arrays = []


def _redact_skipped(entry: Skipped, names: frozenset[str]) -> Skipped:
    remedies = tuple(replace(remedy, description=redact_names(remedy.description, names)) for remedy in entry.remedies)
    return replace(entry, reason=redact_names(entry.reason, names), remedies=remedies)
