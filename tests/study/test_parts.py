import nibabel
import numpy as np
import pytest

import shapelearn as sl
from cohorts import make_articulated_shapes, write_outlines
from shapelearn import ChoiceNeeded, Cohort, Curve, InputOptions, ShapelearnError, load_cohort
from shapelearn.correspondence.gradient.cost import DEFAULT_COST_WEIGHTS, Cost
from shapelearn.shapes.closest_point import compute_distances_to_mesh


@pytest.fixture(scope="module", params=[2, 3])
def study(request):
    return sl.build(
        Cohort.of(make_articulated_shapes(request.param)), points={2: 200, 3: 500}[request.param], remove_size=False
    )


def copy_study(study, directory):
    copy = sl.Study.open(study.path)
    copy.save_as(directory / "copy.shapelearn")
    return copy


def compute_small_part_variance(result):
    point_slice = slice(-len(result.model.mean) // 4, None)
    return result.aligned()[:, point_slice].var(axis=0).sum(axis=1).mean()


def test_removing_relative_pose_removes_its_variance(study, tmp_path):
    pose_free_study = copy_study(study, tmp_path)
    pose_free_study.configure(relative_pose=False)
    progress_updates = []
    result = pose_free_study.run(observe=progress_updates.append)
    assert compute_small_part_variance(result) < compute_small_part_variance(study.result()) / 30
    assert (
        progress_updates[-1].points[:, -5:].var(axis=0).sum(axis=1).mean()
        < compute_small_part_variance(study.result()) / 5
    )
    input_points = np.c_[result.aligned()[2, -5:], np.ones(5)] @ result.part_transforms[2, 1].T
    assert input_points[:, :-1] == pytest.approx(result.points[2, -5:], abs=1e-6)
    assert len(sl.evaluate(pose_free_study, against=["equal"], samples=20).models) == 2
    fit = sl.fit(pose_free_study, Cohort.of(make_articulated_shapes(study.dim, 2, seed=4, bend=1.5))).fits[0]
    assert fit.distance < 0.03 * np.sqrt(result.model.mean.var(axis=0).sum())


def test_each_part_round_trips_through_its_export_directory(study, tmp_path):
    sl.export(study, "particles", tmp_path)
    for part, shape in study.inputs["s0_1"].shape.parts.items():
        assert (
            compute_distances_to_mesh(shape.points, shape.cells, np.loadtxt(tmp_path / part / "s0_1.particles")).max()
            < 1e-3
        )
    assert sl.import_particles(study, tmp_path).points == pytest.approx(study.result().points, abs=1e-3)


def test_reopened_study_keeps_parts_and_accepts_new_shapes(study, tmp_path):
    copy = sl.Study.open(copy_study(study, tmp_path).path)
    assert copy.parts == ("large", "small")
    assert np.array_equal(copy.inputs["s0_0"].shape.points, study.inputs["s0_0"].shape.points)
    sl.add_shapes(copy, Cohort.of(make_articulated_shapes(study.dim, 2, seed=4)))
    assert compute_small_part_variance(copy.run()) < 1.5 * compute_small_part_variance(study.result())


def test_landmarks_on_either_part_are_held(study, tmp_path):
    copy, points = copy_study(study, tmp_path), study.result().points[:, [20, -20]]
    for name, subject_points in zip(study.names, points, strict=True):
        for landmark, point in zip("ab", subject_points, strict=True):
            copy.landmarks.place(landmark, name, point)
    result = copy.run("manual")
    assert np.linalg.norm(result.points[:, :, None] - points[:, None], axis=3).max(axis=0).min(axis=0).max() < 1e-2


@pytest.mark.parametrize("relative_pose", [True, False])
def test_multipart_gradient_matches_finite_difference(study, relative_pose):
    new_study = sl.prepare(
        Cohort(tuple(study.inputs.values())), points=200, relative_pose=relative_pose, method="equal"
    )
    sampling = new_study.run().correspondence.sampling
    cost = Cost(
        new_study.parameterise_shapes().domain,
        sampling,
        np.zeros((6, 200), bool),
        DEFAULT_COST_WEIGHTS[study.dim],
        None,
    )
    gradient = cost(cost.initial_parameters)[1]
    step = 2e-5 * gradient / np.linalg.norm(gradient)
    assert cost(step)[0] - cost(-step)[0] == pytest.approx(2 * np.vdot(gradient, step), rel=0.05)


@pytest.fixture
def input_directory(tmp_path):
    for part in ("large", "small"):
        write_outlines(
            tmp_path / part, {name: shape.parts[part] for name, shape in make_articulated_shapes(2, 4).items()}
        )
    return tmp_path


def test_missing_part_raises_choice_needed(input_directory):
    write_outlines(input_directory / "third", {"s0_0": Curve(np.eye(3)[:, :2], True)})
    with pytest.raises(ChoiceNeeded, match="s0_1 lacks third") as raised:
        load_cohort([input_directory], InputOptions(as_parts=True, closed=True))
    skip_cohort, drop_cohort = (
        load_cohort([input_directory], InputOptions(as_parts=True, closed=True, missing_parts=choice.value))
        for choice in raised.value.choices
    )
    assert [len(skip_cohort.subjects), len(skip_cohort.skipped), len(skip_cohort.subjects[0].shape.parts)] == [1, 3, 3]
    assert [len(drop_cohort.subjects), len(drop_cohort.skipped), len(drop_cohort.subjects[0].shape.parts)] == [4, 0, 2]


@pytest.mark.parametrize(("layout", "part"), [("{name}/{part}.csv", "{}.csv"), ("{name}_{part}.csv", "*_{}.csv")])
def test_parts_are_matched_by_file_name(input_directory, layout, part):
    expected = load_cohort([input_directory], InputOptions(as_parts=True)).subjects
    for path in list(input_directory.glob("*/*.csv")):
        (target := input_directory / "other" / layout.format(name=path.stem, part=path.parent.name)).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.rename(target)
    parts = (part.format("large"), part.format("small"))
    loaded = load_cohort([input_directory / "other"], InputOptions(parts=parts, slice_files=False)).subjects
    assert [(subject.name, list(subject.shape.parts)) for subject in loaded] == [
        (subject.name, ["large", "small"]) for subject in expected
    ]
    assert np.array_equal(loaded[2].shape.points, expected[2].shape.points)


def test_labels_load_as_parts_for_study_and_new_volumes(tmp_path):
    for index in range(3):
        voxels = np.zeros((24, 16, 16), np.uint8)
        voxels[2 : 9 + index, 3:12, 3:10], voxels[15:21, 4 : 10 + index, 4:13] = 1, 3
        nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), tmp_path / f"case{index}.nii")
    study = sl.build(tmp_path, labels=(3, 1), as_parts=True, points=200, method="equal")
    assert study.parts == ("label_3", "label_1")
    assert study.inputs["case0"].shape.parts["label_1"].volume == pytest.approx(7 * 9 * 7, rel=0.02)
    assert "label_3/case1.particles" in sl.fit(study, tmp_path / "case1.nii").build_files()
    with pytest.raises(ShapelearnError, match="at least 168"):
        study.configure(points=100)


def test_single_input_cannot_supply_all_parts(input_directory):
    with pytest.raises(ShapelearnError, match="no directory 'small'"):
        load_cohort([input_directory / "large"], InputOptions(parts=("large", "small")))
    with pytest.raises(ShapelearnError, match="label_1 and label_2 are the same shape"):
        load_cohort([input_directory / "large"], InputOptions(labels=(1, 2), as_parts=True))
