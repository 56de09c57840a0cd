"""The registry of the file formats that shapes and landmarks are read from.

To add a format, write a module in this package with a reader, `read_*(path) -> FileContents`, and add a line to
`FORMATS`. If another format has the same suffix, also give it a `matches_file(path) -> bool` as its `matcher`.
"""

import logging
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from enum import IntEnum
from functools import partial
from pathlib import Path

from shapelearn.compute.input_log import pause_input_log
from shapelearn.errors import InvalidShapeError
from shapelearn.formats import (
    array_files,
    asf,
    byu,
    dicom_files,
    dicom_seg,
    freesurfer,
    imagej,
    images,
    markups,
    metaimage,
    morphologika,
    nifti,
    nrrd,
    nts,
    obj,
    off,
    particles,
    ply,
    point_tables,
    pts,
    rtstruct,
    shapeworks,
    statismo,
    stl,
    svg,
    tiff,
    tps,
    vtk_legacy,
    vtk_lines,
    vtk_xml,
)
from shapelearn.formats.vtk_bridge import PointData
from shapelearn.shapes.file_contents import (
    DeferredShape,
    LabelVolume,
    Mesh,
    MeshWithMetadata,
    PointTable,
    RasterImage,
    Records,
    WideTable,
)

FileContents = PointTable | WideTable | Mesh | LabelVolume | Records | RasterImage
Reader = Callable[[Path], FileContents]

_logger = logging.getLogger(__name__)
_POSSIBLE_DICOM_SUFFIX = re.compile(r"(\.(dcm|dicom|ima|img|\d+))?", re.IGNORECASE)


class FormatPriority(IntEnum):
    """A directory's shapes are its files of the lowest value. Files of higher values are auxiliary."""

    COMMON = 0
    SPECIALISED = 1
    TRACINGS = 2
    GENERAL = 3
    PICTURES = 4
    LANDMARKS = 5


@dataclass(frozen=True)
class FileFormat:
    """A file format. Its module imports the library that it needs only when a file is read or written."""

    name: str
    suffixes: tuple[str, ...]
    content_type: type[FileContents]
    reader: Reader
    priority: FormatPriority = FormatPriority.COMMON
    matcher: Callable[[Path], bool] | None = None
    """Tests a file's contents, for a format that is not the default of its suffixes."""
    _: KW_ONLY
    photograph_reader: Reader | None = None
    """Reads an image's colours, if `reader` converts them to labels."""
    mesh_writer: Callable[[Path, MeshWithMetadata, PointData], None] | None = None
    is_single_precision: bool = False
    """Whether `mesh_writer` always rounds coordinates to single precision."""
    may_be_point_cloud: bool = False
    """Whether the points of a record can be an unordered point set."""
    is_corresponded: bool = False
    """Whether the points of different files correspond by index."""


def _make_volume_formats(
    volume_format: FileFormat, has_single_slice: Callable[[Path], bool]
) -> tuple[FileFormat, FileFormat]:
    """Return `volume_format`, and the variant for its files that contain a 2D image."""
    name = f"{volume_format.name} image"
    return volume_format, replace(
        volume_format, name=name, content_type=RasterImage, priority=_PICTURES, matcher=has_single_slice
    )


_COMMON, _SPECIALISED, _TRACINGS, _GENERAL, _PICTURES, _LANDMARKS = FormatPriority
_TIFF_SUFFIXES = (".tif", ".tiff")
_SEGMENTATION_SUFFIXES = (".seg.nrrd", ".seg.nhdr")
_FREESURFER = FileFormat("FreeSurfer surface", (), Mesh, freesurfer.read_surface, _SPECIALISED)
_RTSTRUCT = FileFormat("DICOM RTSTRUCT", dicom_files.SUFFIXES, Records, rtstruct.read_records, _TRACINGS)
_DICOM_SEG = replace(_RTSTRUCT, name="DICOM SEG", reader=dicom_seg.read_segments, matcher=dicom_seg.is_segmentation)
_FORMATS_BY_MODALITY = {"RTSTRUCT": _RTSTRUCT, "SEG": _DICOM_SEG}
_NIFTI = FileFormat("NIfTI", (".nii", ".nii.gz"), LabelVolume, nifti.read_image)
_ANALYZE = FileFormat("Analyze or NIfTI pair", (".hdr", ".hdr.gz"), LabelVolume, nifti.read_image, _SPECIALISED)
_NRRD = FileFormat("NRRD", (*_SEGMENTATION_SUFFIXES, ".nrrd", ".nhdr"), LabelVolume, nrrd.read_image, _SPECIALISED)
_METAIMAGE = FileFormat("MetaImage", (".mha", ".mhd"), LabelVolume, metaimage.read_image, _SPECIALISED)

