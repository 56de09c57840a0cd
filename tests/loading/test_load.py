import subprocess
import sys
import threading
from dataclasses import fields

import numpy as np
import pytest

from input_files import catch_question
from shapelearn.compute.progress import Cancelled, Watcher, watched_by
from shapelearn.errors import InvalidParameterError, ShapelearnError
from shapelearn.formats.meshes import write_mesh
from shapelearn.loading.load import load_cohort
from shapelearn.loading.options import InputKeywords, InputOptions
from shared_data import get_shared_path
from synthetic_shapes import make_circle, make_ring, make_sphere_mesh, make_torus_mesh


def write_points(path, points):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, points, delimiter=",")


def get_names(entries):
    return [entry.name for entry in entries]


@pytest.fixture
def outline_directory(tmp_path):
    for number in (3, 1, 2):
        write_points(tmp_path / f"0{number}.csv", make_circle(radius=number))
    return tmp_path


def test_invalid_files_are_skipped_with_reasons(outline_directory):
    for name, text in {"empty": "", "short": "x,y\n1,2\n3,4\n5", "words": "no numbers here"}.items():
        (outline_directory / f"{name}.csv").write_text(text)
    cohort = load_cohort([outline_directory])
    assert get_names(cohort.subjects) == ["01", "02", "03"]
    assert np.array_equal(cohort.subjects[1].shape.points, make_circle(radius=2))
    for entry, name, expected_reason in zip(
        cohort.skipped, ["empty", "short", "words"], ["empty", "truncated", "numbers"], strict=True
    ):
        assert (entry.source, expected_reason in entry.reason) == (f"{name}.csv", True)
    with pytest.raises(ShapelearnError, match=r"empty\.csv: the file is empty"):
        load_cohort([outline_directory / "empty.csv"])


@pytest.mark.parametrize("groups", ["name,age\n01,30\n02,45\n03,41\n", "id;group\n01;ill\n02;well\n"])
def test_groups_table_is_ignored(outline_directory, groups):
    (outline_directory / "people.csv").write_text(groups)
    cohort = load_cohort([outline_directory])
    assert (get_names(cohort.subjects), cohort.skipped) == (["01", "02", "03"], ())
    assert "people.csv" in cohort.notes[-1]


def test_landmark_table_among_meshes_is_ignored(tmp_path):
    write_mesh(tmp_path / "a.ply", **vars(make_sphere_mesh()))
    write_points(tmp_path / "a.csv", make_sphere_mesh().vertices[::20])
    cohort = load_cohort([tmp_path])
    assert (get_names(cohort.subjects), cohort.skipped) == (["a"], ())
    assert "a.csv" in cohort.notes[-1]


def test_mixed_outlines_and_surfaces_raise(outline_directory):
    write_mesh(outline_directory / "a.ply", **vars(make_sphere_mesh()))
    with pytest.raises(ShapelearnError, match=r"Outlines: 01\.csv.*\n.*Surfaces: a\.ply"):
        load_cohort([outline_directory])


def test_mixed_open_and_closed_outlines_raise_question_and_warn(outline_directory):
    for name in "ab":
        write_points(outline_directory / f"{name}.csv", make_circle(arc_fraction=0.6))
    assert catch_question(outline_directory).option == "closed"
    cohort = load_cohort([outline_directory], InputOptions(closed=True))
    assert get_names(subject for subject in cohort.subjects if subject.warnings) == ["a", "b"]


def test_stack_without_z_column_gets_warning(outline_directory):
    write_points(outline_directory / "stack.csv", np.vstack([make_circle(radius=radius) for radius in (9, 10, 9.5)]))
    *valid_subjects, stack = load_cohort([outline_directory]).subjects
    assert not any(subject.warnings for subject in valid_subjects)
    assert "goes round 3 times" in stack.warnings[0]


def test_error_suggests_pattern_for_mesh_subdirectory(tmp_path):
    write_points(tmp_path / "landmarks" / "a.csv", np.random.default_rng(0).normal(size=(9, 3)))
    (tmp_path / "meshes").mkdir()
    write_mesh(tmp_path / "meshes" / "a.ply", **vars(make_sphere_mesh()))
    with pytest.raises(ShapelearnError, match=r"pattern='meshes/\*'"):
        load_cohort([tmp_path])


def test_closing_point_and_constant_z_are_removed(tmp_path):
    write_points(tmp_path / "a.csv", np.vstack([make_circle(), make_circle()[:1]]))
    write_points(tmp_path / "b.csv", make_ring(4))
    for subject in load_cohort([tmp_path]).subjects:
        assert np.array_equal(subject.shape.points, make_circle())


