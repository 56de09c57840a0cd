"""Re-parameterisations of the sphere (Davies 2002, §11.2)."""

from math import cos, hypot, sin, sqrt

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.vectors import (
    add_scaled,
    compute_tangent_basis,
    get_row,
    normalise_vector,
    scale_vector,
    set_row,
)
from shapelearn.correspondence.thesis.curve_maps import compute_wrapped_density, compute_wrapped_excess
from shapelearn.correspondence.thesis.maps import RecursiveMap, Reparameterisation
from shapelearn.domains.surface.icosphere import TETRAHEDRON
from shapelearn.shapes.arrays import Array

_TETRAHEDRON_FACES = np.array([(0, 1, 2), (0, 2, 3), (0, 3, 1), (1, 3, 2)])


def sample_unit_vector(rng: np.random.Generator) -> Array:
    """Return a point drawn uniformly from the unit sphere (appendix C)."""
    height, longitude = rng.uniform(-1, 1), rng.uniform(0, 2 * np.pi)
    return np.array([sqrt(1 - height**2) * cos(longitude), sqrt(1 - height**2) * sin(longitude), height])


class RecursiveSphereMap(RecursiveMap):
    """Eqs 11.8 to 11.10: starting from a tetrahedron, every triangle is split into three at a new node.

    `frame` rotates the tetrahedron, so that it has a corresponding position on every shape.
    """

    parent_count = 3

    def __init__(self, coords: Array, frame: Array, levels: int) -> None:
        self._corners, faces, parent_faces = TETRAHEDRON @ frame, _TETRAHEDRON_FACES, list[Array]()
        for _ in range(levels):
            children = len(TETRAHEDRON) + sum(map(len, parent_faces)) + np.arange(len(faces))
            parent_faces.append(faces)
            faces = np.concatenate([np.column_stack([faces[:, k], faces[:, k - 2], children]) for k in range(3)])
        self._parent_faces, self.level_sizes = np.concatenate(parent_faces), [2 * len(level) for level in parent_faces]
        self.initial_steps = np.full(sum(self.level_sizes), 0.02)
        nodes = _compute_nodes(self._corners, self._parent_faces, np.full(self._parent_faces.shape, 1 / 3))
        face_indices, self._weights = _locate_in_faces(coords, np.linalg.inv(nodes[faces]))
        self._containing_faces = faces[face_indices]

    def __call__(self, parameters: Array) -> Array | None:
        weights = self.compute_weights(parameters)
        if weights is None:
            return None
        return _blend_nodes(
            _compute_nodes(self._corners, self._parent_faces, weights), self._containing_faces, self._weights
        )


@compile_kernel
def _locate_in_faces(coords: Array, inverses: Array) -> tuple[Array, Array]:
    """Return the face that contains each of `coords` (that with the greatest minimum weight), and the weights."""
    face_indices, weights, trial = np.empty(len(coords), np.int64), np.full(coords.shape, -np.inf), (0.0, 0.0, 0.0)
    for point in range(len(coords)):
        for face in range(len(inverses)):
            trial = (0.0, 0.0, 0.0)
            for axis in range(3):
                trial = add_scaled(trial, get_row(inverses[face], axis), coords[point, axis])
            if min(trial) > min(get_row(weights, point)):
                face_indices[point] = face
                set_row(weights, point, trial)
    return face_indices, weights


@compile_kernel
def _compute_nodes(corners: Array, parent_faces: Array, weights: Array) -> Array:
    nodes = np.empty((len(corners) + len(parent_faces), 3))
    for corner in range(len(corners)):
        set_row(nodes, corner, get_row(corners, corner))
    _fill_blends(nodes[len(corners) :], nodes, parent_faces, weights)
    return nodes


@compile_kernel
def _blend_nodes(nodes: Array, faces: Array, weights: Array) -> Array:
    blends = np.empty(weights.shape)
    _fill_blends(blends, nodes, faces, weights)
    return blends


@compile_kernel
def _fill_blends(blends: Array, nodes: Array, faces: Array, weights: Array) -> None:
    """Fill `blends` in order, so that it may be a view of `nodes` in which later nodes depend on earlier ones."""
    for index in range(len(faces)):
        total = (0.0, 0.0, 0.0)
        for corner in range(3):
            total = add_scaled(total, get_row(nodes, faces[index, corner]), weights[index, corner])
        set_row(blends, index, normalise_vector(total))


