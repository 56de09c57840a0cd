"""The interface that the thesis's optimisers require of a re-parameterisation."""

from abc import ABC, abstractmethod

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes.arrays import Array


class Reparameterisation(ABC):
    """A family of one-to-one maps of a domain, precomputed for one set of coordinates. Zero is the identity."""

    initial_steps: Array
    """The initial step size of each parameter."""

    @abstractmethod
    def __call__(self, parameters: Array) -> Array | None:
        """Return the mapped coordinates, or None if `parameters` are infeasible."""


class RecursiveMap(Reparameterisation):
    """Nodes in levels, each a convex combination of its parents with positive weights.

    A node's parameters are its weights, except the first, as offsets from equal weights.
    """

    parent_count: int
    level_sizes: list[int]
    """The number of parameters on each level."""

    def compute_weights(self, parameters: Array) -> Array | None:
        """Return the weights (nodes, parents), or None if any is not positive (eqs 7.2 and 11.9)."""
        weights, min_weight = _compute_weights_and_minimum(np.ascontiguousarray(parameters), self.parent_count)
        return weights if min_weight > 0 else None

    def sample_nodes(self, rng: np.random.Generator, size: tuple[int, ...], concentration: float = 1.0) -> Array:
        """Return random parameters (*size, parent_count - 1) from a symmetric Dirichlet distribution.

        A `concentration` of 1 is uniform, and larger values stay closer to the identity.
        """
        return np.asarray(rng.dirichlet([concentration] * self.parent_count, size)[..., 1:] - 1 / self.parent_count)


@compile_kernel
def _compute_weights_and_minimum(parameters: Array, parent_count: int) -> tuple[Array, float]:
    weights = np.full((len(parameters) // (parent_count - 1), parent_count), 1 / parent_count)
    for index in range(len(parameters)):
        node, parent = divmod(index, parent_count - 1)
        weights[node, parent + 1] += parameters[index]
        weights[node, 0] -= parameters[index]
    return weights, weights.min()
