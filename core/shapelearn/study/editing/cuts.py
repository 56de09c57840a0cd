"""Cutting planes: placed on one shape, transferred to the others, and adjusted there."""

from collections.abc import Iterable, Mapping

from numpy.typing import ArrayLike

from shapelearn.compute.threads import map_with_progress, using_threads
from shapelearn.errors import ShapelearnError
from shapelearn.shapes import Shape, Surface
from shapelearn.shapes.assembly import get_parts
from shapelearn.shapes.planes import Plane, mirror_planes_if
from shapelearn.study.editing.editor import Editor
from shapelearn.study.methods.registry import StudyAccess
from shapelearn.study.state.subject_variants import SubjectVariant

Planes = tuple[Plane, ...]
MAX_PLANE_COUNT = 6


class Cuts:
    """The cutting planes of a study's subjects, available as `Study.cuts`.

    Planes are in the coordinates of each subject's file, even if it is mirrored. The study keeps the uncut shapes.
    """

    def __init__(self, study: StudyAccess, editor: Editor) -> None:
        self._study, self._editor = study, editor

    @property
    def all(self) -> Mapping[str, Planes]:
        """The planes, by subject."""
        return self._editor.state.cuts

    @property
    def incomplete_names(self) -> tuple[str, ...]:
        """The included subjects that have fewer planes than another."""
        plane_counts = {name: len(self.all.get(name, ())) for name in self._study.get_run_config().names}
        max_count = max(plane_counts.values(), default=0)
        return tuple(name for name, count in plane_counts.items() if count < max_count)

    def place(self, subject: str, planes: Iterable[tuple[ArrayLike, ArrayLike]]) -> None:
        """Replace the planes of one subject.

        Parameters
        ----------
        subject : str
        planes : iterable of (array_like of shape (3,), array_like of shape (3,))
            For each plane, a point on it and a normal towards the side to keep.
        """
        self._editor.validate_names(subject)
        selected = tuple(Plane.from_point_and_normal(*plane) for plane in planes)
        new_planes, points = set(selected) - set(self.all.get(subject, ())), self._study.inputs[subject].shape.points
        if self._study.can_be_cut and any(plane.compute_heights(points).min() >= 0 for plane in new_planes):
            raise ShapelearnError(f"The plane misses {subject}, so it would cut nothing.")
        self._update_planes("Place a plane", {subject: selected})

    def carry(self, source: str, to: Iterable[str] | None = None) -> None:
        """Replace other subjects' planes with those that correspond to the planes of one subject.

        Parameters
        ----------
        source : str
            The subject whose planes are transferred.
        to : iterable of str, optional
            The subjects that receive them. The default is all others.
        """
        targets = self._editor.validate_names(self._study.names if to is None else to)
        targets -= self._editor.validate_names(source)
        self._update_planes("Carry the planes", self._transfer_planes(source, sorted(targets)))

    def transfer_missing_planes(self) -> None:
        """Give each subject the planes that it lacks, from a subject that has the most. Existing planes stay."""
        if not self.all:
            return
        source = max(self.all, key=lambda name: len(self.all[name]))
        existing = {name: self.all.get(name, ()) for name in self._study.names}
        targets = [name for name, planes in existing.items() if len(planes) < len(existing[source])]
        transferred = self._transfer_planes(source, targets)
        changes = {name: existing[name] + planes[len(existing[name]) :] for name, planes in transferred.items()}
        self._update_planes("Carry the planes", changes)

    @using_threads(None)
    def _transfer_planes(self, source: str, targets: list[str]) -> dict[str, Planes]:
        from shapelearn.correspondence.plane_transfer import transfer_planes

        if source not in self.all:
            raise ShapelearnError(f"{source} has no plane to carry.")
        transferred = transfer_planes(
            self.get_uncut_shape(source),
            self._study.subjects[source].shape,
            self.get_modelled_planes(source),
            [self.get_uncut_shape(name) for name in targets],
        )
        return {
            name: mirror_planes_if(planes, self._is_mirrored(name))
            for name, planes in zip(targets, transferred, strict=True)
        }

    def remove_planes(self, index: int | None = None) -> None:
        """Remove the plane at `index` from every subject, or all planes if `index` is None."""
        cuts = (
            {} if index is None else {name: planes[:index] + planes[index + 1 :] for name, planes in self.all.items()}
        )
        self._editor.apply_change("Remove a plane", cuts={name: planes for name, planes in cuts.items() if planes})

    def describe_cut_topology(self, subject: str) -> str:
        """Return a description of the topology of each part of `subject` after cutting."""
        parts = get_parts(self._study.subjects[subject].shape).values()
        return "; ".join(str(part.topology) for part in parts if isinstance(part, Surface))

    def get_uncut_shape(self, subject: str) -> Shape:
        """Return the shape of `subject` before cutting, mirrored if the subject is."""
        return self._study.preprocessing.get_variant(SubjectVariant(subject, self._is_mirrored(subject))).shape

    def get_modelled_planes(self, subject: str) -> Planes:
        """Return the planes of `subject` in the coordinates of `get_uncut_shape`."""
        return mirror_planes_if(self.all.get(subject, ()), self._is_mirrored(subject))

    def _is_mirrored(self, subject: str) -> bool:
        return subject in self._editor.state.mirrored

    @using_threads(None)
    def _update_planes(self, title: str, changes: Mapping[str, Planes]) -> None:
        if not self._study.can_be_cut:
            raise ShapelearnError("Only surfaces can be cut, and not if corresponded, unsegmented or unrepaired.")
        if any(len(planes) > MAX_PLANE_COUNT for planes in changes.values()):
            raise ShapelearnError(f"A shape takes at most {MAX_PLANE_COUNT} planes.")
        # Cutting first rejects a plane that leaves nothing, before it is stored.
        variants = [SubjectVariant(name, self._is_mirrored(name), planes) for name, planes in changes.items()]
        map_with_progress("Cutting", self._study.preprocessing.get_variant, variants)
        with self._editor.lock:
            cuts = {name: planes for name, planes in {**self.all, **changes}.items() if planes}
            self._editor.apply_change(title, cuts=cuts)