FORMATS = (
    FileFormat("Point table", (".csv", ".tsv", ".txt", ".dat", ".xy", ".xyz"), PointTable, point_tables.read_points),
    FileFormat("Excel", (".xlsx",), PointTable, point_tables.read_workbook, _GENERAL),
    FileFormat("TPS", (".tps",), Records, tps.read_records, _TRACINGS),
    FileFormat("NTSYS", (".nts",), Records, nts.read_records, _TRACINGS),
    FileFormat("Points", (".pts",), Records, pts.read_records, _TRACINGS, may_be_point_cloud=True),
    FileFormat("AAM shape", (".asf",), Records, asf.read_records, _TRACINGS),
    FileFormat("ImageJ ROI", (".roi",), Records, imagej.read_roi, _TRACINGS),
    FileFormat("ImageJ RoiSet", (".zip",), Records, imagej.read_roi_set, _TRACINGS),
    _RTSTRUCT,
    _DICOM_SEG,
    FileFormat("VTK lines", (".vtk", ".vtp"), Records, vtk_lines.read_records, _COMMON, vtk_lines.matches_file),
    FileFormat("NumPy", (".npy",), Records, array_files.read_npy, _GENERAL, may_be_point_cloud=True),
    FileFormat("MATLAB", (".mat",), Records, array_files.read_mat, _GENERAL),
    FileFormat("SVG", (".svg",), Records, svg.read_records, _GENERAL),
    FileFormat(
        "Image",
        (".png", ".bmp", ".gif", ".jpg", ".jpeg"),
        RasterImage,
        images.read_mask,
        _PICTURES,
        photograph_reader=images.read_photograph,
    ),
    FileFormat(
        "TIFF image",
        _TIFF_SUFFIXES,
        RasterImage,
        tiff.read_page,
        _PICTURES,
        photograph_reader=partial(tiff.read_page, as_photograph=True),
    ),
    *_make_volume_formats(_NIFTI, nifti.has_single_slice),
    *_make_volume_formats(_ANALYZE, nifti.has_single_slice),
    FileFormat(
        "Slicer segmentation",
        _SEGMENTATION_SUFFIXES,
        Records,
        nrrd.read_segments,
        _SPECIALISED,
        nrrd.has_named_segments,
    ),
    *_make_volume_formats(_NRRD, nrrd.has_single_slice),
    *_make_volume_formats(_METAIMAGE, metaimage.has_single_slice),
    FileFormat("MGH", (".mgz", ".mgh"), LabelVolume, freesurfer.read_volume, _SPECIALISED),
    FileFormat("TIFF stack", _TIFF_SUFFIXES, LabelVolume, tiff.read_stack, _PICTURES, tiff.is_stack),
    FileFormat("PLY", (".ply",), Mesh, ply.read_mesh, mesh_writer=ply.write_mesh),
    FileFormat("VTK XML polygons", (".vtp",), Mesh, vtk_xml.read_polygons, mesh_writer=vtk_xml.write_mesh),
    FileFormat("VTK XML grid", (".vtu",), Mesh, vtk_xml.read_grid),
    FileFormat("Legacy VTK", (".vtk",), Mesh, vtk_legacy.read_mesh, mesh_writer=vtk_legacy.write_mesh),
    FileFormat("STL", (".stl",), Mesh, stl.read_mesh, mesh_writer=stl.write_mesh, is_single_precision=True),
    FileFormat("OBJ", (".obj",), Mesh, obj.read_mesh, mesh_writer=obj.write_mesh),
    FileFormat("OFF", (".off",), Mesh, off.read_mesh),
    FileFormat("BYU", (".byu", ".g"), Mesh, byu.read_mesh),
    FileFormat("GIFTI", (".surf.gii", ".gii"), Mesh, freesurfer.read_gifti, _SPECIALISED),
    _FREESURFER,
    FileFormat(
        "Particles",
        (".particles",),
        Records,
        particles.read_records,
        _TRACINGS,
        may_be_point_cloud=True,
        is_corresponded=True,
    ),
    FileFormat("ShapeWorks project", (".swproj",), Records, shapeworks.read_project, _SPECIALISED),
    FileFormat(
        "ShapeWorks workbook", (".xlsx",), Records, shapeworks.read_workbook, _SPECIALISED, shapeworks.is_workbook
    ),
    FileFormat("Statismo model", (".h5",), Records, statismo.read_hdf5, _GENERAL),
    FileFormat("Scalismo model", (".h5.json",), Records, statismo.read_json, _GENERAL),
    FileFormat("Morphologika", (".txt",), Records, morphologika.read_records, _TRACINGS, morphologika.matches_file),
    FileFormat("Slicer or Scalismo landmarks", (".mrk.json", ".json"), Records, markups.read_json, _LANDMARKS),
    FileFormat("Slicer fiducials", (".fcsv",), Records, markups.read_fcsv, _LANDMARKS),
)
"""The first match is used, so a compound suffix such as .mrk.json must precede its ending."""
SUFFIXES = {
    suffix: file_format for file_format in FORMATS if not file_format.matcher for suffix in file_format.suffixes
}
"""The default format of each suffix."""


