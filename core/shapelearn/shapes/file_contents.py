"""The raw contents of files, before `shapelearn.preparation` validates them and builds shapes.

A `space` is "RAS", "LPS", or "" if the file does not state its coordinate system.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shapelearn.shapes.arrays import Array

MAX_LABEL_COUNT = 16
"""An image with more distinct values or colours than this may be a grey-level image or a photograph, not labels."""


@dataclass(frozen=True, eq=False)
class PointTable:
    """Rows of x, y or of x, y, z, in the order of the file."""

    points: Array
    has_unknown_header: bool = False
    """The header does not name x and y, so the coordinate columns were selected by position."""
    extra_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of the remaining columns, by column name."""
    millimetres_per_unit: float | None = None
    """The length unit that the header states, if any. It has not been applied to `points`."""
    row_errors: Mapping[int, str] = field(default_factory=dict)
    """By row index, why a point is NaN although the table does not mark it as missing."""
    truncation_error: str = ""
    """The evidence that the file was truncated in its last row, if there is any."""


@dataclass(frozen=True, eq=False)
class WideTable:
    """Several sets of x and y columns: `points` is (rows, sets, dim), with NaN for blank cells."""

    points: Array
    set_names: tuple[str, ...]
    extra_columns: Mapping[str, Sequence[str]]
    millimetres_per_unit: float | None = None
    """The length unit that the header states, if any. It has not been applied to `points`."""
    cell_errors: Mapping[tuple[int, int], str] = field(default_factory=dict)
    """By row index and set index, why a point is NaN although the table does not mark it as missing."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """Unvalidated vertices (count, 3) and triangles (count, 3)."""

    vertices: Array
    faces: Array


@dataclass(frozen=True, eq=False)
class MeshWithMetadata(Mesh):
    """A mesh with the coordinate system and length unit that its file states."""

    space: str = ""
    warnings: tuple[str, ...] = ()
    millimetres_per_unit: float | None = None
    """The length unit that the file states, if any. It has not been applied to `vertices`."""
    index_faces: Array | None = None
    """Triangles that follow from the file's indices alone, where `faces` also depend on its coordinates."""


@dataclass(frozen=True, eq=False)
class LabelVolume:
    """A value for each voxel (i, j, k), and the affine (4, 4) from indices to positions."""

    voxels: Array
    affine: Array
    warnings: tuple[str, ...] = ()
    space: str = "RAS"
    units: str = "mm"
    has_spacing: bool = True
    """False if the file does not state the slice spacing along k."""
    default_slice_spacing: float | None = None
    """The slice spacing, in pixel widths, that the format implies if `has_spacing` is False."""


@dataclass(frozen=True, eq=False)
class RasterImage:
    """One value for each pixel (row, column)."""

    pixels: Array
    affine: Array | None = None
    """The transform (3, 3) from (column, row, 1) to positions in `units`. None means square pixels of unknown size."""
    units: str = "pixels"
    warnings: tuple[str, ...] = ()
    opacity: Array | None = None
    """The alpha channel of a single-colour shape on a transparent background."""
    dots_per_inch: int | None = None
    """The print resolution. It is not applied, since image editors write a default value."""
    palette_labels: Mapping[str, int] = field(default_factory=dict)
    """If `pixels` holds palette indices, the index of each foreground colour, by its hexadecimal code."""


@dataclass(frozen=True, eq=False)
class Trace:
    """Ordered points along a line. `closed` is None if the file does not state it."""

    points: Array
    closed: bool | None = None
    in_image_fractions: bool = False
    """x and y are fractions of the width and height of an image that was not found."""
    is_ordered: bool = True
    """False for landmarks followed by curves, whose order in the file is not one along the line."""


@dataclass(frozen=True, eq=False)
class Contours:
    """Closed contours (points, 3) on parallel slices."""

    loops: Sequence[Array]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Particles:
    """Points that correspond, by their order, to those of other subjects."""

    points: Array
    cells: Array | None = None
    is_ordered: bool = True
    """False if the points of an outline are known not to be in order along it."""


@dataclass(frozen=True)
class DeferredShape:
    """A reference to a shape that is read later: a whole file, or one label in one layer of a segmentation."""

    path: Path
    label: int | None = None
    layer: int = 0
    merged_segments: tuple[DeferredShape, ...] = ()
    """Further segments of the same file that are part of the shape."""


RecordPart = Trace | Contours | Particles | DeferredShape


@dataclass(frozen=True, eq=False)
class Record:
    """One specimen in a file. If `name` is empty, the file name is used."""

    name: str = ""
    parts: Mapping[str, RecordPart] = field(default_factory=dict)
    landmarks: Mapping[str, Array] = field(default_factory=dict)
    """By label. A missing landmark is NaN."""
    scale: float | None = None
    """The factor from its coordinates to physical lengths. It has not been applied."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    slice_number: int | None = None
    space: str = ""
    units: str = ""
    warnings: tuple[str, ...] = ()
    error: str = ""
    """The reason that the record has no shape, if the reader knows it."""
    has_landmark_labels: bool = False
    """False if `landmarks` is keyed by position in the file."""
    image_name: str = ""
    """The stem of the image that it was digitised on."""
    is_y_up: bool = False
    """y is measured upwards from the image's last row."""


@dataclass(frozen=True, eq=False)
class Records:
    records: Sequence[Record]
    notes: tuple[str, ...] = ()


def get_unit_fields(millimetres_per_unit: float | None) -> tuple[float | None, str]:
    """Return the `scale` and `units` of a record whose file states this length unit."""
    return None if millimetres_per_unit == 1 else millimetres_per_unit, "mm" if millimetres_per_unit else ""


def number_landmarks(points: Array) -> dict[str, Array]:
    """Return `points` (count, dim) as landmarks with the labels "1", "2", "3" and so on."""
    return {str(number): point for number, point in enumerate(points, 1)}
