"""New shapes are loaded, connected and validated like those of the study."""

from dataclasses import replace

import numpy as np
import pytest

import shapelearn as sl
from cohorts import SHAPE_FACTORIES, make_perturbed_ellipsoids, make_study, write_outlines
from shapelearn.shapes.coordinate_systems import reflect_points


def write_particles(directory, point_sets):
    directory.mkdir()
    for name, points in point_sets.items():
        np.savetxt(directory / f"{name}.particles", points)
    return directory


def make_egg_outlines(count, direction=1):
    angles = direction * np.linspace(0, 2 * np.pi, 40, endpoint=False)
    rng, point_sets = np.random.default_rng(0), {}
    for index in range(count):
        radii = 10 + rng.uniform(1, 2) * np.cos(2 * angles) + rng.uniform(0.5, 1) * np.sin(3 * angles + 1)
        point_sets[f"egg_{index}"] = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return point_sets


def split_shapes(shapes, count):
    return dict(list(shapes.items())[:count]), dict(list(shapes.items())[count:])


def mirror_shapes(shapes):
    return {name: shape.replace_points(reflect_points(shape.points)) for name, shape in shapes.items()}


@pytest.mark.parametrize("dim", [2, 3])
def test_added_particles_use_the_study_connectivity(dim, tmp_path):
    point_sets = (
        make_egg_outlines(6)
        if dim == 2
        else {name: entry.points for name, entry in make_perturbed_ellipsoids(6, subdivisions=2).items()}
    )
    permutation = np.random.default_rng(1).permutation(len(next(iter(point_sets.values()))))
    old_shapes, new_shapes = split_shapes({name: points[permutation] for name, points in point_sets.items()}, 4)
    new_shapes = {name: points * [1, 1.6, 1][:dim] for name, points in new_shapes.items()}
    sl.build(write_particles(tmp_path / "old", old_shapes), tmp_path / "study.shapelearn", sides="keep")
    study = sl.Study.open(tmp_path / "study.shapelearn")
    sl.add_shapes(study, write_particles(tmp_path / "new", new_shapes))
    points, first = study.run().points, next(iter(old_shapes.values()))
    indices = np.linalg.norm(points[0][:, None] - first, axis=2).argmin(axis=1)
    assert points[4:] == pytest.approx(np.array(list(new_shapes.values()))[:, indices])
    with pytest.raises(sl.ShapelearnError, match="do not correspond"):
        sl.add_shapes(study, write_particles(tmp_path / "other", point_sets), suffix="_other")


