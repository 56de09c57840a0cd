"""A genetic algorithm over the nodes of piecewise-linear maps (Davies 2002, §7.2.1 and appendix A)."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.correspondence.thesis.budget import EvaluationBudget
from shapelearn.correspondence.thesis.maps import RecursiveMap
from shapelearn.correspondence.thesis.training_set import TrainingSet
from shapelearn.objectives.exact import Objective
from shapelearn.shapes.arrays import Array

POPULATION_SIZE = 448
"""The thesis's 108,896 evaluations, divided by its 243 generations."""
MUTATION_RATE = 1e-4
_CONCENTRATIONS = 4.0 ** np.arange(11)
"""Dirichlet concentrations, from uniform genes to nearly the identity. Each halves the standard deviation."""
_TRIAL_COUNT = 32


def run_genetic_search(
    training_set: TrainingSet,
    objectives: Sequence[Objective],
    budget: EvaluationBudget,
    maps: Sequence[RecursiveMap],
    rng: np.random.Generator,
) -> Iterator[Snapshot]:
    """Yield the best chromosome so far after each evaluation. A gene is one node, and selection is not elitist."""
    best_parameters = np.zeros((len(maps), len(maps[0].initial_steps)))
    sample_genes = partial(
        maps[0].sample_nodes, rng, concentration=_select_concentration(training_set, objectives[0], maps, rng)
    )
    population = sample_genes((POPULATION_SIZE, best_parameters.size // (maps[0].parent_count - 1)))
    for objective, stage_end in budget.schedule_stages(objectives):
        best_value = training_set.evaluate_maps(objective, maps, best_parameters)
        while budget.compute_progress(training_set.evaluation_count) < stage_end:
            values = np.full(POPULATION_SIZE, np.inf)
            for index, chromosome in enumerate(population.reshape(POPULATION_SIZE, *best_parameters.shape)):
                values[index] = training_set.evaluate_maps(objective, maps, chromosome)
                if values[index] < best_value:
                    best_parameters, best_value = chromosome.copy(), values[index]
                progress = budget.compute_progress(training_set.evaluation_count)
                yield training_set.take_snapshot(
                    best_value, progress, partial(training_set.apply_maps, maps, best_parameters)
                )
                if progress == 1:
                    return
            population = apply_crossover(
                population[rng.choice(POPULATION_SIZE, POPULATION_SIZE, p=compute_selection_probabilities(values))],
                rng,
            )
            mutation_mask = rng.random(population.shape[:2]) < MUTATION_RATE
            population[mutation_mask] = sample_genes((int(mutation_mask.sum()),))


def _select_concentration(
    training_set: TrainingSet, objective: Objective, maps: Sequence[RecursiveMap], rng: np.random.Generator
) -> float:
    """Return the concentration with twice the widest spread at which a random trial improves on the initial value.

    The thesis specifies no spread. From uniform genes, no generation approaches the value of equal spacing.
    """
    initial_value = training_set.evaluate_objective(objective)
    node_count = len(maps[0].initial_steps) // (maps[0].parent_count - 1)
    for concentration in _CONCENTRATIONS:
        trials = maps[0].sample_nodes(rng, (_TRIAL_COUNT, len(maps), node_count), concentration)
        if any(
            training_set.evaluate_maps(objective, maps, trial.reshape(len(maps), -1)) < initial_value
            for trial in trials
        ):
            break
    return float(max(concentration / 4, 1))


def compute_selection_probabilities(values: Array) -> Array:
    """Return each chromosome's roulette-wheel probability, by sigma scaling (eq. A.1). Lower `values` are fitter."""
    is_feasible, fitness = np.isfinite(values), np.ones(len(values))
    if is_feasible.any():
        feasible_values, fitness = values[is_feasible], np.zeros(len(values))
        fitness[is_feasible] = (1 + (feasible_values.mean() - feasible_values) / (2 * feasible_values.std() or 1)).clip(
            0
        )
    return fitness / fitness.sum()


def apply_crossover(parents: Array, rng: np.random.Generator) -> Array:
    """Apply single-point crossover to each pair of `parents` (chromosomes, genes, ...) (§A.1)."""
    first, second, gene_count = parents[::2], parents[1::2], parents.shape[1]
    swap_mask = (np.arange(gene_count) >= rng.integers(1, max(gene_count, 2), (len(first), 1)))[..., None]
    return np.concatenate([np.where(swap_mask, second, first), np.where(swap_mask, first, second)])
