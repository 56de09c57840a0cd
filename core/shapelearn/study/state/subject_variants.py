"""The variant of a subject that is modelled: cut, mirrored, both or neither."""

from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

from shapelearn.loading.cohort import Subject
from shapelearn.shapes.planes import Plane
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.study_state import StudyState

MapKey = tuple[str, str]
"""The subject's name, and the part's name followed by "/cut DIGEST" and "/mirrored" where they apply."""


class SubjectVariant(NamedTuple):
    """A subject's name, with the mirroring and cutting planes to apply to it."""

    name: str
    mirrored: bool = False
    planes: tuple[Plane, ...] = ()

    def get_map_key(self, part: str) -> MapKey:
        """Return the key under which the parameterisation of `part` is stored."""
        if self.planes:
            coordinates = [[list(plane.point), list(plane.normal)] for plane in self.planes]
            part += f"/cut {sha256(repr(coordinates).encode()).hexdigest()[:16]}"
        if self.mirrored:
            part += "/mirrored"
        return self.name, part


def build_variant_lookup(choices: RunConfig | StudyState) -> Callable[[str], SubjectVariant]:
    """Return a function from a subject's name to its variant under `choices`."""
    mirrored, cuts = frozenset(choices.mirrored), dict(choices.cuts)
    return lambda name: SubjectVariant(name, name in mirrored, cuts.get(name, ()))


class SubjectVariants(Mapping[str, Subject]):
    """Subjects by name, each cut and mirrored when it is first accessed."""

    def __init__(
        self,
        names: Mapping[str, object],
        get_variant: Callable[[str], SubjectVariant],
        build_subject: Callable[[SubjectVariant], Subject],
    ) -> None:
        self._names, self._get_variant, self._build_subject = names, get_variant, build_subject

    def __getitem__(self, name: str) -> Subject:
        return self._build_subject(self._get_variant(name))

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