class CauchySphereMap(Reparameterisation):
    """Eqs 11.11 and 11.15: coordinates move along the great circles through `centre`. `width` is in radians.

    The first parameter is the amplitude. The `form` "asymmetric" has two more, for its cosine and sine in longitude
    (eq. 11.24). The form "shear" has one more: a rotation about `centre` that decays with the kernel (eq. 11.25).
    """

    def __init__(self, coords: Array, centre: Array, width: float, form: str = "symmetric") -> None:
        self._frame, self._form = np.array([*compute_tangent_basis(tuple(centre)), centre]), form
        x, y, z = self._frame @ coords.T
        radii = np.sqrt(x * x + y * y)
        self._latitudes = np.arctan2(radii, z)
        self._bearings = np.where(radii > 0, np.array([x, y]) / radii.clip(1e-300), [[1.0], [0.0]])
        self._excesses = compute_wrapped_excess(self._latitudes, width)
        self._peak = float(compute_wrapped_density(0.0, width))
        self._shear_profile = (
            compute_wrapped_density(self._latitudes, width) / self._peak if form == "shear" else np.empty(0)
        )
        amplitude_step = 0.1 / self._peak
        if form == "asymmetric":
            self.initial_steps = np.full(3, amplitude_step)
        elif form == "shear":
            self.initial_steps = np.array([amplitude_step, 0.05])
        else:
            self.initial_steps = np.array([amplitude_step])

    def __call__(self, parameters: Array) -> Array | None:
        amplitude, *other_parameters = parameters.tolist()
        asymmetry = (other_parameters[0], other_parameters[1]) if self._form == "asymmetric" else (0.0, 0.0)
        if (amplitude - hypot(*asymmetry)) * self._peak <= -1:
            return None
        shear_angles = self._shear_profile * parameters[-1]
        return _apply_cauchy_kernel(
            self._frame, self._latitudes, self._bearings, self._excesses, amplitude, asymmetry, shear_angles
        )


@compile_kernel
def _apply_cauchy_kernel(
    frame: Array,
    latitudes: Array,
    bearings: Array,
    excesses: Array,
    amplitude: float,
    asymmetry: tuple[float, float],
    shear_angles: Array,
) -> Array:
    moved, tangent_u, tangent_v, centre = (
        np.empty((len(latitudes), 3)),
        get_row(frame, 0),
        get_row(frame, 1),
        get_row(frame, 2),
    )
    for point in range(len(latitudes)):
        x, y = bearings[0, point], bearings[1, point]
        local_amplitude = amplitude + asymmetry[0] * x + asymmetry[1] * y
        latitude = latitudes[point] + local_amplitude / (1 + local_amplitude) * excesses[point]
        if len(shear_angles):
            x, y = (
                x * cos(shear_angles[point]) - y * sin(shear_angles[point]),
                x * sin(shear_angles[point]) + y * cos(shear_angles[point]),
            )
        radial_offset = add_scaled(scale_vector(tangent_u, x * sin(latitude)), tangent_v, y * sin(latitude))
        set_row(moved, point, add_scaled(radial_offset, centre, cos(latitude)))
    return moved


class SphereRotation(Reparameterisation):
    """A move of the origin (§11.3). The parameters are a rotation vector."""

    initial_steps = np.full(3, 0.02)

    def __init__(self, coords: Array) -> None:
        self._coords = coords

    def __call__(self, parameters: Array) -> Array:
        return np.asarray(self._coords @ build_rotation_matrix(*parameters.tolist()))


@compile_kernel
def build_rotation_matrix(x: float, y: float, z: float) -> Array:
    """Return the matrix of a rotation vector, by Rodrigues's formula. SciPy's is too slow for the inner loop."""
    angle = sqrt(x * x + y * y + z * z)
    x, y, z = normalise_vector((x, y, z))
    c, s, t = cos(angle), sin(angle), 1 - cos(angle)
    return np.array(
        (
            (c + t * x * x, t * x * y + s * z, t * x * z - s * y),
            (t * x * y - s * z, c + t * y * y, t * y * z + s * x),
            (t * x * z + s * y, t * y * z - s * x, c + t * z * z),
        )
    )
