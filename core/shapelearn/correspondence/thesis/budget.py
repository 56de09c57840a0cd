"""The allocation of a search's evaluations to its objectives."""

from collections.abc import Sequence
from dataclasses import dataclass

from shapelearn.objectives.exact import Objective

FIRST_STAGE_FRACTION = 0.9
"""Quantisation makes the description length discontinuous, so a search gains most on the determinant."""


@dataclass(frozen=True)
class EvaluationBudget:
    """A limit of `total` evaluations, of which `previous_count` were made before the run was resumed."""

    total: int
    previous_count: int = 0

    def compute_progress(self, evaluation_count: int) -> float:
        return min((self.previous_count + evaluation_count) / self.total, 1.0)

    def schedule_stages(self, objectives: Sequence[Objective]) -> list[tuple[Objective, float]]:
        """Return each objective with the progress at which its stage ends."""
        stage_ends = (1.0,) if len(objectives) == 1 else (FIRST_STAGE_FRACTION, 1.0)
        return list(zip(objectives, stage_ends, strict=True))
