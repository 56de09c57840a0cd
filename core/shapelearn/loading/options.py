"""Options that select the input files and resolve their ambiguities."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from shapelearn.errors import InvalidParameterError, ShapelearnError
from shapelearn.preparation.components import COMPONENT_CHOICES
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.shapes.topology import DOMAINS

_VALID_VALUES = {
    "component": [str(choice.value) for choice in COMPONENT_CHOICES],
    "layout": ["rows", "columns"],
    "unscaled": ["skip", "keep"],
    "domain": list(DOMAINS),
    "odd_topology": ["exclude", "repair", "keep", "template", "sparse"],
    "missing_parts": ["skip", "drop"],
}
_GEOMETRY_OPTION_TITLES = {
    "labels": "label",
    "component": "component",
    "structures": "structure",
    "slice_spacing": "slice spacing",
    "slice_files": "slice files",
    "pixel_size": "pixel size",
    "image_aspect": "image aspect ratio",
    "seal_holes": "hole sealing",
    "parts": "parts",
    "align_slices": "slice alignment",
    "unsegmented": "unsegmented input",
}
"""The options that change the shape that a file gives, and how notes refer to them."""
_DEFINING_OPTIONS = (
    "labels",
    "component",
    "structures",
    "slice_spacing",
    "slice_files",
    "pixel_size",
    "image_aspect",
    "seal_holes",
    "parts",
    "odd_topology",
    "align_slices",
    "corresponded",
    "unsegmented",
    "keep_faulty",
)
"""The options that a study stores: those above, and those that select shapes or pair their points."""


class InputKeywords(TypedDict, total=False):
    """The fields of `InputOptions`, for functions that take them as keywords."""

    closed: bool | None
    labels: tuple[int, ...] | None
    pattern: str | None
    component: str | None
    slice_spacing: float | None
    slice_files: bool | None
    structures: tuple[str, ...] | None
    id_column: str | None
    layout: str | None
    pixel_size: float | None
    scale_table: str | None
    scale_column: str | None
    unscaled: str | None
    image_aspect: float | None
    seal_holes: bool | None
    align_slices: bool | None
    corresponded: bool | None
    domain: str | None
    odd_topology: str | None
    as_parts: bool | None
    parts: tuple[str, ...] | None
    missing_parts: str | None
    unsegmented: bool | None
    keep_faulty: bool | None


@dataclass(frozen=True)
class InputOptions:
    """How to select and interpret input files.

    An option that is None is inferred. If that is impossible, loading raises a `ChoiceNeeded` that names the option.

    Parameters
    ----------
    closed : bool, optional
        Whether each outline's last point is connected to its first.
    labels : tuple of int, optional
        The labels whose union is the shape.
    pattern : str, optional
        A glob that selects files in the input directories and their subdirectories.
    component : {"largest", "any", "left", "right", "both", "skip"}, optional
        Which of several large connected components to keep. "largest" keeps the same side of paired organs in every
        shape, "any" keeps each shape's largest, and "skip" skips such shapes.
    slice_spacing : float, optional
        The distance between slices that have no z coordinate. It implies `slice_files`.
    slice_files : bool, optional
        Whether a directory or RoiSet of planar contours is one subject.
    structures : tuple of str, optional
        The names of the structure or curve to model, in order of preference. Include "" to skip files that have none.
    id_column : str, optional
        The column that identifies the shapes of a long table, or "" if the table is one shape.
    layout : {"rows", "columns"}, optional
        Whether each row or each set of columns of a wide table is a shape.
    pixel_size : float, optional
        The length of a pixel, for outlines and slices whose files state no scale.
    scale_table : str, optional
        The path of a table of subject names and scales, which override the scales in the files.
    scale_column : str, optional
        The title of the column of scales in `scale_table`.
    unscaled : {"skip", "keep"}, optional
        If only some shapes have a scale, whether to skip the others, or to keep them and remove size from the model.
    image_aspect : float, optional
        The width divided by the height of the images of .asf files, if those images are missing.
    seal_holes : bool, optional
        Whether to close every opening and handle that `domain`, by default the sphere, does not have.
    align_slices : bool, optional
        Whether to realign shifted slices. None leaves them unchanged, with a warning.
    corresponded : bool, optional
        Whether points with the same index already correspond across the meshes, outlines or landmark sets.
    domain : {"sphere", "disc", "cylinder", "torus"}, optional
        The domain that surfaces are mapped to. The default is that of most surfaces.
    odd_topology : {"exclude", "repair", "keep", "template", "sparse"}, optional
        How to handle surfaces that do not have the topology of the domain. "template" loads all surfaces whole and
        unrepaired, and "sparse" loads them as point sets.
    as_parts : bool, optional
        Whether each of the labels, or else of the structures, or else of the directories, is a separate part.
    parts : tuple of str, optional
        Each part, as "SELECTOR" or "NAME=SELECTOR". A selector is labels, a directory, a file pattern or a structure.
    missing_parts : {"skip", "drop"}, optional
        Whether to skip the subjects that lack a part, or to drop that part from all subjects.
    unsegmented : bool, optional
        Whether to load images, meshes and points for the sparse method, without extracting outlines or surfaces.
    keep_faulty : bool, optional
        Whether to model the shapes with evident defects, which are otherwise excluded.
    """

    closed: bool | None = None
    labels: tuple[int, ...] | None = None
    pattern: str | None = None
    component: str | None = None
    slice_spacing: float | None = None
    slice_files: bool | None = None
    structures: tuple[str, ...] | None = None
    id_column: str | None = None
    layout: str | None = None
    pixel_size: float | None = None
    scale_table: str | None = None
    scale_column: str | None = None
    unscaled: str | None = None
    image_aspect: float | None = None
    seal_holes: bool | None = None
    align_slices: bool | None = None
    corresponded: bool | None = None
    domain: str | None = None
    odd_topology: str | None = None
    as_parts: bool | None = None
    parts: tuple[str, ...] | None = None
    missing_parts: str | None = None
    unsegmented: bool | None = None
    keep_faulty: bool | None = None

    @property
    def keeps_topology(self) -> bool:
        """Whether surfaces are loaded with no topological repair, for a method that needs no domain."""
        return self.odd_topology in ("template", "sparse")

    @property
    def has_shape_options(self) -> bool:
        """Whether an option is set that applies only to outlines and surfaces."""
        values = (
            self.labels,
            self.component,
            self.structures,
            self.slice_files,
            self.id_column,
            self.layout,
            self.domain,
        )
        return any(values) or bool(self.parts or self.as_parts or self.corresponded) or self.closed is not None

    @property
    def repair_options(self) -> RepairOptions:
        return RepairOptions(self.component, bool(self.seal_holes), self.align_slices, self.domain)

    def apply_batch_defaults(self) -> InputOptions:
        """Return a copy in which `seal_holes` and `corresponded` default to False, which alters no shape."""
        return replace(self, seal_holes=bool(self.seal_holes), corresponded=bool(self.corresponded))

    def get_defining_options(self) -> dict[str, Any]:
        """Return the options that are set and that a study also applies to the files that are added later."""
        return {name: value for name in _DEFINING_OPTIONS if (value := getattr(self, name)) is not None}

    def validate_values(self) -> None:
        """Raise `ShapelearnError` if an option has an invalid value, or contradicts another."""
        if self.unsegmented and self.has_shape_options:
            raise ShapelearnError("Unsegmented input has no labels, parts, structures or outlines to choose from.")
        for name, valid_values in _VALID_VALUES.items():
            if (value := getattr(self, name)) not in (None, *valid_values):
                expected = f"{', '.join(valid_values[:-1])} or {valid_values[-1]}"
                raise InvalidParameterError(name, value, expected=expected)
        for name in ("slice_spacing", "pixel_size", "image_aspect"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InvalidParameterError(name, value, expected="a finite number above 0")
        if self.labels is not None and (not self.labels or 0 in self.labels):
            reason = "must be one or more labels other than 0, which is the background"
            raise InvalidParameterError("labels", self.labels, reason=reason)
        for name in ("structures", "parts"):
            if isinstance(value := getattr(self, name), str):
                raise InvalidParameterError(name, value, expected=f"a tuple of names, such as ({value!r},)")


def describe_option_overrides(study_options: Mapping[str, Any], new_options: Mapping[str, Any]) -> tuple[str, ...]:
    """Return a note for each option in `new_options` that gives different geometry from `study_options`."""
    notes = []
    for name, title in _GEOMETRY_OPTION_TITLES.items():
        if name not in new_options or (new_options[name] or None) == (study_options.get(name) or None):
            continue
        new_text, study_text = _format_option(title, new_options[name]), _format_option(title, study_options.get(name))
        if new_text != study_text:
            notes.append(f"The new shapes were read {new_text}, but the study's {study_text}.")
    return tuple(notes)


def _format_option(title: str, value: object) -> str:
    if isinstance(value, tuple | list):
        value = ",".join(map(str, sorted(value)))
    if not value:
        return f"with no {title}"
    return f"with {title}" if value is True else f"with {title} {value}"