def get_suffix(path: Path) -> str:
    """Return the registered suffix that the name of `path` ends with, in lower case, or "" if there is none."""
    name = path.name.lower()
    return next((suffix for suffix in SUFFIXES if name.endswith(suffix)), "")


def has_nrrd_suffix(path: Path) -> bool:
    return get_suffix(path) in _NRRD.suffixes


def has_dicom_suffix(path: Path) -> bool:
    return path.suffix.lower() in dicom_files.SUFFIXES


def may_be_dicom(path: Path) -> bool:
    """Return whether the name of `path` is one that scanners use: a DICOM suffix, .img, a number or no suffix."""
    return _POSSIBLE_DICOM_SUFFIX.fullmatch(path.suffix) is not None


@pause_input_log()
def detect_format(path: Path) -> FileFormat | None:
    """Return the format of `path`, from its suffix and, where that is ambiguous or absent, its contents."""
    suffix = get_suffix(path)
    try:
        if path.is_file():
            if not suffix:
                is_surface = freesurfer.is_surface(path)
                return _FREESURFER if is_surface else _FORMATS_BY_MODALITY.get(dicom_files.read_modality(path))
            for file_format in FORMATS:
                if file_format.matcher and suffix in file_format.suffixes and file_format.matcher(path):
                    return file_format
    except (OSError, ValueError, InvalidShapeError) as error:
        # The default format's reader reports the error to the user.
        _logger.debug("Cannot detect the format of %s from its contents: %s", path, error)
    return SUFFIXES.get(suffix)


def read_file(path: Path, reader: Reader | None = None) -> FileContents:
    """Read `path` with `reader`, or else with that of its format. A failure raises `InvalidShapeError`."""
    if reader is None:
        if (file_format := detect_format(path)) is None:
            raise InvalidShapeError(f"its format is not one that can be read ({', '.join(SUFFIXES)})")
        reader = file_format.reader
    try:
        # This also adds the file to the input log, which cannot see a reader that opens it in native code.
        with path.open("rb") as file:
            if not file.read(1):
                raise InvalidShapeError("the file is empty")
        return reader(path)
    except OSError as error:
        raise InvalidShapeError(f"the file cannot be read: {error.strerror or error}") from error
    except MemoryError as error:
        raise InvalidShapeError("the file needs more memory than is available, or its header is invalid") from error


def read_photograph(path: Path) -> FileContents:
    """Read `path` like `read_file`, but keep the colours of a 2D image instead of converting them to labels."""
    file_format = detect_format(path)
    return read_file(path, file_format.photograph_reader if file_format else None)


def read_link(link: DeferredShape) -> Mesh | LabelVolume:
    """Read the mesh, the volume or the segment that `link` refers to."""
    is_nrrd = has_nrrd_suffix(link.path)
    if link.label:
        read_segment = nrrd.read_segment if is_nrrd else dicom_seg.read_segment
        contents = read_file(link.path, lambda _: read_segment(link))
    else:
        contents = read_file(link.path, nrrd.read_image if is_nrrd else None)
    if not isinstance(contents, Mesh | LabelVolume):
        raise InvalidShapeError("it is not a mesh or a 3D volume")
    return contents


def read_named_segments(path: Path) -> Records | None:
    """Return the segments that the header of a label volume names, or None if it names none or is unreadable."""
    if not has_nrrd_suffix(path):
        return None
    try:
        segments = nrrd.read_segments(path)
    except (InvalidShapeError, OSError) as error:
        _logger.debug("Cannot read the segment names of %s: %s", path, error)
        return None
    return segments if segments.records[0].parts else None


def read_planar_segment(link: DeferredShape) -> FileContents | None:
    """Return the segment that `link` refers to if its file has a single slice, and otherwise None."""
    if has_nrrd_suffix(link.path) and nrrd.has_single_slice(link.path):
        return read_file(link.path, lambda _: nrrd.read_segment(link))
    return None
