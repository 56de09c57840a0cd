"""The table of export formats. It imports no numerical library, so that the command line's help is fast.

To add a format, write a function from `ExportContext` to `ExportFiles` in a module of this package, and list it here.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExportFormat:
    """One format that `export` writes.

    Attributes
    ----------
    title, description : str
        The text that the window shows.
    exporter : str
        The function that plans the files, as "module:function" within this package. It is imported on first use.
    suffixes : tuple of str
        The valid suffixes, default first, if the export is one file. It is empty if the export is a directory.
    needs_model : bool
        Whether the study must have a result.
    needs_cells : bool
        Whether the model's points must be connected by segments or triangles.
    needs_imputation : bool
        Whether the model must be one whose points are found or imputed, and not connected.
    needs_images : bool
        Whether the subjects must be images.
    has_columns : bool
        Whether the export can include the user's columns.
    """

    title: str
    description: str
    exporter: str
    suffixes: tuple[str, ...] = ()
    needs_model: bool = True
    needs_cells: bool = False
    needs_imputation: bool = False
    needs_images: bool = False
    has_columns: bool = False


_TABLE_SUFFIXES = (".csv", ".xlsx")
EXPORTS = {
    "particles": ExportFormat(
        "Particles", "Each shape's corresponded points, in its input coordinates", "shapes:export_particles"
    ),
    "meshes": ExportFormat(
        "Corresponded meshes",
        "Each surface as a corresponded mesh, in its input coordinates",
        "shapes:export_shapes",
        needs_cells=True,
    ),
    "outlines": ExportFormat(
        "Corresponded outlines",
        "Each outline as corresponded points, in its input coordinates",
        "shapes:export_shapes",
        needs_cells=True,
    ),
    "maps": ExportFormat(
        "Shapes with their maps",
        "The mean and each shape as VTK files, with modes and distances as point data",
        "shapes:export_maps",
    ),
    "modes": ExportFormat(
        "Mean and modes", "The mean, the shapes at ±2σ of the leading modes, and the variances", "shapes:export_modes"
    ),
    "scores": ExportFormat(
        "Scores",
        "A table of each shape's score on every mode",
        "tables:export_scores",
        _TABLE_SUFFIXES,
        has_columns=True,
    ),
    "variances": ExportFormat(
        "Variances", "A table of each mode's variance (its eigenvalue)", "tables:export_variances", _TABLE_SUFFIXES
    ),
    "excel": ExportFormat(
        "Excel workbook",
        "An Excel workbook of scores, variances and centroid sizes",
        "tables:export_workbook",
        (".xlsx",),
        has_columns=True,
    ),
    "npz": ExportFormat("NumPy model", "The model, scores and transforms, for NumPy", "models:export_npz", (".npz",)),
    "mat": ExportFormat("MATLAB model", "The model, scores and transforms, for MATLAB", "models:export_mat", (".mat",)),
    "statismo": ExportFormat(
        "Statismo model", "The model, for Statismo and Scalismo", "models:export_statismo", (".h5",), needs_cells=True
    ),
    "scalismo": ExportFormat(
        "Scalismo model",
        "The model as HDF5/JSON, for Scalismo",
        "models:export_scalismo",
        (".h5.json",),
        needs_cells=True,
    ),
    "shapeworks": ExportFormat(
        "ShapeWorks project",
        "A ShapeWorks project, with its shapes, particles and groups",
        "shapes:export_shapeworks_project",
        needs_cells=True,
        has_columns=True,
    ),
    "tps": ExportFormat(
        "Points as TPS", "The corresponded points as TPS, for geomorph and MorphoJ", "models:export_tps", (".tps",)
    ),
    "slicer": ExportFormat(
        "Points for 3D Slicer", "Each shape's corresponded points as 3D Slicer markups", "shapes:export_slicer_markups"
    ),
    "found": ExportFormat(
        "Found and imputed points",
        "A table of every point of a sparse model, marked found or imputed",
        "sparse:export_found_landmarks",
        _TABLE_SUFFIXES,
        needs_imputation=True,
    ),
    "appearance": ExportFormat(
        "Appearance model",
        "The mean image, the leading modes of shape, intensity and both, and their scores",
        "sparse:export_appearance",
        needs_imputation=True,
        needs_images=True,
    ),
    "landmarks": ExportFormat(
        "Landmarks as a table",
        "A table of the landmarks, each marked placed or proposed",
        "landmarks:export_table",
        _TABLE_SUFFIXES,
        needs_model=False,
    ),
    "landmarks-tps": ExportFormat(
        "Landmarks as TPS", "The placed landmarks as TPS", "landmarks:export_tps", (".tps",), needs_model=False
    ),
    "landmarks-morphologika": ExportFormat(
        "Landmarks for Morphologika",
        "The placed landmarks for Morphologika",
        "landmarks:export_morphologika",
        (".txt",),
        needs_model=False,
    ),
    "landmarks-slicer": ExportFormat(
        "Landmarks as .mrk.json",
        "Each shape's placed landmarks for 3D Slicer (.mrk.json)",
        "landmarks:export_slicer_markups",
        needs_model=False,
    ),
    "landmarks-fcsv": ExportFormat(
        "Landmarks as .fcsv",
        "Each shape's placed landmarks for 3D Slicer (.fcsv)",
        "landmarks:export_fcsv",
        needs_model=False,
    ),
    "landmarks-scalismo": ExportFormat(
        "Landmarks as .json",
        "Each shape's placed landmarks for Scalismo (.json)",
        "landmarks:export_scalismo",
        needs_model=False,
    ),
}
