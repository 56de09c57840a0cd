"""Named landmarks: placed by the user, or proposed by the correspondence."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.compute.threads import using_threads
from shapelearn.correspondence.landmark_validation import Contradiction, find_contradictions
from shapelearn.errors import ShapelearnError
from shapelearn.loading.landmarks import LandmarkImport, read_landmarks
from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.shapes.projection import project_onto_shape
from shapelearn.study.editing.editor import Editor, omit_key, require_entry, validate_new_name
from shapelearn.study.methods.problem import build_landmark_array
from shapelearn.study.methods.registry import StudyAccess, get_method
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.study_state import LandmarkPoint, LandmarkPoints

_MAX_LISTED_CONTRADICTION_COUNT = 10


class Landmarks:
    """The named landmarks of a study, available as `Study.landmarks`."""

    def __init__(self, study: StudyAccess, editor: Editor) -> None:
        self._study, self._editor = study, editor

    @property
    def all(self) -> LandmarkPoints:
        """The placed and proposed points: by landmark, then by subject."""
        return self._editor.state.landmarks

    def add(self, landmark: str) -> None:
        """Add a landmark that is not yet placed on any subject."""
        landmark = validate_new_name(landmark, self.all, "landmark")
        self._editor.apply_change("Add a landmark", landmarks={**self.all, landmark: {}})

    def rename(self, landmark: str, name: str) -> None:
        """Rename `landmark` to `name`. The model stays current."""
        self._get_points(landmark)
        name = validate_new_name(name, omit_key(self.all, landmark), "landmark")
        renamed = {name if old_name == landmark else old_name: entries for old_name, entries in self.all.items()}
        self._editor.apply_change("Rename a landmark", landmarks=renamed)

    def delete(self, landmark: str) -> None:
        """Delete `landmark` from every subject."""
        self._get_points(landmark)
        self._editor.apply_change("Delete a landmark", landmarks=omit_key(self.all, landmark))

    def place(self, landmark: str, subject: str, point: ArrayLike) -> None:
        """Place a landmark at the point of a subject's shape that is closest to `point`.

        Parameters
        ----------
        landmark : str
            An existing landmark, or the name of a new one.
        subject : str
        point : array_like of shape (dim,)
            In the coordinates of `Study.subjects`.
        """
        self._editor.validate_names(subject)
        shape, point = self._study.subjects[subject].shape, np.asarray(point, float)
        if point.shape != (self._study.dim,) or not np.isfinite(point).all():
            raise ShapelearnError(f"A landmark needs {self._study.dim} finite coordinates, not {point}.")
        projected_point = project_onto_shape(shape, point[None])[0]
        landmark = validate_new_name(landmark, {}, "landmark")
        entry = LandmarkPoint(tuple(projected_point.tolist()), is_placed=True)
        entries = {**self.all.get(landmark, {}), subject: entry}
        self._editor.apply_change("Place a landmark", landmarks={**self.all, landmark: entries})

    def read(self, inputs: str | Path | Sequence[str | Path], space: str | None = None) -> LandmarkImport:
        """Place the landmarks in files, as one edit.

        Parameters
        ----------
        inputs : str, Path, or sequence of those
            Files or directories.
        space : {"RAS", "LPS"}, optional
            The coordinate system of the files that state none.

        Returns
        -------
        LandmarkImport
            The points that were read, and what matched no subject.
        """
        state, paths = self._editor.state, [inputs] if isinstance(inputs, str | Path) else inputs
        existing = {landmark: state.get_placed_points(landmark, entries) for landmark, entries in self.all.items()}
        imported = read_landmarks(paths, self._study.inputs, space, existing)
        with self._editor.lock:
            merged, mirrored = dict(self.all), self._editor.state.mirrored
            for landmark, points in imported.points.items():
                entries = dict(merged.get(landmark, {}))
                for name, point in points.items():
                    modelled_point = reflect_points(point) if name in mirrored else np.array(point, float)
                    entries[name] = LandmarkPoint(tuple(modelled_point.tolist()), is_placed=True)
                merged[landmark] = entries
            self._editor.apply_change("Import landmarks", landmarks=merged)
        return imported

    def remove_point(self, landmark: str, subject: str) -> None:
        """Remove `landmark` from `subject` only."""
        entries = omit_key(self._get_points(landmark), subject)
        self._editor.apply_change("Remove a landmark", landmarks={**self.all, landmark: entries})

    def accept(self, subjects: str | Iterable[str]) -> None:
        """Mark the proposals on `subjects` as placed."""
        selected = self._editor.validate_names(subjects)
        landmarks = {
            landmark: {
                name: entry
                if entry.is_placed or name not in selected
                else LandmarkPoint(entry.point, is_placed=True, is_accepted=True)
                for name, entry in entries.items()
            }
            for landmark, entries in self.all.items()
        }
        self._editor.apply_change("Accept landmarks", landmarks=landmarks)

    def propose(self) -> None:
        """Propose each landmark on the included subjects where it is not placed."""
        self.add_proposals(self.compute_proposals())

    @using_threads(None)
    def compute_proposals(self) -> LandmarkPoints:
        """Return each landmark as transferred by the latest correspondence, or else by the initial alignment."""
        return self._study.method.propose_landmarks(self._study)

    def add_proposals(self, proposals: LandmarkPoints) -> None:
        """Store `proposals`, except where the landmark is placed."""
        merged = {}
        for landmark, entries in self.all.items():
            placed_entries = {name: entry for name, entry in entries.items() if entry.is_placed}
            merged[landmark] = {**entries, **proposals.get(landmark, {}), **placed_entries}
        self._editor.apply_change("Propose landmarks", landmarks=merged)

    def find_contradictions(self, config: RunConfig | None = None) -> list[Contradiction]:
        """Return the placements in `config`, or in the study, that no correspondence could satisfy."""
        if self._study.is_unsegmented:
            return []
        config = config or self._study.get_run_config("manual")
        if not config.landmarks:
            return []
        shapes = {name: self._study.subjects[name].shape for name in config.names}
        return find_contradictions(shapes, config.landmark_names, build_landmark_array(config, self._study.dim))

    def require_consistency(self, config: RunConfig) -> None:
        """Raise `ShapelearnError` if the landmarks of `config` contradict each other, or its method lacks any."""
        if get_method(config.method).requires_landmarks and not config.landmarks:
            raise ShapelearnError(f"The {config.method} method needs a landmark that is placed on two or more shapes.")
        if contradictions := self.find_contradictions(config):
            lines = [f"  {contradiction}" for contradiction in contradictions[:_MAX_LISTED_CONTRADICTION_COUNT]]
            raise ShapelearnError("\n".join(["The landmarks contradict each other. Correct or remove these:", *lines]))

    def _get_points(self, landmark: str) -> Mapping[str, LandmarkPoint]:
        return require_entry(self.all, landmark, "landmark")