@pytest.mark.parametrize("closed", [True, False])
def test_a_given_model_of_clockwise_outlines_fits_completes_and_transfers(closed, tmp_path):
    shapes = {name: sl.Curve(entry.points[::4], closed) for name, entry in SHAPE_FACTORIES["open"](8).items()}
    if next(iter(shapes.values())).signed_area > 0:
        shapes = mirror_shapes(shapes)
    study = sl.build(write_outlines(tmp_path, shapes), corresponded=True, closed=closed)
    points = study.result().points
    size = np.ptp(points[0])
    assert abs(np.array([entry.points for entry in sl.fit(study, tmp_path).fits]) - points).mean() < 0.005 * size
    part = sl.Curve(points[0, : 3 * points.shape[1] // 4], False)
    assert abs(sl.complete(study, part).points - points[0]).mean() < 0.02 * size
    transferred = sl.transfer_points(study, study.names[0], points[0, [5, 20]]).points
    assert transferred[study.names[3]] == pytest.approx(points[3, [5, 20]], abs=1e-4 * size)


def test_adding_mirror_images_is_detected():
    old_shapes, new_shapes = split_shapes(SHAPE_FACTORIES["open"](9), 6)
    study = make_study("open", shapes=old_shapes)
    study.run()
    sl.add_shapes(study, sl.Cohort.of(mirror_shapes(new_shapes)))
    assert study.find_latest_run() is None
    with pytest.raises(sl.ShapelearnError, match="mix left and right"):
        study.run()


def test_added_shapes_keep_their_columns():
    old_shapes, new_shapes = (sl.Cohort.of(shapes) for shapes in split_shapes(SHAPE_FACTORIES["open"](4), 3))
    study = sl.prepare(replace(old_shapes, columns={"group": {"hand_01": "well"}}))
    sl.add_shapes(
        study, replace(new_shapes, columns={"group": {"hand_04": "ill"}, "age": {"hand_04": "7"}}), suffix="_b"
    )
    assert sl.Study.open(study.path).columns.all == {
        "group": {"hand_01": "well", "hand_04_b": "ill"},
        "age": {"hand_04_b": "7"},
    }


def test_the_studys_input_options_are_the_defaults(tmp_path):
    old_shapes, new_shapes = split_shapes(SHAPE_FACTORIES["open"](8), 7)
    built_study = sl.build(
        write_outlines(tmp_path / "old", old_shapes), pixel_size=0.1, remove_size=False, pattern="*.csv"
    )
    study, directory, complete_points = (
        sl.Study.open(built_study.path),
        write_outlines(tmp_path / "new", new_shapes),
        new_shapes["hand_08"].points,
    )
    assert "pattern" not in study.input_options
    assert sl.fit(study, directory).fits[0].points.max() == pytest.approx(0.1 * complete_points.max(), rel=0.02)
    note = "The new shapes were read with pixel size 0.2, but the study's with pixel size 0.1."
    assert note in sl.fit(study, directory, pixel_size=0.2).notes
    part = (
        write_outlines(tmp_path, {"part": sl.Curve(complete_points[: 3 * len(complete_points) // 4], False)})
        / "part.csv"
    )
    assert np.ptp(sl.complete(study, part).points) == pytest.approx(0.1 * np.ptp(complete_points), rel=0.1)
    for wrong_pixel_size in (1, 0.01):
        with pytest.raises(sl.ShapelearnError, match="too far"):
            sl.complete(study, part, pixel_size=wrong_pixel_size)
    sl.add_shapes(study, directory)
    assert study.sizes_comparable
    assert note not in study.notes
    sl.add_shapes(study, directory, pixel_size=0.2, suffix="_b")
    assert note in study.notes


def test_adding_shapes_of_another_scale_requires_unscaled_keep(tmp_path):
    old_shapes, new_shapes = split_shapes(SHAPE_FACTORIES["open"](4), 3)
    study, directory = (
        sl.prepare(write_outlines(tmp_path / "old", old_shapes)),
        write_outlines(tmp_path / "new", new_shapes),
    )
    with pytest.raises(sl.ShapelearnError, match="differ in units or scale"):
        sl.add_shapes(study, directory, pixel_size=0.1)
    sl.add_shapes(study, directory, pixel_size=0.1, unscaled="keep")
    assert not study.sizes_comparable


def test_mirrored_fit_is_in_input_coordinates():
    old_shapes, new_shapes = split_shapes(SHAPE_FACTORIES["open"](7), 6)
    study = make_study("open", shapes=old_shapes)
    study.run()
    (original_fit,) = sl.fit(study, sl.Cohort.of(new_shapes)).fits
    (mirrored_fit,) = sl.fit(study, sl.Cohort.of(mirror_shapes(new_shapes)), mirror=True).fits
    assert mirrored_fit.points == pytest.approx(reflect_points(original_fit.points))
    assert mirrored_fit.reconstruction == pytest.approx(reflect_points(original_fit.reconstruction))


def test_evaluate_does_not_resume_a_stopped_run():
    study = make_study("open")
    baseline = study.run("equal")
    study.record_initial_checkpoint(baseline.correspondence.sampling, baseline.run.reference)
    evaluation = sl.evaluate(study, ["gradient", "equal"], samples=2, surface=False)
    assert not study.find_latest_run().finished
    assert [model.title for model in evaluation.models] == [study.find_latest_run().title, baseline.run.title]


def test_runs_of_two_studies_with_equal_numbers_are_both_evaluated():
    study, other_study = make_study("open"), make_study("open", method="equal")
    study.run()
    assert len(sl.evaluate(study, [other_study.run()], samples=10, surface=False).models) == 2
