"""The state that every optimiser yields."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from shapelearn.domains.base import Sampling


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An optimiser's state. Its sampling has no folds, and is sufficient to resume the run."""

    make_sampling: Callable[[], Sampling]
    """Builds the sampling on demand, because that of most snapshots is never read."""
    cost: float
    evaluations: int
    progress: float
    """The estimated fraction of the work that is complete."""

    @cached_property
    def sampling(self) -> Sampling:
        sampling = self.make_sampling()
        # Release the closure, which references the work arrays of a whole round.
        object.__setattr__(self, "make_sampling", lambda: sampling)
        return sampling
