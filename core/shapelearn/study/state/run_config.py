"""The key of a run: everything that its correspondence depends on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from shapelearn.shapes.planes import Plane
from shapelearn.study.state.settings import Settings
from shapelearn.study.state.study_state import Point, StudyState

LandmarkPlacements = tuple[tuple[str, Point], ...]
"""One landmark's point on each subject that has it, by subject name."""
_FIELD_DESCRIPTIONS = {
    "names": "the included shapes",
    "reference": "the reference",
    "landmarks": "the landmarks",
    "start_landmarks": "the landmarks",
    "mirrored": "the mirroring",
    "cuts": "the cutting planes",
    "region": "the region of interest",
}


@dataclass(frozen=True)
class RunConfig:
    """The inputs of a run. A result is current while its configuration equals the study's."""

    names: tuple[str, ...]
    reference: str | None
    landmarks: tuple[LandmarkPlacements, ...]
    """The placements of each landmark that constrains the run."""
    landmark_names: tuple[str, ...] = field(compare=False)
    points: int
    method: str
    seed: int
    stiffness: float
    normals: float
    mirrored: tuple[str, ...] = ()
    cuts: tuple[tuple[str, tuple[Plane, ...]], ...] = ()
    relative_pose: bool = True
    refine: bool = False
    region: tuple[Point, ...] = ()
    objective: str | None = None
    """None for `DEFAULT_OBJECTIVE`. This and the fields below keep their defaults where they have no effect."""
    accuracy: float = Settings.accuracy
    start: str | int | None = None
    """In a run of imported particles, the name of their directory."""
    start_landmarks: tuple[tuple[LandmarkPlacements, str], ...] = ()
    """The landmarks of a manual start, with their names. They need not constrain the run."""
    evaluations: int | None = None
    levels: int = Settings.levels
    moving_origin: bool = Settings.moving_origin
    one_at_a_time: bool = Settings.one_at_a_time
    pose: bool = Settings.pose
    kernel: str = Settings.kernel
    degree: int = Settings.degree

    @property
    def shapes_key(self) -> tuple[object, ...]:
        """The cache key of the modelled shapes."""
        return self.names, self.mirrored, self.cuts

    @property
    def alignment_key(self) -> tuple[object, ...]:
        """The cache key of the initial alignment."""
        return self.shapes_key, self.reference, self.landmarks, self.points, self.seed, self.relative_pose

    @property
    def reference_index(self) -> int | None:
        """The index in `names` of the selected reference, or None if it is automatic."""
        return None if self.reference is None else self.names.index(self.reference)

    def describe_changes(self, previous: RunConfig) -> list[str]:
        """Return a noun phrase for each kind of difference from `previous`."""
        compared_names = [config_field.name for config_field in fields(self) if config_field.compare]
        changed_names = [name for name in compared_names if getattr(self, name) != getattr(previous, name)]
        return list(dict.fromkeys(_FIELD_DESCRIPTIONS.get(name, "the settings") for name in changed_names))


def find_shared_landmarks(state: StudyState, names: Sequence[str]) -> tuple[tuple[LandmarkPlacements, str], ...]:
    """Return the placements and name of each landmark that two or more of the subjects `names` have.

    They are sorted by placement, so that renaming or reordering landmarks leaves a run current.
    """
    landmarks = [(tuple(state.get_placed_points(landmark, names).items()), landmark) for landmark in state.landmarks]
    return tuple(sorted((placements, landmark) for placements, landmark in landmarks if len(placements) > 1))
