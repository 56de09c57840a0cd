"""Detect a learnt model's landmarks in a new example, with the search that is used in training."""

import numpy as np

from shapelearn.compute.progress import check_cancelled
from shapelearn.shapes.image import Image
from shapelearn.sparse.candidates import Candidates
from shapelearn.sparse.examples import Example, Examples
from shapelearn.sparse.genetic import GeneticOperator, select_candidate_pool
from shapelearn.sparse.group_model import GroupModel
from shapelearn.sparse.initialisation import SearchTemplate, compute_pixel_radius, compute_relative_extent, compute_zoom
from shapelearn.sparse.learning import LearnerState
from shapelearn.sparse.matching import LENIENT_MISSING_COST, STRICT_MISSING_COST, CandidateSearch, fit_placement
from shapelearn.sparse.parameters import FINAL_DEFORMATION_SCALE, INITIAL_DEFORMATION_SCALE, SEARCH_PARAMETERS
from shapelearn.sparse.placement import Placement

_GENERATION_SCHEDULE = (
    (INITIAL_DEFORMATION_SCALE / 2, LENIENT_MISSING_COST),
    (FINAL_DEFORMATION_SCALE, STRICT_MISSING_COST),
)
_CHILD_COUNT, _FINE_ROUND_COUNT = 20, 4


class LandmarkDetector:
    def __init__(self, examples: Examples, state: LearnerState, is_partial: bool, seed: int = 0) -> None:
        """Build the coarse and fine models of `state`. `is_partial` means that they cover only a region of interest."""
        examples, placement, reference = examples.apply_zooms(state.zooms), state.placement, state.reference
        self._examples, self._parameters, self._seed = examples, SEARCH_PARAMETERS[examples.dim], seed
        # The landmarks are in farthest-point order, so a prefix covers the whole object.
        coarse_placement = placement.select_landmarks(
            np.arange(placement.points.shape[1])[: self._parameters.coarse_landmark_count]
        )
        self._coarse_model = GroupModel.from_placement(
            examples, coarse_placement, reference, self._parameters.coarse_rank
        )
        self._fine_model = GroupModel.from_placement(examples, placement, reference, self._parameters.fine_rank)
        extent = compute_relative_extent(coarse_placement.points[reference], examples.candidates[reference])
        self._template = SearchTemplate(
            self._coarse_model.build_prior(None, FINAL_DEFORMATION_SCALE),
            self._coarse_model.texture,
            *extent,
            is_partial,
        )
        self._reference_pixel_radius = compute_pixel_radius(
            coarse_placement.points[reference], examples.candidates[reference]
        )

    def detect_landmarks(self, shape: Example) -> Placement:
        rng, extract_candidates = np.random.default_rng(self._seed), self._examples.extractor
        candidates = extract_candidates(shape)
        placement = self._match_template(candidates, rng)
        zoom = float(compute_zoom(compute_pixel_radius(placement.points, candidates), self._reference_pixel_radius))
        if isinstance(shape, Image) and zoom != 1:
            candidates = extract_candidates(shape, zoom)
            placement = self._match_template(candidates, rng)
        coarse_model, parents = self._coarse_model, [placement.points]
        for deformation_scale, missing_cost in _GENERATION_SCHEDULE:
            check_cancelled()
            search = CandidateSearch.from_pool(
                candidates,
                coarse_model.texture,
                select_candidate_pool(candidates, parents[0]),
                not self._template.is_partial,
            )
            operator = GeneticOperator(
                search,
                coarse_model.build_prior(None, deformation_scale),
                coarse_model.shapes[coarse_model.training_indices],
                missing_cost,
                rng,
                0.05,
            )
            placement, runner_up = operator.evolve_population(parents, _CHILD_COUNT)
            parents = [placement.points, runner_up.points]
        return self._refine_placement(candidates, placement)

    def _match_template(self, candidates: Candidates, rng: np.random.Generator) -> Placement:
        return self._template.find_best_placement(candidates, self._template.propose_initial_shapes(candidates, rng))

    def _refine_placement(self, candidates: Candidates, coarse_placement: Placement) -> Placement:
        fine_model, coarse_count = self._fine_model, len(coarse_placement.points)
        prior, pose = (
            fine_model.build_prior(None, FINAL_DEFORMATION_SCALE),
            self._coarse_model.layout.estimate_pose(coarse_placement.points),
        )
        observed_points, weights = np.zeros(prior.mean.shape), np.zeros(len(prior.mean))
        observed_points[:coarse_count], weights[:coarse_count] = (
            pose.apply(coarse_placement.points[None])[0],
            (coarse_placement.present + 0.05) / 0.02**2,
        )
        points = pose.undo(prior.compute_shape(prior.fit_coefficients(observed_points, weights))[None])[0]
        for _ in range(_FINE_ROUND_COUNT):
            search = CandidateSearch.from_neighbours(
                candidates, fine_model.texture, points, self._parameters.neighbour_count
            )
            placement = fit_placement(
                search, prior, points, np.geomspace(*self._parameters.fine_radii, 4), STRICT_MISSING_COST
            )
            points = placement.points
        return placement
