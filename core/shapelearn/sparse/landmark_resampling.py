"""Sample new landmarks, and locate them in every example by the warps that the current landmarks define."""

import numpy as np

from shapelearn.compute.threads import map_threads
from shapelearn.errors import ShapelearnError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.farthest_point import sample_farthest_points
from shapelearn.sparse.examples import Examples
from shapelearn.sparse.group_model import GroupModel
from shapelearn.sparse.matching import LENIENT_MISSING_COST, CandidateSearch, match_candidates, project_onto_candidates
from shapelearn.sparse.parameters import SEARCH_PARAMETERS
from shapelearn.sparse.piecewise_affine import PiecewiseAffineWarp
from shapelearn.sparse.placement import Placement
from shapelearn.sparse.regions import compute_region_mask
from shapelearn.sparse.texture import TextureModel

_PROPOSER_COUNT, _NEIGHBOUR_COUNT = 5, 12


def resample_landmarks(
    examples: Examples, placement: Placement, group: GroupModel, landmark_count: int, reference: int, region: Array
) -> Placement:
    """Return about `landmark_count` landmarks, distributed uniformly over interest points that most examples have.

    Several examples propose them, so that an occlusion or an artefact in one does not determine the set.
    """
    proposals, proposer_indices = [], group.training_indices[:_PROPOSER_COUNT]
    for index in proposer_indices:
        candidates, warp = examples.candidates[index], PiecewiseAffineWarp(placement.points[index])
        allowed_indices = np.arange(len(candidates.points))
        if len(region):
            allowed_indices = allowed_indices[
                compute_region_mask(region, warp.transfer_points(candidates.points, placement.points[reference]))
            ]
        proposed_indices = allowed_indices[: 3 * landmark_count // len(proposer_indices) + 1]
        knot_indices, weights = warp.compute_kriging_weights(candidates.points[proposed_indices])
        normals = candidates.normals[proposed_indices] @ group.poses.rotations[index]
        proposals.append(
            (
                (weights @ placement.points[:, knot_indices]).swapaxes(0, 1),
                normals,
                candidates.features[proposed_indices, 0],
            )
        )
    points, normals, features = map(np.concatenate, zip(*proposals, strict=True))
    matched = _match_new_landmarks(examples, placement, group, points.swapaxes(0, 1), normals, features)
    strengths = np.array(
        [examples.candidates[index].strengths[matched.candidate_indices[index]] for index in group.training_indices]
    )
    present = matched.present[group.training_indices]
    scores = (present * strengths).mean(axis=0) ** 3 * np.where(present.mean(axis=0) > 0.5, 1, 1e-4)
    selected_indices = sample_farthest_points(
        group.poses.apply(matched.points)[group.training_indices].mean(axis=0), landmark_count, scores
    )
    if len(selected_indices) < 8:
        raise ShapelearnError("The examples have too few interest points in common. Do they show the same object?")
    return matched.select_landmarks(selected_indices)


def append_user_landmarks(
    examples: Examples, placement: Placement, group: GroupModel, user_landmarks: Array
) -> Placement:
    """Append `user_landmarks` (examples, count, dim) to `placement`, and locate those that are NaN."""
    is_provided, points = np.isfinite(user_landmarks[..., 0]), np.zeros(user_landmarks.shape)
    for index in np.flatnonzero(is_provided.any(axis=1)):
        points[:, is_provided[index]] += PiecewiseAffineWarp(placement.points[index]).transfer_points(
            user_landmarks[index, is_provided[index]], placement.points
        )
    points = np.where(is_provided[..., None], user_landmarks, points / is_provided.sum(axis=0)[:, None])
    normals, features = [], []
    for landmark, index in enumerate(is_provided.argmax(axis=0)):
        candidates = examples.candidates[index]
        nearest_index = candidates.find_nearest_indices(user_landmarks[index, [landmark]], 1).item()
        normals.append(candidates.normals[nearest_index] @ group.poses.rotations[index])
        features.append(candidates.features[nearest_index, 0])
    added = _match_new_landmarks(examples, placement, group, points, np.array(normals), np.array(features))
    # A landmark that the user did not place on an edge is not projected onto one.
    first_provided = is_provided.argmax(axis=0), np.arange(is_provided.shape[1])
    spacings = np.array([examples.candidates[index].spacing for index in first_provided[0]])
    is_on_edge = added.present[first_provided] & (
        np.linalg.norm(added.points[first_provided] - user_landmarks[first_provided], axis=1) < spacings
    )
    added.present[:] = is_provided | (added.present & is_on_edge)
    added.points[:] = np.where((is_on_edge & ~is_provided)[..., None], added.points, points)
    array_pairs = zip(placement.to_arrays()[:-1], added.to_arrays(), strict=False)
    arrays = [np.concatenate(pair, axis=1) for pair in array_pairs]
    return Placement(*[*arrays, placement.total_cost])


def _match_new_landmarks(
    examples: Examples, placement: Placement, group: GroupModel, points: Array, normals: Array, features: Array
) -> Placement:
    # The expected squared distance between two descriptors is twice that from one to their median.
    texture, radius = (
        TextureModel(features, group.texture.whitening / np.sqrt(2)),
        SEARCH_PARAMETERS[examples.dim].fine_radii[0],
    )

    def match_example(index: int) -> Placement:
        candidates = examples.candidates[index]
        search, rotated_normals = (
            CandidateSearch.from_neighbours(candidates, texture, points[index], _NEIGHBOUR_COUNT),
            normals @ group.poses.rotations[index].T,
        )
        matches = match_candidates(
            search, points[index], rotated_normals, radius / group.poses.scales[index], LENIENT_MISSING_COST
        )
        present = matches.costs < LENIENT_MISSING_COST
        projected_points = project_onto_candidates(points[index], candidates, matches.candidate_indices, present)
        return Placement(
            projected_points,
            matches.candidate_indices,
            matches.sides,
            matches.costs,
            present,
            placement.total_cost[index],
        )

    return Placement.from_columns(list(map_threads(match_example, range(len(examples)))))
