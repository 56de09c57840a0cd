"""Detect the images or point sets that are mirror images of the majority."""

from collections.abc import Sequence

import numpy as np

from shapelearn.compute.threads import map_with_progress
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.sparse.examples import Examples
from shapelearn.sparse.initialisation import SearchTemplate
from shapelearn.sparse.parameters import INITIAL_ELASTICITY, SEARCH_PARAMETERS

_SCREENED_COUNT, _CONFIRMING_COUNT = 2, 2
_MIN_COST_DIFFERENCE = 0.3
"""In the units of `Placement.total_cost`. A symmetric object's two matches differ by about 0.1."""
_NO_REGION = np.empty((0, 0))


def find_mirrored_examples(examples: Examples, reference: int, region: Array, total_costs: Array) -> Array:
    """Return a mask of the examples of the minority chirality.

    `total_costs` are those of the first match to `reference`. Matching is slow, so the highest are tested first.
    """
    mask, suspect_indices = np.zeros(len(examples), bool), np.argsort(total_costs)[-_SCREENED_COUNT:].tolist()
    if _compute_cost_differences(examples, reference, region, suspect_indices).min() > -_MIN_COST_DIFFERENCE:
        return mask
    differences = _compute_cost_differences(examples, reference, region, range(len(examples)))
    if 2 * np.count_nonzero(differences < 0) > len(examples):
        differences = -differences
    suspect_indices = np.flatnonzero(differences < 0).tolist()
    if not suspect_indices or np.median(differences[differences >= 0]) < _MIN_COST_DIFFERENCE:
        return mask
    # One match can fail by chance, so other references of the majority must agree. A region fixes the reference.
    other_indices = [
        index for index in np.argsort(-differences).tolist() if differences[index] > 0 and index != reference
    ]
    votes = [differences[suspect_indices]]
    if not len(region):
        for other_index in other_indices[:_CONFIRMING_COUNT]:
            votes.append(_compute_cost_differences(examples, other_index, _NO_REGION, suspect_indices))
    mask[suspect_indices] = np.median(votes, axis=0) < -_MIN_COST_DIFFERENCE
    return mask


def _compute_cost_differences(examples: Examples, reference: int, region: Array, indices: Sequence[int]) -> Array:
    """Return each example's cost of matching the mirrored `reference`, minus that of matching `reference`."""
    mirror_candidates = examples.extractor(examples.shapes[reference].make_mirror_image())
    sides = (
        (examples.candidates[reference], region),
        (mirror_candidates, reflect_points(region) if len(region) else region),
    )
    templates = [
        SearchTemplate.from_reference(*side, SEARCH_PARAMETERS[examples.dim].coarse_landmark_count, INITIAL_ELASTICITY)
        for side in sides
    ]

    def compute_difference(index: int) -> float:
        candidates, rng = examples.candidates[index], np.random.default_rng(index)
        direct, mirrored = (
            template.find_best_placement(candidates, template.propose_initial_shapes(candidates, rng)).total_cost
            for template in templates
        )
        return float(mirrored - direct)

    return np.array(map_with_progress("Comparing left and right", compute_difference, indices))
