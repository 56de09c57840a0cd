import numpy as np
import pytest

import shapelearn as sl
from cohorts import make_perturbed_ellipsoids
from shapelearn import ChoiceNeeded, Cohort, InputOptions, ShapelearnError, Surface, load_cohort, samples
from shapelearn.formats.meshes import write_mesh
from synthetic_shapes import make_torus_mesh


def write_meshes(directory, shapes):
    for name, shape in shapes.items():
        write_mesh(directory / f"{name}.ply", shape.vertices, shape.faces, "")
    return [directory]


def get_domains(cohort):
    return {subject.name: subject.shape.topology.domain for subject in cohort.subjects}


@pytest.fixture
def mixed_inputs(tmp_path):
    return write_meshes(
        tmp_path, make_perturbed_ellipsoids(3) | {"ring": make_torus_mesh(5, 2)} | samples.bowls(1, resolution=20)
    )


def test_topology_question_describes_each_mismatch(mixed_inputs):
    with pytest.raises(ChoiceNeeded) as exception_info:
        load_cohort(mixed_inputs, InputOptions(domain="sphere"))
    assert "ring.ply: closed, with 1 handle (torus)" in exception_info.value.question
    assert "bowl_01.ply: open at 1 boundary" in exception_info.value.question
    values = [choice.value for choice in exception_info.value.choices]
    assert values == ["exclude", "template", "repair", "keep", "sparse"]
    study = sl.prepare(mixed_inputs, odd_topology="sparse")
    assert (study.get_run_config().method, len(study.get_run_config().names)) == ("sparse", 5)


def test_varied_topology_defaults_to_template_method(mixed_inputs):
    config = sl.prepare(mixed_inputs).get_run_config()
    assert (config.method, len(config.names)) == ("template", 5)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, "template"), ({"method": "gradient"}, "gradient"), ({"stiffness": 2.0}, "gradient")],
)
def test_tori_default_to_template_method_unless_settings_need_another(settings, expected):
    assert sl.prepare(sl.Cohort.of(samples.rings(3, resolution=20)), **settings).method.name == expected


def test_mismatched_topologies_are_skipped_unless_repair_is_requested(mixed_inputs):
    assert {entry.name for entry in sl.prepare(mixed_inputs, method="gradient").skipped} == {"bowl_01", "ring"}
    repaired = load_cohort(mixed_inputs, InputOptions(odd_topology="repair"))
    assert list(get_domains(repaired).values()) == ["sphere"] * 5
    assert [subject.name for subject in repaired.subjects if subject.repairs] == ["bowl_01", "ring"]


def test_explicit_domain_skips_shapes_that_lack_its_handle(mixed_inputs):
    cohort = load_cohort(mixed_inputs, InputOptions(domain="torus", odd_topology="repair"))
    assert get_domains(cohort) == {"ring": "torus"}
    assert all("No repair can add" in entry.reason for entry in cohort.skipped)


def test_thin_handle_is_kept_if_cohort_shares_it(tmp_path):
    thin = make_torus_mesh(70, 1)
    assert get_domains(load_cohort(write_meshes(tmp_path, {"thin": thin}))) == {"thin": "sphere"}
    cohort = load_cohort(write_meshes(tmp_path, samples.rings(2, resolution=20)))
    assert list(get_domains(cohort).values()) == ["torus"] * 3


def test_topology_of_in_memory_shapes_is_validated():
    study = sl.prepare(Cohort.of(make_perturbed_ellipsoids(2) | samples.tubes(1, resolution=20)))
    with pytest.raises(ShapelearnError, match="tube_01: open at 2 boundaries"):
        study.run()


def test_shallow_surfaces_are_oriented_consistently(tmp_path):
    surfaces = {}
    for index, (name, bowl) in enumerate(samples.bowls(4, resolution=24).items()):
        points = bowl.vertices - bowl.vertices.mean(axis=0)
        axis = np.linalg.svd(points[bowl.boundary_edges[0]] - points[bowl.boundary_edges[0]].mean(axis=0))[2][2]
        surfaces[name] = Surface(points - 0.94 * np.outer(points @ axis, axis), bowl.faces[:, :: (-1) ** (index == 1)])
    assert all(surface.is_shallow for surface in surfaces.values())
    signs = {subject.shape._signed_volume > 0 for subject in load_cohort(write_meshes(tmp_path, surfaces)).subjects}
    assert len(signs) == 1
