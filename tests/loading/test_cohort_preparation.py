"""Decisions that need the whole cohort: which holes are anatomy, and which side is kept."""

import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from shapelearn import ChoiceNeeded, InputOptions, ShapelearnError, load_cohort
from shapelearn.formats.meshes import write_mesh
from shapelearn.preparation.distances import compute_max_distance
from shapelearn.preparation.isosurface import extract_isosurface
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.triangles import make_grid_faces
from synthetic_shapes import concatenate_meshes, make_sphere_mesh, make_torus_mesh

X, Y, Z = np.mgrid[-24:25, -20:21, -14:15]
ELLIPSOID = (X / 20) ** 2 + (Y / 14) ** 2 + (Z / 9) ** 2 < 1


def write_meshes(directory, meshes, seed=None):
    """Write `meshes`, each under a random rotation if there is a `seed`."""
    rng = np.random.default_rng(seed)
    for index, mesh in enumerate(meshes):
        vertices = mesh.vertices if seed is None else Rotation.random(rng=rng).apply(np.array(mesh.vertices))
        write_mesh(directory / f"s{index}.ply", vertices, mesh.faces, "")
    return [directory]


def write_labels(directory, masks, origins=None):
    for index, mask in enumerate(masks):
        affine = np.eye(4)
        affine[0, 3] = origins[index] if origins else 0
        nibabel.Nifti1Image(mask.astype(np.uint8), affine).to_filename(directory / f"s{index}.nii")
    return [directory]


def get_domains(cohort):
    assert cohort.skipped == ()
    return {subject.shape.topology.domain for subject in cohort.subjects}


def drill_tunnel(mask, x, y, radius):
    return mask & (np.hypot(X - x, Y - y) > radius)


def make_ring_mask(bridge_radius):
    return np.hypot(np.hypot(X, Y) - 12, Z) < bridge_radius + (7 - bridge_radius) * (12 - X.clip(-12, 12)) / 24


@pytest.mark.parametrize("kind", ["meshes", "labels"])
def test_shared_hole_is_kept_however_thin_its_bridge(tmp_path, kind):
    masks = [make_ring_mask(radius) for radius in (0.8, 1.0, 1.2, 4)]
    if kind == "labels":
        inputs = write_labels(tmp_path, masks)
    else:
        inputs = write_meshes(tmp_path, [extract_isosurface(mask - 0.5) for mask in masks], seed=0)
    cohort = load_cohort(inputs)
    assert get_domains(cohort) == {"torus"}
    assert [subject.repairs for subject in cohort.subjects] == [()] * 4


def test_surplus_handle_is_repaired_even_if_thicker_than_the_anatomical_bridge(tmp_path):
    masks = [make_ring_mask(radius) for radius in (0.8, 1.0, 1.2)]
    masks[0] = drill_tunnel(masks[0], -12, 0, 1.1)
    cohort = load_cohort(write_labels(tmp_path, masks))
    assert get_domains(cohort) == {"torus"}
    assert ["closed a tunnel" in repair.description for repair in cohort.subjects[0].repairs] == [True]
    assert compute_max_distance(np.array([[36.0, 20, 14]]), cohort.subjects[0].shape) < 1


@pytest.mark.parametrize(
    ("positions", "expected"),
    [([(8, 3), (9, 3), (8, 4), (8, 2)], "torus"), ([(0, 0), (14, 2), (-1, 10), (-8, -5)], "sphere")],
)
def test_narrow_tunnel_is_anatomy_only_at_a_shared_position(tmp_path, positions, expected):
    meshes = [extract_isosurface(drill_tunnel(ELLIPSOID, x, y, 1.2) - 0.5) for x, y in positions]
    assert get_domains(load_cohort(write_meshes(tmp_path, meshes, seed=1))) == {expected}


def test_two_shared_holes_are_closed_only_on_request(tmp_path):
    mask = drill_tunnel(drill_tunnel(ELLIPSOID, 0, 0, 5), 13, 0, 1.2)
    inputs = write_labels(tmp_path, [np.roll(mask, shift, axis=0) for shift in range(3)])
    assert load_cohort(inputs).options["odd_topology"] == "template"
    with pytest.raises(ShapelearnError, match="2 handles"):
        load_cohort(inputs, InputOptions(odd_topology="exclude"))
    cohort = load_cohort(inputs, InputOptions(odd_topology="repair"))
    assert get_domains(cohort) == {"torus"}


def test_single_thin_ring_is_kept_when_the_domain_is_known(tmp_path):
    assert get_domains(
        load_cohort(write_meshes(tmp_path, [make_torus_mesh(70, 0.3)]), InputOptions(domain="torus"))
    ) == {"torus"}


