import numpy as np
import pytest

from cohorts import POINT_COUNTS, SHAPE_FACTORIES, make_study
from shapelearn import Cohort, Curve, ShapelearnError, Study, Surface, evaluate, prepare
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.shapes.closest_point import compute_distances_to_mesh

VERTICES = {"a": 3, "b": 70, "c": 165, "d": 250, "e": 330}


def get_true_point(study, name, vertex):
    return study.subjects[name].shape.points[vertex]


def place_landmarks(study, names, vertices=VERTICES):
    for name in names:
        for landmark, vertex in vertices.items():
            study.landmarks.place(landmark, name, get_true_point(study, name, vertex))


def assert_landmarks_held(study, result):
    assert result.correspondence.warnings == ()
    for landmark_points in study.landmarks.all.values():
        indices = [result.names.index(name) for name, entry in landmark_points.items() if entry.is_placed]
        expected = np.array([landmark_points[result.names[index]].point for index in indices])
        assert np.linalg.norm(result.points[indices] - expected[:, None], axis=2).max(axis=0).min() < 1e-2


@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_landmark_is_projected_onto_shape(kind):
    study = make_study(kind, 2)
    shape = study.subjects[study.names[0]].shape
    study.landmarks.place("a", study.names[0], shape.points[50] + 0.5)
    point = np.array([study.landmarks.all["a"][study.names[0]].point])
    assert compute_distances_to_mesh(shape.points, shape.cells, point) < 1e-9
    assert np.linalg.norm(point - shape.points[50]) < 1


@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_proposals_are_near_ground_truth_and_constrain_only_when_accepted(kind):
    study = make_study(kind)
    study.run()
    place_landmarks(study, study.names[:1])
    study.landmarks.propose()
    for landmark, landmark_points in study.landmarks.all.items():
        assert [landmark_points[name].is_placed for name in study.names] == [True] + [False] * 5
        errors = [
            np.linalg.norm(landmark_points[name].point - get_true_point(study, name, VERTICES[landmark]))
            for name in landmark_points
        ]
        assert max(errors) < 0.1 * np.ptp(study.subjects[study.names[0]].shape.points, axis=0).max()
    assert study.get_run_config().landmarks == ()
    study.landmarks.accept(study.names[3])
    assert [len(placements) for placements in study.get_run_config().landmarks] == [2] * 5
    study.configure(use_landmarks=False)
    reopened = Study.open(study.path)
    assert evaluate(reopened, samples=10).models[0].landmark_error is None


@pytest.mark.parametrize("method", ["gradient", "manual"])
@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_displaced_and_partly_missing_landmarks_are_held(kind, method):
    study = make_study(kind)
    place_landmarks(study, study.names[:5])
    study.landmarks.remove_point("b", study.names[0])
    study.landmarks.remove_point("d", study.names[1])
    displaced_point = get_true_point(study, study.names[2], VERTICES["c"]) + 4
    study.landmarks.place("c", study.names[2], displaced_point)
    result = study.run(method)
    assert result.points.shape[1] == POINT_COUNTS[kind]
    assert_landmarks_held(study, result)


def test_manual_method_spaces_points_uniformly_between_landmarks():
    study = make_study("open", 3)
    place_landmarks(study, study.names, {"first": 0, "middle": 200, "last": -1})
    result = study.run("manual")
    assert_landmarks_held(study, result)
    for domain_coords in result.correspondence.sampling.domain_coords:
        steps = np.diff(domain_coords)[2:-2]
        assert (abs(np.diff(steps)) > 1e-3 * abs(steps).mean()).sum() <= 3
    assert set(study.estimate_baselines()) == {"equal", "manual"}


@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_landmarks_determine_pose_of_symmetric_shapes(kind):
    if kind == "surface":
        domain_coords, faces = build_icosphere(3)
        shape, half_turn_scale = Surface(domain_coords * [3, 2, 1], faces), [-1, -1, 1]
        landmark_points = np.array([[3, 0, 0], [0, 2, 0]])
    else:
        x = np.linspace(-1, 1, 81)
        curve = np.c_[x, np.sin(3 * x)] if kind == "open" else np.c_[2 * np.cos(np.pi * x), np.sin(np.pi * x)]
        shape, half_turn_scale, landmark_points = Curve(curve, kind == "closed"), [-1, -1], curve[[10, 25]]
    study = prepare(Cohort.of({"p": shape, "q": shape}), points=POINT_COUNTS[kind])
    for landmark, point in zip("ab", landmark_points, strict=True):
        study.landmarks.place(landmark, "p", point)
        study.landmarks.place(landmark, "q", point * half_turn_scale)
    points = study.run("equal").points
    assert np.linalg.norm(points[0] * half_turn_scale - points[1], axis=1).mean() < 0.1


@pytest.mark.parametrize(("kind", "message"), [("open", "order"), ("closed", "order"), ("surface", "swapped")])
def test_swapped_landmarks_are_reported_and_block_run(kind, message):
    study = make_study(kind)
    place_landmarks(study, study.names)
    assert study.landmarks.find_contradictions() == []
    place_landmarks(study, study.names[2:3], {"b": VERTICES["c"], "c": VERTICES["b"]})
    (contradiction,) = study.landmarks.find_contradictions()
    assert contradiction.subject == study.names[2]
    assert "'b' and 'c'" in contradiction.explanation
    with pytest.raises(ShapelearnError, match=message):
        study.run()
    study.configure(use_landmarks=False)
    assert study.run().run.finished


def test_coincident_landmarks_are_reported():
    study = make_study("surface", 3)
    place_landmarks(study, study.names)
    place_landmarks(study, study.names[:1], {"b": VERTICES["a"]})
    assert [str(contradiction) for contradiction in study.landmarks.find_contradictions()] == [
        "potato_0: 'a' and 'b' are at the same position."
    ]


def test_rename_keeps_model_current_and_rejects_duplicate_name():
    study = make_study("open", 3)
    place_landmarks(study, study.names)
    run = study.run().run
    study.landmarks.rename("a", "z")
    assert (list(study.landmarks.all), study.find_latest_run()) == (["z", "b", "c", "d", "e"], run)
    with pytest.raises(ShapelearnError, match="already a landmark"):
        study.landmarks.rename("b", "c")
    study.landmarks.delete("b")
    assert study.find_latest_run() is None


def test_manual_method_requires_landmarks():
    with pytest.raises(ShapelearnError, match="needs a landmark"):
        make_study("open").run("manual")
