"""Register a cohort to a template, which becomes the cohort's mean after each round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapelearn.alignment.procrustes import Poses, align_shapes
from shapelearn.compute.cluster import map_shapes_with_progress
from shapelearn.compute.progress import Stage
from shapelearn.compute.threads import map_with_progress
from shapelearn.model.oriented_points import OrientedPoints, sample_uniform_points
from shapelearn.model.rigid_registration import register_surfaces
from shapelearn.registration.deformation import Template, deform_template, find_sample_normals
from shapelearn.registration.neighbours import sort_spatially
from shapelearn.registration.template_mesh import build_template_mesh
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array, make_uniform_weights, normalise_vectors
from shapelearn.shapes.cells import compute_point_normals
from shapelearn.shapes.projection import project_onto_shape

_FINAL_NOISE = 0.01
_NOISE_SCHEDULES = tuple(np.geomspace(start, _FINAL_NOISE, count) for start, count in ((1, 10), (0.3, 6), (0.3, 6)))
"""For each round, the standard deviation of a match in each iteration."""
ROUND_COUNT = len(_NOISE_SCHEDULES)
_MIN_SAMPLE_COUNT, _SAMPLES_PER_POINT = 12_000, 4


@dataclass(frozen=True, eq=False)
class Registration:
    """The correspondence after `round_count` rounds. It is all that the next round depends on.

    Attributes
    ----------
    points : ndarray of shape (shapes, points, 3)
        On each shape, in its own coordinates.
    cells : ndarray of shape (cells, 3)
    reference : int
        The index of the shape that the first template was made from.
    has_common_orientation : bool
        Whether the first alignment preferred the orientation in which the shapes were stored.
    """

    points: Array
    cells: Array
    reference: int
    has_common_orientation: bool
    round_count: int


def iterate_rounds(
    shapes: Sequence[Shape], point_count: int, reference: int | None, landmarks: Array, start: Registration | None
) -> Iterator[Registration]:
    """Yield the registration after each round that follows `start`.

    `landmarks` (shapes, landmarks, 3) are NaN where missing. Each becomes one of the points, from the second round.
    """
    sample_count = max(_MIN_SAMPLE_COUNT, _SAMPLES_PER_POINT * point_count)
    targets = map_with_progress(Stage.PREPARING_SURFACES, partial(_sample_target, sample_count), shapes)
    registration = start
    if not registration:
        yield (registration := _register_to_reference(shapes, targets, point_count, reference, landmarks))
    while registration.round_count < ROUND_COUNT:
        yield (registration := _register_to_mean(shapes, targets, landmarks, registration))


def _sample_target(count: int, shape: Shape) -> OrientedPoints:
    samples = sample_uniform_points(shape.points, shape.cells, count)
    normals = samples.interpolate_values(compute_point_normals(shape.points, shape.cells), shape.cells)
    points = samples.interpolate_values(shape.points, shape.cells)
    return OrientedPoints(points, normalise_vectors(normals).astype(np.float32)).select_points(sort_spatially(points))


def _register_to_reference(
    shapes: Sequence[Shape], targets: list[OrientedPoints], point_count: int, reference: int | None, landmarks: Array
) -> Registration:
    rotations, reference, has_common_orientation = register_surfaces(shapes, landmarks, reference)
    centres = np.array([target.points.mean(axis=0) for target in targets])
    poses = Poses(centres, rotations, np.array([target.points.var(axis=0).sum() ** -0.5 for target in targets]))
    points, cells = build_template_mesh(shapes[reference].points, shapes[reference].cells, point_count)
    reference_pose = poses.select_rows([reference])
    normals = _find_normals(targets[reference], points) @ rotations[reference]
    template = Template.from_points(reference_pose.apply(points[None])[0], normals)
    tasks = [
        _Task(shape, target, poses.select_rows([index]), None, {})
        for index, (shape, target) in enumerate(zip(shapes, targets, strict=True))
    ]
    return Registration(_run_round(template, 0, tasks), cells, reference, has_common_orientation, 1)


def _register_to_mean(
    shapes: Sequence[Shape], targets: list[OrientedPoints], landmarks: Array, previous: Registration
) -> Registration:
    points, weights = previous.points, make_uniform_weights(previous.points)
    poses = align_shapes(points, weights, True, previous.reference)
    poses = Poses(poses.centres, poses.rotations, points.var(axis=1).sum(axis=1) ** -0.5)
    aligned, landmark_indices = poses.apply(points), _assign_landmarks(points, landmarks)
    # Moving each such point on every shape keeps a constraint from deforming only the shapes that have it.
    aligned[:, landmark_indices] += np.nanmean(poses.apply(landmarks) - aligned[:, landmark_indices], axis=0)
    normals = map_with_progress(
        Stage.ALIGNING, lambda index: _find_normals(targets[index], points[index]), range(len(shapes))
    )
    template = Template.from_points(aligned.mean(axis=0), normalise_vectors((normals @ poses.rotations).mean(axis=0)))
    tasks = []
    for index, (shape, target) in enumerate(zip(shapes, targets, strict=True)):
        pairs = zip(landmark_indices, landmarks[index], strict=True)
        constraints = {point_index: position for point_index, position in pairs if np.isfinite(position[0])}
        tasks.append(_Task(shape, target, poses.select_rows([index]), aligned[index], constraints))
    return Registration(
        _run_round(template, previous.round_count, tasks),
        previous.cells,
        previous.reference,
        previous.has_common_orientation,
        previous.round_count + 1,
    )


def _find_normals(target: OrientedPoints, points: Array) -> Array:
    # Centring keeps single precision accurate for a shape that lies far from the origin.
    centre = target.points.mean(axis=0)
    return find_sample_normals(OrientedPoints(target.points - centre, target.normals), points - centre)


def _assign_landmarks(points: Array, landmarks: Array) -> list[int]:
    """Return, for each landmark, the index of a distinct point that is nearest to it over the shapes that have it."""
    indices: list[int] = []
    for positions in landmarks.transpose(1, 0, 2):
        is_placed = np.isfinite(positions[:, 0])
        distances = np.linalg.norm(points[is_placed] - positions[is_placed, None], axis=2).sum(axis=0)
        distances[indices] = np.inf
        indices.append(int(distances.argmin()))
    return indices


@dataclass(frozen=True, eq=False)
class _Task:
    """One shape's part of a round. `start` is in the template's frame, and the rest in the shape's own."""

    shape: Shape
    target: OrientedPoints
    pose: Poses
    start: Array | None
    constraints: dict[int, Array]


def _run_round(template: Template, round_index: int, tasks: list[_Task]) -> Array:
    stage = f"Registering, round {round_index + 1} of {ROUND_COUNT}"
    return np.array(map_shapes_with_progress(stage, partial(_run_task, template, _NOISE_SCHEDULES[round_index]), tasks))


def _run_task(template: Template, noises: Array, task: _Task) -> Array:
    pose, target = task.pose, task.target
    arrays = pose.apply(target.points[None])[0], target.normals @ pose.rotations[0]
    posed_target = OrientedPoints(*(array.astype(np.float32) for array in arrays))
    constraints = {index: pose.apply(position[None, None])[0, 0] for index, position in task.constraints.items()}
    deformed = deform_template(template, posed_target, noises, task.start, constraints)
    points = project_onto_shape(task.shape, pose.undo(deformed.points[None])[0])
    for index, position in task.constraints.items():
        points[index] = position
    return points