def test_stack_is_equal_from_one_file_and_from_slice_files(tmp_path):
    rings = {number: make_ring(2.0 * (number - 8), radius=number) for number in range(8, 12)}
    write_points(tmp_path / "whole" / "s1.csv", np.vstack(list(rings.values())))
    write_points(tmp_path / "whole" / "cut.csv", rings[8])
    for directory, width in ("xy", 2), ("xyz", 3):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "groups.csv").write_text("name,group\ns1,a\ns2,b\n")
        for subject in "s1", "s2":
            for number, ring in rings.items():
                write_points(tmp_path / directory / subject / f"slice{number}.txt", ring[:, :width])
    single_file_cohort = load_cohort([tmp_path / "whole"])
    assert "one slice" in single_file_cohort.skipped[0].reason
    for cohort in (
        load_cohort([tmp_path / "xyz"]),
        load_cohort([tmp_path / "xy"], InputOptions(slice_spacing=2)),
    ):
        assert (get_names(cohort.subjects), cohort.skipped) == (["s1", "s2"], ())
        assert np.allclose(cohort.subjects[0].shape.vertices, single_file_cohort.subjects[0].shape.vertices)
        assert cohort.subjects[0].warnings == ()

    assert catch_question(tmp_path / "xy").option == catch_question(tmp_path / "xyz" / "s1").option == "slice_files"
    assert catch_question(tmp_path / "xy", slice_files=True).option == "slice_spacing"
    assert len(load_cohort([tmp_path / "xy"], InputOptions(slice_files=False)).subjects) == 8

    (tmp_path / "xy" / "s1" / "slice9.txt").unlink()
    (tmp_path / "xy" / "s2" / "slice9.txt").write_text("")
    cohort = load_cohort([tmp_path / "xy"], InputOptions(slice_spacing=2))
    assert "missing" in cohort.subjects[0].warnings[0]
    assert "slice9.txt" in cohort.skipped[0].reason


def test_progress_is_reported_on_calling_thread_and_can_cancel(outline_directory):
    calls = []

    def record_progress(stage, fraction):
        if stage == "Reading shapes":
            calls.append((fraction, threading.current_thread()))

    with pytest.raises(Cancelled), watched_by(Watcher(record_progress, lambda: bool(calls) and calls[-1][0] > 0)):
        load_cohort([outline_directory])
    assert calls[-1] == (1 / 3, threading.current_thread())


@pytest.mark.parametrize("option", [{"component": "top"}, {"slice_spacing": 0}, {"labels": (0,)}, {"pattern": "/"}])
def test_invalid_option_values_raise(outline_directory, option):
    with pytest.raises(InvalidParameterError, match=next(iter(option))) as exception_info:
        load_cohort([outline_directory], InputOptions(**option))
    assert {exception_info.value.parameter: exception_info.value.value} == option


def test_input_keywords_match_the_fields_of_input_options():
    assert InputKeywords.__annotations__ == {field.name: field.type for field in fields(InputOptions)}


def test_remedy_of_skipped_input_makes_it_load(tmp_path):
    for name, mesh in {"a": make_sphere_mesh(), "b": make_sphere_mesh(2), "ring": make_torus_mesh(5, 2)}.items():
        write_mesh(tmp_path / f"{name}.ply", mesh.vertices, mesh.faces)
    (entry,) = load_cohort([tmp_path], InputOptions(odd_topology="exclude")).skipped
    remedy = entry.remedies[0]
    assert "--" not in entry.reason
    assert load_cohort([tmp_path], InputOptions(**{remedy.parameter: remedy.value})).skipped == ()
    with pytest.raises(ShapelearnError) as exception_info:
        load_cohort([tmp_path / "ring.ply"], InputOptions(domain="sphere", odd_topology="exclude"))
    assert exception_info.value.remedies == entry.remedies


def test_outlines_load_without_slow_imports(outline_directory):
    program = (
        "import sys; from shapelearn.loading.load import load_cohort; load_cohort(sys.argv[1:]);"
        "print({'vtkmodules', 'nibabel', 'scipy.ndimage', 'scipy.sparse'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, outline_directory], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("directory", "count", "closed"),
    [
        ("hands/outlines", 40, False),
        ("olive-stones/outlines", 210, False),
        ("bottles/outlines", 40, True),
        ("brain-outlines/outlines", 68, True),
        ("cells/outlines", 650, True),
        ("mouse-vertebrae/outlines", 76, True),
        ("chest/left_clavicle", 40, True),
    ],
)
def test_real_outlines_are_classified_as_open_or_closed(directory, count, closed):
    cohort = load_cohort([get_shared_path(directory)])
    assert [subject.shape.closed for subject in cohort.subjects] == [closed] * count
    assert f"taken as {'closed' if closed else 'open'}" in cohort.notes[0]


def test_real_hippocampi_have_genus_zero():
    directory = get_shared_path("hippocampus/labels")
    assert catch_question(directory).option == "labels"
    cohort = load_cohort([directory], InputOptions(labels=(1, 2)))
    assert [subject.shape.genus for subject in cohort.subjects] == [0] * 200


@pytest.mark.parametrize(("directory", "domain", "count"), [("lumbar-vertebrae", "torus", 10), ("molars", "disc", 15)])
def test_real_handles_and_boundaries_are_kept(directory, domain, count):
    cohort = load_cohort([get_shared_path(f"{directory}/meshes")])
    assert [subject.shape.topology.domain for subject in cohort.subjects] == [domain] * count
