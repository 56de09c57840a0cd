"""Left and right: which subjects are modelled as their mirror images, and which appear to need it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.compute.cache import LastValueCache
from shapelearn.compute.progress import report_progress
from shapelearn.compute.threads import using_threads
from shapelearn.errors import InvalidParameterError, Remedy, ShapelearnError, format_truncated_list
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.study.editing.editor import Editor, require_entry
from shapelearn.study.methods.registry import StudyAccess, get_method
from shapelearn.study.state.run_config import RunConfig


class MixedChiralityError(ShapelearnError):
    """Some shapes look like mirror images of the rest. `Sides.mirror_suggested` or `Sides.keep` resolves it.

    Parameters
    ----------
    names : tuple of str
        The subjects in the minority.
    shape_count : int
        The number of included subjects.
    study_path : Path
        The study in which to resolve it.
    """

    def __init__(self, names: tuple[str, ...], shape_count: int, study_path: Path) -> None:
        self.names, self.study_path = names, study_path
        self.finding = (
            f"The cohort seems to mix left and right: {len(names)} of {shape_count} shapes "
            f"look like mirror images of the rest ({format_truncated_list(names)})."
        )
        super().__init__(
            self.finding,
            Remedy("mirror them", "sides", "auto", command="edit"),
            Remedy("model them as they are", "sides", "keep", command="edit"),
        )


class Sides:
    """The mirroring of a study's subjects, available as `Study.sides`.

    A mirrored subject has x negated throughout the study: in its shape, landmarks and corresponding points.
    """

    def __init__(self, study: StudyAccess, editor: Editor) -> None:
        self._study, self._editor = study, editor
        self._suggestion_cache = LastValueCache[tuple[str, ...]]()

    @property
    def mirrored(self) -> frozenset[str]:
        """The names of the mirrored subjects."""
        return self._editor.state.mirrored

    def set_mirrored(self, names: str | Iterable[str]) -> None:
        """Mirror exactly the subjects `names`, with their landmarks and any region of interest."""
        with self._editor.lock:
            state, selected = self._editor.state, self._editor.validate_names(names)
            toggled = selected ^ state.mirrored
            landmarks = {
                landmark: {
                    name: entry._replace(point=tuple(reflect_points(entry.point).tolist()))
                    if name in toggled
                    else entry
                    for name, entry in entries.items()
                }
                for landmark, entries in state.landmarks.items()
            }
            region = state.region
            if region and state.reference in toggled:
                region = tuple(map(tuple, reflect_points(region).tolist()))
            self._editor.apply_change("Mirror", mirrored=selected, landmarks=landmarks, region=region)

    def flip(self, names: str | Iterable[str]) -> None:
        """Toggle the mirroring of the subjects `names`."""
        self.set_mirrored(self.mirrored ^ self._editor.validate_names(names))

    def mirror_by(self, column: str, value: str) -> None:
        """Mirror exactly the subjects that have `value` in `column`, ignoring case."""
        values = require_entry(self._editor.state.columns, column, "column")
        if missing_names := [name for name in self._study.get_run_config().names if name not in values]:
            raise ShapelearnError(
                f"The column {column!r} does not give the side of {format_truncated_list(missing_names)}."
            )
        selected = [name for name, side in values.items() if side.casefold() == value.casefold()]
        if not selected:
            raise ShapelearnError(
                f"The column {column!r} has no {value!r}, only {', '.join(sorted({*values.values()}))}."
            )
        self.set_mirrored(selected)

    def mirror_suggested(self) -> tuple[str, ...]:
        """Toggle the mirroring of the subjects that `suggest_mirroring` gives, and return their names."""
        names = self.suggest_mirroring()
        self.flip(names)
        return names

    def keep(self) -> None:
        """Allow models to be built from the shapes as they are, even if their chirality is mixed."""
        self._editor.apply_change("Keep the sides", keeps_sides=True)

    def resolve_mirroring(self, rule: str) -> None:
        """Apply `rule`: "auto" for `mirror_suggested`, "keep" for `keep`, or "COLUMN=VALUE" for `mirror_by`."""
        column, separator, value = rule.partition("=")
        if separator:
            self.mirror_by(column, value)
        elif rule == "auto":
            self.mirror_suggested()
        elif rule == "keep":
            self.keep()
        else:
            expected = "auto, keep, or a column and the value to mirror, as in side=L"
            raise InvalidParameterError("sides", rule, expected=expected)

    def convert_points(self, name: str, points: ArrayLike) -> Array:
        """Convert `points` (..., dim) from the coordinates of the file of subject `name` to the study's, or back."""
        return reflect_points(points) if name in self.mirrored else np.array(points, float)

    @using_threads(None)
    def suggest_mirroring(self, config: RunConfig | None = None) -> tuple[str, ...]:
        """Return the subjects of the minority chirality, if those of `config` clearly have two as now modelled."""
        config = config or self._study.get_run_config()
        method = get_method(config.method)
        if method.uses_domain:
            config = self._study.parameterise_shapes(config.method).config

        def find_minority() -> tuple[str, ...]:
            if len(config.names) < 2:
                return ()
            report_progress("Comparing left and right", 0)
            is_mirrored = method.find_mirrored_shapes(self._study, config)
            return tuple(config.names[index] for index in np.flatnonzero(is_mirrored))

        return self._suggestion_cache.get_or_compute((config.shapes_key, method), find_minority)

    def require_same_chirality(self, config: RunConfig) -> None:
        """Raise `MixedChiralityError` if the subjects of `config` have mixed chirality, unless `keep` was called."""
        if self._editor.state.keeps_sides:
            return
        if names := self.suggest_mirroring(config):
            raise MixedChiralityError(names, len(config.names), self._editor.path)
