"""Recognise input files, even if edited or moved, so that no output overwrites one.

A set of fingerprints holds the digests of each input's `FileRecord`, and a digest of its path relative to the study,
which still matches when the directory that holds both is moved. It also marks outputs that resemble an input.
"""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path

from shapelearn.compute.input_log import FileRecord, compute_digest, describe_file, input_log
from shapelearn.errors import ShapelearnError
from shapelearn.loading.cohort import Cohort

_cohort_log_indices: set[int] = set()
_output_fingerprints: set[str] = set()


def compute_fingerprints(paths: Iterable[Path]) -> frozenset[str]:
    """Return the fingerprints of the files at `paths`. A directory contributes the files directly in it."""
    files = (file for path in paths for file in (path.iterdir() if path.is_dir() else [path]))
    return _collect_digests(filter(None, map(describe_file, files)))


def attach_input_fingerprints[**Parameters](load: Callable[Parameters, Cohort]) -> Callable[Parameters, Cohort]:
    """Decorate `load` so that its cohort has the fingerprints of every file that it opened."""

    @wraps(load)
    def load_with_fingerprints(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Cohort:
        start_index = len(input_log)
        try:
            cohort = load(*arguments, **keywords)
        finally:
            _cohort_log_indices.update(range(start_index, len(input_log)))
        return replace(cohort, fingerprints=cohort.fingerprints | _collect_digests(input_log[start_index:]))

    return load_with_fingerprints


def get_logged_fingerprints(start_index: int, end_index: int) -> frozenset[str]:
    """Return the fingerprints of a range of `input_log`, except cohorts' files, which may be another study's."""
    indices = range(start_index, end_index)
    return _collect_digests(input_log[index] for index in indices if index not in _cohort_log_indices)


def add_relative_fingerprints(fingerprints: frozenset[str], study_path: Path) -> frozenset[str]:
    """Return `fingerprints`, with the paths relative to `study_path` of the files that this process has read."""
    records = (record for record in set(input_log) if record.version_digest in fingerprints)
    return fingerprints.union(*(_compute_relative_digests(record, study_path) for record in records))


def reject_input_paths(paths: Iterable[Path], fingerprints: Collection[str], study_path: Path | None = None) -> None:
    """Raise if this process has read any of `paths`, or if one matches `fingerprints`."""
    if not (records := {path: record for path in paths if (record := describe_file(path))}):
        return
    known_digests = _collect_digests(input_log).union(fingerprints, _output_fingerprints)
    for path, record in records.items():
        is_output = _compute_output_digest(record) in known_digests
        if record.version_digest in known_digests or (
            not is_output and _resembles_input(record, known_digests, study_path)
        ):
            raise ShapelearnError(f"{path} is one of the input files, so it is kept. Choose another output path.")


def mark_outputs(paths: Iterable[Path], fingerprints: Collection[str], study_path: Path | None) -> frozenset[str]:
    """Return the fingerprints that let newly written `paths` be replaced, if they resemble inputs.

    An export can have the same bytes as an input, or the path of an input that has been removed.
    """
    input_digests = _collect_digests(input_log).union(fingerprints)
    records = filter(None, map(describe_file, paths))
    output_digests = {
        _compute_output_digest(record) for record in records if _resembles_input(record, input_digests, study_path)
    }
    _output_fingerprints.update(output_digests)
    return frozenset(output_digests)


def _collect_digests(records: Iterable[FileRecord]) -> frozenset[str]:
    return frozenset(digest for record in set(records) for digest in (record.version_digest, *record.alias_digests))


def _resembles_input(record: FileRecord, known_digests: frozenset[str], study_path: Path | None) -> bool:
    return not known_digests.isdisjoint(record.alias_digests | _compute_relative_digests(record, study_path))


def _compute_output_digest(record: FileRecord) -> str:
    return compute_digest("output", record.version_digest)


def _compute_relative_digests(record: FileRecord, study_path: Path | None) -> set[str]:
    # On Windows there is no relative path between two drives.
    with suppress(ValueError):
        if study_path:
            relative_path = os.path.relpath(record.path, study_path.parent)
            return {compute_digest("relative", Path(relative_path).as_posix())}
    return set()