def test_narrow_openings_that_all_shapes_have_are_kept(tmp_path):
    angles, heights = np.meshgrid(np.arange(16) * np.pi / 8, np.linspace(-1, 1, 30))
    radii = 0.02 + 0.5 * (1 - heights**2)
    points = np.stack([radii * np.cos(angles), radii * np.sin(angles), heights], axis=-1).reshape(-1, 3)
    meshes = [Mesh(points * [1, 1, length], make_grid_faces(16, 30, wraps=False)) for length in (1, 1.1, 1.2)]
    assert get_domains(load_cohort(write_meshes(tmp_path, meshes, seed=2), InputOptions(corresponded=False))) == {
        "cylinder"
    }


def test_openings_at_unrelated_positions_are_closed(tmp_path):
    sphere, meshes = make_sphere_mesh(count=3000), []
    for direction in np.eye(3):
        is_retained = (sphere.vertices @ direction)[sphere.faces].max(axis=1) < 0.996
        meshes.append(Mesh(sphere.vertices * [1.3, 1, 0.8], sphere.faces[is_retained]))
    cohort = load_cohort(write_meshes(tmp_path, meshes))
    assert get_domains(cohort) == {"sphere"}
    assert all(subject.repairs for subject in cohort.subjects)


def make_organ_pair(left_radius, right_radius):
    """Return two ellipsoids that tilt in opposite directions, with the left one at low x."""
    left, right = (
        np.sqrt((X - side * (12 + 0.5 * Z)) ** 2 + Y**2 + (Z / 1.5) ** 2) < radius
        for side, radius in ((-1, left_radius), (1, right_radius))
    )
    return left | right


@pytest.mark.parametrize("origins", [[0] * 6, [0, 100, -70, 30, 200, -150]])
def test_largest_keeps_one_side_across_the_cohort(tmp_path, origins):
    radii = [(6, 5.5), (6.2, 5.8), (5.5, 6), (6.5, 6), (6, 0), (0, 6)]
    inputs = write_labels(tmp_path, [make_organ_pair(*pair) for pair in radii], origins)
    cohort = load_cohort(inputs, InputOptions(component="largest"))
    xs = [
        subject.shape.vertices[:, 0].mean() - origin for subject, origin in zip(cohort.subjects, origins, strict=False)
    ]
    assert xs == pytest.approx([12] * 5, abs=0.5)
    assert [(entry.name, "patient's left" in entry.reason) for entry in cohort.skipped] == [("s5", True)]
    assert cohort.options["component"] == "left"


def test_largest_without_stated_axes_uses_positions_or_asks(tmp_path):
    meshes = [
        concatenate_meshes(make_sphere_mesh(1, (-2, 0, 0)), make_sphere_mesh(radius, (2, 0, 0)))
        for radius in (0.95, 1.05, 0.96, 0.97)
    ]
    cohort = load_cohort(write_meshes(tmp_path, meshes), InputOptions(component="largest", corresponded=False))
    assert [subject.shape.vertices[:, 0].mean() for subject in cohort.subjects] == pytest.approx([-2] * 4, abs=0.1)
    inputs = write_meshes(tmp_path, meshes, seed=3)
    with pytest.raises(ChoiceNeeded, match="left in some"):
        load_cohort(inputs, InputOptions(component="largest", corresponded=False))
    assert len(load_cohort(inputs, InputOptions(component="any", corresponded=False)).subjects) == 4


def test_largest_keeps_one_side_of_2d_masks(tmp_path):
    for index, radii in enumerate([(6, 5.5), (5.5, 6), (6.5, 6)]):
        Image.fromarray(255 * make_organ_pair(*radii)[:, :, 14].T.astype(np.uint8)).save(tmp_path / f"s{index}.png")
    cohort = load_cohort([tmp_path], InputOptions(component="largest"))
    assert [subject.shape.points[:, 0].mean() for subject in cohort.subjects] == pytest.approx([12] * 3, abs=0.5)


def test_point_sets_are_not_repaired(tmp_path):
    porous = extract_isosurface((ELLIPSOID & ((X % 2 == 0) | (Y % 2 == 0))) - 0.5)
    meshes = [
        concatenate_meshes(Mesh(scale * porous.vertices, porous.faces), make_sphere_mesh(1, (-9, 0, 0)))
        for scale in (1, 1.1)
    ]
    cohort = load_cohort(
        write_meshes(tmp_path, meshes), InputOptions(odd_topology="sparse", component="largest", corresponded=False)
    )
    assert [len(subject.shape.points) for subject in cohort.subjects] == [len(porous.vertices)] * 2
