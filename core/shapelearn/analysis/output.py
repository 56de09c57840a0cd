"""Write the files of an analysis result."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from shapelearn.formats.meshes import write_mesh
from shapelearn.formats.particles import write_particles
from shapelearn.formats.tables import write_table
from shapelearn.loading.fingerprints import compute_fingerprints
from shapelearn.shapes.arrays import Array
from shapelearn.stats.tables import ResultTable, build_coordinate_columns
from shapelearn.study.storage.output_files import write_files_atomically
from shapelearn.study.study import Study

FileWriter = Callable[[Path], object]
"""Writes one file at the path that it is given. Analyses and exports both produce these."""
FileWriters = dict[str, FileWriter]
"""A writer for each path, relative to the output directory."""
ProtectedPaths = Iterable[str | Path | None]


def build_table_files(tables: Mapping[str, ResultTable]) -> FileWriters:
    """Return a writer of ``<name>.csv`` for each of `tables`."""
    return {f"{name}.csv": partial(write_table, header=table.header, rows=table.rows) for name, table in tables.items()}


def build_shape_files(name: str, points: Array, cells: Array) -> FileWriters:
    """Return writers of `points` as particles, and as a PLY mesh or, if they have no triangles, as CSV."""
    files: FileWriters = {f"{name}.particles": partial(write_particles, points=points)}
    if points.shape[1] == 2 or not len(cells):
        return files | build_table_files({name: ResultTable.from_columns(build_coordinate_columns(points))})
    return files | {f"{name}.ply": partial(write_mesh, vertices=points, faces=cells)}


def write_files(
    files: FileWriters,
    output_directory: str | Path,
    overwrite: bool = False,
    study: Study | None = None,
    protected_paths: ProtectedPaths = (),
) -> list[Path]:
    """Write all of a result's files, or none. A file that this process has read is never replaced.

    Parameters
    ----------
    files : dict of str to callable
        A writer for each relative path, as a result's `build_files` returns.
    output_directory : str or Path
        The directory to write in. It is created if necessary.
    overwrite : bool
        Whether to replace existing files.
    study : Study, optional
        A study whose input files must not be replaced.
    protected_paths : iterable of str or Path
        Further files and directories that must not be replaced.

    Returns
    -------
    list of Path
        The files that were written.
    """
    writers = {Path(output_directory, name): writer for name, writer in files.items()}
    extra_inputs = compute_fingerprints(Path(path) for path in protected_paths if path)
    if study:
        return study.write_outputs(writers, overwrite, extra_inputs=extra_inputs)
    return write_files_atomically(writers, overwrite, extra_inputs=extra_inputs)


def write_tables(
    tables: Mapping[str, ResultTable],
    output_directory: str | Path,
    overwrite: bool = False,
    study: Study | None = None,
    protected_paths: ProtectedPaths = (),
) -> list[Path]:
    """Write each of a result's tables as ``<name>.csv``.

    Parameters
    ----------
    tables : mapping of str to ResultTable
        The tables by name, as a result's `tables` returns.
    output_directory, overwrite, study, protected_paths
        As in `write_files`.

    Returns
    -------
    list of Path
        The files that were written.
    """
    return write_files(build_table_files(tables), output_directory, overwrite, study, protected_paths)
