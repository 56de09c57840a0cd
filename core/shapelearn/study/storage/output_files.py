"""Write a set of files atomically: all of them, or none."""

import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4

from shapelearn.compute.input_log import pause_input_log
from shapelearn.compute.progress import iterate_with_progress
from shapelearn.errors import Remedy, ShapelearnError
from shapelearn.loading.fingerprints import mark_outputs, reject_input_paths
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import split_cells
from shapelearn.study.storage.database import is_study, make_write_error
from shapelearn.study.storage.store import Store


class OutputExistsError(ShapelearnError):
    """Writing would replace the existing files `paths`."""

    def __init__(self, paths: list[Path]) -> None:
        remainder = f" and {len(paths) - 1} more files" if len(paths) > 1 else ""
        super().__init__(
            f"This would replace {paths[0]}{remainder}. Choose another output path.",
            Remedy("replace the existing files", "overwrite", True),
        )
        self.paths = paths


def list_part_directories(parts: Sequence[str], cells: Array) -> list[tuple[str, slice, Array]]:
    """Return each part's directory prefix, point slice and cells. A single part has no prefix."""
    if not parts:
        return [("", slice(None), cells)]
    return [(f"{name}/", *slice_and_cells) for name, slice_and_cells in zip(parts, split_cells(cells), strict=True)]


def check_output_paths(paths: list[Path], overwrite: bool) -> None:
    """Raise `ShapelearnError` if any of `paths` is a study, a directory or read-only, or needs `overwrite`."""
    existing_paths = [path for path in paths if path.exists()]
    if study_path := next(filter(is_study, existing_paths), None):
        raise ShapelearnError(f"{study_path} is a study. Write to another name.")
    if directory := next(filter(Path.is_dir, existing_paths), None):
        raise ShapelearnError(f"Cannot write {directory}: it is a directory.")
    if existing_paths and not overwrite:
        raise OutputExistsError(existing_paths)
    if read_only_path := next((path for path in existing_paths if not os.access(path, os.W_OK)), None):
        raise ShapelearnError(f"Cannot replace {read_only_path}: it is read-only. No file was changed.")


@pause_input_log()
def write_files_atomically(
    writers: Mapping[Path, Callable[[Path], object]],
    overwrite: bool,
    store: Store | None = None,
    stale: Collection[Path] = (),
    extra_inputs: frozenset[str] = frozenset(),
) -> list[Path]:
    """Write every file, and delete the `stale` ones, or change nothing.

    No file is replaced that this process has read, that is an input of `store`, or that matches `extra_inputs`.
    """
    fingerprints, study_path = extra_inputs, None
    if store:
        store.record_inputs(extra_inputs)
        fingerprints, study_path = fingerprints | store.collect_protected_fingerprints(), store.path
    path, draft_name = next(iter(writers), None), f".{uuid4().hex[:8]}.partial"
    try:
        reject_input_paths([*writers, *stale], fingerprints, study_path)
        check_output_paths([*writers, *stale], overwrite)
        with ExitStack() as cleanup:
            for directory in dict.fromkeys(path.parent for path in [*writers, *stale]):
                _make_draft_directory(directory / draft_name, cleanup)
            # No draft is renamed until all are written, so a full disk leaves the existing files unchanged.
            for path, write in iterate_with_progress("Writing", writers.items()):
                write(path.parent / draft_name / path.name)
            _swap_files(list(writers), stale, draft_name, cleanup)
    except ShapelearnError as error:
        # A writer knows only the draft's path, which the user never sees.
        error.message = error.message.replace(os.sep + draft_name, "")
        raise
    except OSError as error:
        raise make_write_error(path, error) from error
    output_fingerprints = mark_outputs(writers, fingerprints, study_path)
    if store:
        store.record_inputs(output_fingerprints)
    return list(writers)


def _make_draft_directory(directory: Path, cleanup: ExitStack) -> None:
    """Create `directory` with default permissions, unlike `tempfile`: on Windows, moved files keep them."""
    for parent in reversed([parent for parent in directory.parents if not parent.exists()]):
        parent.mkdir(exist_ok=True)
        cleanup.callback(_remove_if_empty, parent)
    directory.mkdir()
    cleanup.callback(shutil.rmtree, directory, ignore_errors=True)


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _swap_files(paths: list[Path], stale: Collection[Path], draft_name: str, cleanup: ExitStack) -> None:
    """Move the existing files to backups and the drafts to `paths`. If any move fails, reverse the others."""
    # The last draft needs no backup: replacing is atomic, and nothing can fail after it.
    replaced_paths = [path for path in [*stale, *paths[:-1]] if os.path.lexists(path)]
    backups = [(path, path.parent / draft_name / f".{index}.{path.name}") for index, path in enumerate(replaced_paths)]
    moves = [*backups, *((path.parent / draft_name / path.name, path) for path in paths)]
    started_count = 0
    try:
        for source, target in moves:
            started_count += 1
            source.replace(target)
    except BaseException as error:
        failed_path = [*replaced_paths, *paths][started_count - 1]
        # Until they are restored, the draft directories hold the only copies of the earlier files.
        pending_cleanup = cleanup.pop_all()
        for source, target in reversed(moves[:started_count]):
            if not os.path.lexists(source):
                try:
                    target.replace(source)
                except OSError as rollback_error:
                    raise ShapelearnError(
                        f"Cannot write {failed_path}, nor restore the earlier files. "
                        f"They are in the hidden directory {draft_name} beside it."
                    ) from rollback_error
        pending_cleanup.close()
        if isinstance(error, OSError):
            raise make_write_error(failed_path, error) from error
        raise
