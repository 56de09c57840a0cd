"""Greedy coarse-to-fine search: each level's parameters are fixed once optimised (Davies 2002, §7.2.2 and §8.2)."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.correspondence.thesis import simplex
from shapelearn.correspondence.thesis.budget import EvaluationBudget
from shapelearn.correspondence.thesis.maps import Reparameterisation
from shapelearn.correspondence.thesis.training_set import TrainingSet
from shapelearn.objectives.exact import Objective
from shapelearn.shapes.arrays import Array, compute_block_slices

_TOLERANCE = 0.01


def run_level_search(
    training_set: TrainingSet,
    objectives: Sequence[Objective],
    budget: EvaluationBudget,
    maps: Sequence[Reparameterisation],
    level_sizes: list[int],
) -> Iterator[Snapshot]:
    """Optimise each level on all moving shapes with one simplex, given an equal fraction of the remaining budget."""
    steps = np.array([reparameterisation.initial_steps for reparameterisation in maps])
    parameters = np.zeros(steps.shape)
    searches = list(product(compute_block_slices(level_sizes), objectives))
    for index, (level, objective) in enumerate(searches):
        if (start_progress := budget.compute_progress(training_set.evaluation_count)) == 1:
            return
        budget_fraction = (1 - start_progress) / (len(searches) - index)
        add_change = partial(_add_level_change, parameters, level)

        def evaluate_change(
            change: Array, objective: Objective = objective, add_change: partial[Array] = add_change
        ) -> float:
            return training_set.evaluate_maps(objective, maps, add_change(change))

        level_steps = steps[:, level].ravel()
        for change, value in simplex.iterate_simplex(
            evaluate_change, level_steps, evaluate_change(0 * level_steps), _TOLERANCE
        ):
            parameters = add_change(change)
            used_fraction = min(
                (budget.compute_progress(training_set.evaluation_count) - start_progress) / budget_fraction, 1
            )
            yield training_set.take_snapshot(
                value, (index + used_fraction) / len(searches), partial(training_set.apply_maps, maps, parameters)
            )
            if used_fraction == 1:
                break


def _add_level_change(parameters: Array, level: slice, change: Array) -> Array:
    parameters = parameters.copy()
    parameters[:, level] += change.reshape(len(parameters), -1)
    return parameters
