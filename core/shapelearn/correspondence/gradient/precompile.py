"""Precompile the surface optimiser's numba kernels by running it on three small ellipsoids."""

import numpy as np

from shapelearn.compute.jit import is_compiled
from shapelearn.compute.precompile import compile_in_background
from shapelearn.correspondence.gradient.cost import DEFAULT_COST_WEIGHTS, Cost
from shapelearn.correspondence.initialisation.single_part import initialise_correspondence
from shapelearn.domains.base import Sampling
from shapelearn.domains.surface.atlas import interpolate_vertex_values
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.domains.surface.sphere import SphereDomain
from shapelearn.shapes import Surface


def start_precompilation() -> None:
    """Start compiling the kernels in a second process, unless they are already cached."""
    if not is_compiled(interpolate_vertex_values):
        compile_in_background(__name__)


def precompile_kernels() -> None:
    """Call the kernels in the reverse of a run's order, so that the two processes compile different ones first."""
    coords, faces = build_icosphere(2)
    ellipsoids = [Surface(coords * [1, 2, length], faces) for length in (3, 4, 5)]
    domain = SphereDomain(ellipsoids, [coords.copy()] * 3, [False] * 3)
    sampling = Sampling(faces.copy(), np.tile(coords, (3, 1, 1)))
    cost = Cost(domain, sampling, np.zeros((3, len(coords)), bool), DEFAULT_COST_WEIGHTS[3], None)
    cost.limit_step(cost.initial_parameters, 1e-6 * cost.precondition_gradient(cost(cost.initial_parameters)[1]))
    domain.resample_uniformly(cost.warp.build_sampling(cost.initial_parameters), 2 * len(coords))
    initialise_correspondence(domain, np.empty((3, 0, 3)), None, len(coords), 0)


if __name__ == "__main__":
    precompile_kernels()
