"""Whole-shape tests of each pair among three or more groups."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from shapelearn.model import ShapeModel
from shapelearn.shapes.arrays import Array
from shapelearn.stats.design import Design
from shapelearn.stats.permutation import run_whole_shape_test
from shapelearn.stats.tables import FrozenResult, ResultTable
from shapelearn.stats.tangent_space import project_scores

MAX_GROUP_COUNT = 8


@dataclass(frozen=True, eq=False)
class PairwiseTests(FrozenResult):
    pairs: tuple[tuple[str, str], ...]
    p_values: Array

    @property
    def adjusted_p_values(self) -> Array:
        """Holm's (1979) adjustment, which controls the family-wise error over all the pairs."""
        order, adjusted = np.argsort(self.p_values), np.empty(len(self.pairs))
        adjusted[order] = np.maximum.accumulate(self.p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
        return adjusted

    def tables(self) -> dict[str, ResultTable]:
        """Return the raw and adjusted p-value of each pair."""
        first, second = zip(*self.pairs, strict=True)
        return {
            "pairwise": ResultTable.from_columns(
                {"first": first, "second": second, "p": self.p_values, "p_holm": self.adjusted_p_values}
            )
        }


def compare_pairs(design: Design, model: ShapeModel, scores: Array) -> PairwiseTests:
    """Test each pair of the design's groups, with the means of the other groups as further covariates."""
    rows, indicators = project_scores(model, design.average_to_rows(scores)), np.eye(len(design.levels))[design.groups]
    pairs, p_values = [], []
    for first, second in combinations(range(len(design.levels)), 2):
        pairs.append((design.levels[first], design.levels[second]))
        covariates = np.hstack([design.covariates, np.delete(indicators, [first, second], axis=1)])
        pair_design = replace(design, levels=pairs[-1], tested=indicators[:, [second]], covariates=covariates)
        p_values.append(run_whole_shape_test(pair_design, rows).p_value)
    return PairwiseTests(tuple(pairs), np.array(p_values))
