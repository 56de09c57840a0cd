"""The result of loading: the subjects that can be modelled, and the inputs that were skipped."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError, Remedy, ShapelearnError, format_truncated_list
from shapelearn.preparation.result import Repair
from shapelearn.shapes import Assembly, Image, PointSet, Shape, Surface, UnrepairedSurface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import assemble_parts, get_parts
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.planes import Plane

UNSEGMENTED_KINDS = {"image": 2, "volume": 3, "2D point set": 2, "3D point set": 3}
"""The kinds that only the sparse method can model, and their dimensions."""


@dataclass(frozen=True, eq=False)
class Subject:
    """One individual, with its shape in the coordinates of its input.

    Attributes
    ----------
    name : str
        Its name, which is unique in the cohort and valid as a file name.
    shape : Curve, Surface, Assembly, Image or PointSet
        Its shape, after any repairs.
    source : str
        The file or directory that it was read from, relative to the input.
    repairs : tuple of Repair
        The repairs that were applied.
    warnings : tuple of str
        The defects that were detected and not repaired.
    contours : tuple of (n_points, 3) ndarray
        For a contour stack, the slices that the surface was built from.
    space : {"RAS", "LPS", ""}
        The anatomical coordinate system, or "" if the file states none.
    units : str
        Such as "mm" or "pixels"; "scaled" if `scale` defines the unit, and "" if the file states none.
    scale : float or None
        The factor by which the file's coordinates were multiplied.
    scan : Mesh or None
        The original mesh, if `shape` is a decimated copy of it.
    image_height : int or None
        The row count of the mask that the outline was traced from. TPS files measure y upwards from its last row.
    """

    name: str
    shape: Shape
    source: str = ""
    repairs: tuple[Repair, ...] = ()
    warnings: tuple[str, ...] = ()
    contours: tuple[Array, ...] = ()
    space: str = ""
    units: str = ""
    scale: float | None = None
    scan: Mesh | None = None
    image_height: int | None = None

    def make_mirror_image(self) -> Subject:
        """Return the subject with x negated."""
        return replace(
            self,
            shape=self.shape.make_mirror_image(),
            contours=tuple(map(reflect_points, self.contours)),
            scan=self.scan and Mesh(reflect_points(self.scan.vertices), self.scan.faces),
        )

    def cut_by_planes(self, planes: Sequence[Plane]) -> Subject:
        """Return the subject with every part clipped to the positive side of all `planes`."""
        from shapelearn.preparation.cutting import cut_surface

        parts, repairs = {}, list(self.repairs)
        for name, part in get_parts(self.shape).items():
            assert isinstance(part, Surface)
            try:
                prepared = cut_surface(part, planes)
            except InvalidShapeError as error:
                location = ", ".join(filter(None, (self.name, name)))
                raise ShapelearnError(f"Cannot cut {location}: {error.message}.", *error.remedies) from None
            parts[name] = prepared.shape
            repairs += [
                replace(repair, description=f"after cutting, {repair.description}") for repair in prepared.repairs
            ]
        contours = tuple(
            contour for contour in self.contours if all(plane.compute_heights(contour).min() >= 0 for plane in planes)
        )
        return replace(self, shape=assemble_parts(parts), repairs=tuple(repairs), contours=contours)

    def convert_to_subject_units(self, points: Array) -> Array:
        """Return `points` (n_points, dim), multiplied by `scale` unless they lie closer to the shape without it.

        Points may be in the units of the subject's file, or already scaled, as they are in exports.
        """
        is_finite = np.isfinite(points).all(axis=1)
        if self.scale in (None, 1) or not is_finite.any():
            return points
        candidates = points * self.scale, points
        return min(
            candidates,
            key=lambda candidate: np.median(
                compute_distances_to_mesh(self.shape.points, self.shape.cells, candidate[is_finite])
            ),
        )


@dataclass(frozen=True)
class Skipped:
    """An input that cannot be used.

    Attributes
    ----------
    name : str
        The name that its subject would have had.
    source : str
        Its file or directory, relative to the input.
    reason : str
        Why it cannot be used.
    remedies : tuple of Remedy
        The options that would let it load, if there are any.
    """

    name: str
    source: str
    reason: str
    remedies: tuple[Remedy, ...] = ()

    @classmethod
    def from_error(cls, name: str, source: str, error: ShapelearnError) -> Skipped:
        """Return the entry for an input that raised `error`."""
        return cls(name, source, error.message, error.remedies)


@dataclass(frozen=True)
class Cohort:
    """Subjects of one kind: open outlines, closed outlines, surfaces, images, volumes or point sets.

    Use `load_cohort` to read one from files, and `Cohort.of` for shapes in memory.

    Attributes
    ----------
    subjects : tuple of Subject
        One or more subjects with unique names, which all have the same parts.
    skipped : tuple of Skipped
        The inputs that could not be used.
    notes : tuple of str
        What was inferred or ignored, such as whether the outlines are closed.
    corresponded : bool
        Whether points with the same index already correspond across the shapes.
    sizes_comparable : bool
        False if the shapes are in different units, or only some are scaled.
    columns : mapping of str to mapping of str to str
        The groups and other metadata that were read with the shapes, by column title and then by subject name.
    options : mapping of str to object
        The result of `InputOptions.get_defining_options` when the shapes were read.
    point_order : tuple of int
        For corresponded outlines that were read from files, each point's row index in its file.
    fingerprints : frozenset of str
        Digests that identify the files that were read.
    transient_notes : tuple of str
        Those of `notes` that name unrelated files. They are shown when loading, and a study does not store them.
    """

    subjects: tuple[Subject, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    corresponded: bool = False
    sizes_comparable: bool = True
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    point_order: tuple[int, ...] = ()
    fingerprints: frozenset[str] = frozenset()
    transient_notes: tuple[str, ...] = ()

    @property
    def stored_notes(self) -> list[str]:
        return [note for note in self.notes if note not in self.transient_notes]

    def __post_init__(self) -> None:
        if len({get_part_kinds(subject.shape) for subject in self.subjects}) != 1:
            raise ShapelearnError("A cohort needs one or more shapes, all of one kind and with the same parts.")
        if len({subject.name for subject in self.subjects}) < len(self.subjects):
            raise ShapelearnError("Every shape in a cohort needs a unique name.")
        for subject in self.subjects:
            if not subject.name.strip(". ") or {"/", "\\"} & set(subject.name):
                raise ShapelearnError(f"{subject.name!r} cannot name a shape, since exports use it as a file name.")

    @classmethod
    def of(cls, shapes: Mapping[str, Shape]) -> Cohort:
        """Build a cohort from shapes in memory.

        Parameters
        ----------
        shapes : mapping of str to Curve, Surface, Assembly, Image or PointSet
            The shapes by subject name. All must be of one kind.

        Returns
        -------
        Cohort
            The subjects in order of name, with no repairs applied.
        """
        return cls(tuple(Subject(name, shapes[name]) for name in sorted(shapes)))


def format_skipped(skipped: Iterable[Skipped]) -> str:
    """Return an indented line with the source and reason of each of the first few `skipped`."""
    return "  " + format_truncated_list((f"{entry.source}: {entry.reason}" for entry in skipped), "\n  ")


def collect_remedies(skipped: Iterable[Skipped]) -> list[Remedy]:
    """Return the distinct remedies of `skipped`, in order."""
    return list(dict.fromkeys(remedy for entry in skipped for remedy in entry.remedies))


def have_common_unit(subjects: Iterable[Subject]) -> bool:
    """Return False if the stated units differ, or if only some of the subjects that need a scale have one."""
    subjects = list(subjects)
    if len({subject.units for subject in subjects} - {"", "scaled"}) > 1:
        return False
    return len({subject.scale is None for subject in subjects if subject.units != "mm"}) < 2


def get_part_kinds(shape: Shape) -> tuple[tuple[str, str], ...]:
    """Return the name and kind of each part of `shape`."""
    return tuple((name, get_shape_kind(part)) for name, part in get_parts(shape).items())


def combine_part_kinds(kinds: Sequence[str]) -> str:
    """Return the kind of a shape whose parts have `kinds`."""
    return kinds[0] if len(kinds) == 1 else f"{len(kinds)}-part {kinds[0].split()[-1]}"


def get_shape_kind(shape: Shape) -> str:
    """Return the kind of `shape`, such as "closed outline" or "2-part surface"."""
    if isinstance(shape, Image):
        return "image" if shape.dim == 2 else "volume"
    if isinstance(shape, UnrepairedSurface):
        return "unrepaired surface"
    if isinstance(shape, PointSet):
        return f"{shape.dim}D point set"
    if isinstance(shape, Assembly):
        return combine_part_kinds([kind for _, kind in get_part_kinds(shape)])
    if isinstance(shape, Surface):
        return "surface"
    return "closed outline" if shape.closed else "open outline"
