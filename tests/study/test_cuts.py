import numpy as np
import pytest

import shapelearn as sl
from cohorts import make_perturbed_ellipsoids, make_random_rotation
from shapelearn import Cohort, ShapelearnError, Surface
from shapelearn.formats.meshes import write_mesh
from shapelearn.preparation.cutting import cut_surface
from shapelearn.shapes.planes import Plane

CUT_PLANE = ((4, 0, 0), (1, 0, 0))


def make_rotated_shapes(count=5, seed=0):
    """Return randomly rotated shapes and their rotations. The first is unrotated, with its long axis on x."""
    rng, shapes = np.random.default_rng(seed), make_perturbed_ellipsoids(count, seed)
    rotations = [np.eye(3), *(make_random_rotation(3, rng) for _ in range(count - 1))]
    return {
        name: shape.replace_points(shape.points @ rotation)
        for (name, shape), rotation in zip(shapes.items(), rotations, strict=True)
    }, rotations


@pytest.fixture(scope="module")
def study():
    study = sl.prepare(Cohort.of(make_rotated_shapes()[0]), points=300)
    study.cuts.place("potato_0", [CUT_PLANE])
    study.cuts.carry("potato_0")
    study.run()
    return study


def test_opposite_cuts_partition_surface():
    uncut = make_perturbed_ellipsoids(1)["potato_0"]
    plane = Plane.from_point_and_normal(uncut.points[7], (1, 0.2, 0))
    halves = [
        cut_surface(uncut, [cut_plane]).shape
        for cut_plane in (plane, Plane.from_point_and_normal(plane.point, (-1, -0.2, 0)))
    ]
    assert 0.995 * uncut.area < sum(side.area for side in halves) <= uncut.area
    assert abs(plane.compute_heights(halves[0].points[halves[0].boundary_edges[0]])).max() < 0.1
    assert (
        cut_surface(
            uncut, [Plane.from_point_and_normal(*CUT_PLANE), Plane.from_point_and_normal((12, 0, 0), (-1, 0, 0))]
        ).shape.topology.domain
        == "cylinder"
    )


def test_plane_transfers_to_shapes_in_any_pose(study):
    for name, rotation in zip(study.names, make_rotated_shapes()[1], strict=True):
        point, normal = np.array(study.cuts.all[name][0]) @ rotation.T
        assert normal[0] > 0.97
        assert point[0] == pytest.approx(4, abs=1.5)
    assert Surface(study.result().model.mean, study.result().model.cells).topology.domain == "disc"


def test_plane_transfers_to_truncated_scans():
    uncut = make_perturbed_ellipsoids(1)["potato_0"]
    shapes = {
        f"at_{x}": cut_surface(uncut, [Plane.from_point_and_normal((-x, 0, 0), (1, 0, 0))]).shape for x in (14, 8, 3)
    }
    study = sl.prepare(Cohort.of(shapes))
    study.cuts.place("at_14", [CUT_PLANE])
    study.cuts.carry("at_14")
    assert [planes[0].compute_heights(np.array(CUT_PLANE[0])) for planes in study.cuts.all.values()] == pytest.approx(
        [0] * 3, abs=0.4
    )


def test_cuts_are_stored_undoable_and_make_model_stale(study, tmp_path):
    study.save_as(tmp_path / "cut.shapelearn")
    reopened = sl.Study.open(study.path)
    assert reopened.cuts.all == study.cuts.all
    assert np.array_equal(reopened.result().points, study.result().points)
    reopened.cuts.place("potato_0", [((5, 0, 0), (1, 0, 0))])
    with pytest.raises(ShapelearnError, match="the cutting planes changed"):
        reopened.result()
    reopened.editor.undo()
    assert reopened.find_latest_run().finished


def test_new_shapes_are_cut_before_fitting_or_adding(study, tmp_path):
    new_cohort = Cohort.of({f"new_{name}": shape for name, shape in make_rotated_shapes(2, seed=3)[0].items()})
    assert max(fit.uncovered for fit in sl.fit(study, new_cohort).fits) < 0.5
    copy = sl.Study.open(study.path)
    copy.save_as(tmp_path / "copy.shapelearn")
    sl.add_shapes(copy, new_cohort)
    assert len(copy.run().names) == len(copy.cuts.all) == 7


def test_invalid_planes_are_rejected_and_cut_away_landmarks_are_ignored():
    study = sl.prepare(Cohort.of(make_perturbed_ellipsoids(3)), points=100)
    with pytest.raises(ShapelearnError, match="potato_1: the cut leaves nothing"):
        study.cuts.place("potato_1", [((99, 0, 0), (1, 0, 0))])
    study.cuts.place("potato_0", [CUT_PLANE])
    with pytest.raises(ShapelearnError, match=r"lack a plane .*: potato_1, potato_2"):
        study.run()
    study.cuts.transfer_missing_planes()
    for name in study.names:
        study.landmarks.place("tip", name, (30, 0, 0))
    with pytest.raises(ShapelearnError, match="misses potato_2"):
        study.cuts.place("potato_2", [((-99, 0, 0), (1, 0, 0))])
    assert len(study.get_run_config().landmarks) == 1
    for name in study.names:
        study.cuts.place(name, [((4, 0, 0), (-1, 0, 0))])
    assert not study.get_run_config().landmarks


def test_cut_away_landmarks_are_neither_scored_nor_transferred():
    study = sl.prepare(Cohort.of(make_perturbed_ellipsoids(3)), points=100, use_landmarks=False)
    for name in study.names:
        study.landmarks.place("gone", name, (-30, 0, 0))
        study.cuts.place(name, [CUT_PLANE])
        cut_shape = study.subjects[name].shape
        assert all(
            study.state.is_point_retained(name, point) for point in cut_shape.points[cut_shape.boundary_edges[0]]
        )
    study.run()
    evaluation = sl.evaluate(study, samples=10, surface=False)
    assert evaluation.models[0].landmark_error is None
    assert "3 true landmarks were cut away, and are not scored." in evaluation.notes
    with pytest.raises(ShapelearnError, match="cut away"):
        sl.transfer_points(study, "potato_0", [study.landmarks.all["gone"]["potato_0"].point])
    with pytest.raises(ShapelearnError, match="defined only for"):
        study.configure(method="thesis")


def test_partial_scan_fits_model_of_cut_shapes(study, tmp_path):
    shape = cut_surface(
        make_perturbed_ellipsoids(1, seed=8)["potato_0"], [Plane.from_point_and_normal((1, 0, 0), (1, 0, 0))]
    ).shape
    write_mesh(tmp_path / "partial.ply", shape.points @ make_random_rotation(3, np.random.default_rng(1)), shape.faces)
    assert sl.fit(study, tmp_path).fits[0].uncovered < 0.5
