"""Write a study's results in the formats of other programs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from pkgutil import resolve_name

from shapelearn.errors import InvalidParameterError, ShapelearnError
from shapelearn.exporters.catalog import EXPORTS, ExportFormat
from shapelearn.exporters.context import ExportContext, ExportFiles
from shapelearn.formats.meshes import MESH_SUFFIXES
from shapelearn.formats.vtk_bridge import PointData
from shapelearn.study.state.run import Run
from shapelearn.study.study import Study


def export(
    study: Study,
    kind: str,
    path: str | Path,
    *,
    overwrite: bool = False,
    mesh_format: str = "ply",
    run: Run | None = None,
    maps: PointData | None = None,
    columns: str | Iterable[str] | None = None,
) -> list[Path]:
    """Write a study's points, model, scores or landmarks for another program.

    The export is atomic: if any file cannot be written, the existing files are unchanged.

    Parameters
    ----------
    study : Study
        The study to export.
    kind : str
        The format, such as "particles", "meshes", "scores", "npz" or "statismo". The manual's Export page lists all.
    path : str or Path
        The output directory, or the output file if the format is a single file.
    overwrite : bool, optional
        Whether to replace existing files. Input files and studies are never replaced.
    mesh_format : {"ply", "vtp", "vtk", "stl", "obj"}, optional
        The file format of meshes.
    run : Run, optional
        The run whose model is exported. The default is the study's current result.
    maps : mapping of str to (n_points,) or (n_points, 3) ndarray, optional
        Additional point data for the format "maps", such as p-values.
    columns : str or iterable of str, optional
        The titles of the study's columns to include, in the formats that support them. The default is all.

    Returns
    -------
    list of Path
        The files that were written.

    Raises
    ------
    ShapelearnError
        If the model does not support the format, or a file exists and `overwrite` is False.
    """
    if kind not in EXPORTS:
        raise InvalidParameterError("kind", kind, expected=f"one of {', '.join(EXPORTS)}")
    available_kinds = get_available_exports(study, run)
    if kind not in available_kinds:
        raise InvalidParameterError(
            "kind", kind, expected=f"a format that this model has: {', '.join(available_kinds)}"
        )
    mesh_suffix = f".{mesh_format}"
    if mesh_suffix not in MESH_SUFFIXES:
        mesh_formats = ", ".join(suffix.removeprefix(".") for suffix in MESH_SUFFIXES)
        raise InvalidParameterError("mesh_format", mesh_format, expected=f"one of {mesh_formats}")
    export_format = EXPORTS[kind]
    context = ExportContext(study, run, Path(path), mesh_suffix, maps or {}, select_columns(study, kind, columns))
    files = dict(_import_exporter(export_format)(context))
    is_model_directory = export_format.needs_model and not export_format.suffixes
    study.write_outputs(files, overwrite, _find_stale_files(context, files) if is_model_directory else [])
    return list(files)


def get_available_exports(study: Study, run: Run | None = None) -> list[str]:
    """Return the keys of `EXPORTS` that the method of `run`, or of the study's current settings, supports."""
    has_cells = study.get_method(run).has_cells

    def is_supported(export_format: ExportFormat) -> bool:
        if export_format.needs_images and not study.has_images:
            return False
        return not export_format.needs_imputation if has_cells else not export_format.needs_cells

    return [kind for kind, export_format in EXPORTS.items() if is_supported(export_format)]


def select_columns(study: Study, kind: str, titles: str | Iterable[str] | None) -> dict[str, Mapping[str, str]]:
    """Return the study's columns that the format `kind` includes when `titles` are requested. None requests all."""
    available = study.columns.all
    if titles is None:
        return dict(available) if EXPORTS[kind].has_columns else {}
    titles = [titles] if isinstance(titles, str) else list(titles)
    if titles and not EXPORTS[kind].has_columns:
        kinds = ", ".join(name for name, entry in EXPORTS.items() if entry.has_columns)
        raise ShapelearnError(f"The format {kind!r} holds no columns. These formats do: {kinds}.")
    if unknown := [title for title in titles if title not in available]:
        raise ShapelearnError(f"There is no column {unknown[0]!r}. The study has: {', '.join(available) or 'none'}.")
    return {title: available[title] for title in titles}


def _import_exporter(export_format: ExportFormat) -> Callable[[ExportContext], ExportFiles]:
    exporter: Callable[[ExportContext], ExportFiles] = resolve_name(f"shapelearn.exporters.{export_format.exporter}")
    return exporter


def _find_stale_files(context: ExportContext, files: Collection[Path]) -> list[Path]:
    """Return a previous export's files for subjects that this model lacks, which would appear to be part of it."""
    study, names = context.study, context.result.names
    absent_names = set(study.names) - set(names)
    # The longest name is a prefix of no other, so its files give the suffixes that every subject has.
    stem = max(names, key=len)
    templates = [(file.parent, file.name.removeprefix(stem)) for file in files if file.name.startswith(stem)]
    candidates = (directory / f"{name}{suffix}" for directory, suffix in templates for name in sorted(absent_names))
    return [file for file in candidates if file.is_file() and file not in files]
