import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from typer.testing import CliRunner

import shapelearn as sl
from cohorts import make_perturbed_ellipsoids
from shapelearn.cli import app
from shapelearn.stats.diagnostics import OUTLIER_SCORE_THRESHOLD
from shapelearn.study.editing.screening import find_defects

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)


def make_outlines(count=12, seed=0):
    rng, outlines = np.random.default_rng(seed), {}
    for index in range(count):
        amplitudes = rng.normal([0.3, 0.15, 0.1], 0.03)
        radii = 50 * (1 + amplitudes @ [np.cos(2 * ANGLES), np.cos(3 * ANGLES), np.sin(4 * ANGLES)])
        outlines[f"s{index:02}"] = 500 + radii[:, None] * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    return outlines


def write_outlines(directory, outlines):
    directory.mkdir()
    for name, points in outlines.items():
        np.savetxt(directory / f"{name}.csv", points, delimiter=",", header="x,y", comments="", fmt="%.4f")
    return directory


def make_cohort(outlines, closed=True):
    return sl.Cohort.of({name: sl.Curve(points, closed) for name, points in outlines.items()})


def replace_rows(points, rows, values):
    points = points.copy()
    points[rows] = values
    return points


OUTLINE_DEFECTS = {
    "reversed half": (lambda points: np.vstack([points[:100], points[100:][::-1]]), "out of order"),
    "swapped runs": (lambda points: points[np.r_[:50, 100:150, 50:100, 150:200]], "out of order"),
    "cut off in its last number": (lambda points: replace_rows(points, (-1, 1), 49), "spike"),
    "stray point": (lambda points: replace_rows(points, 70, 0), "spike"),
    "in metres": (lambda points: points / 1000, "times smaller"),
}


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("defect_name", OUTLINE_DEFECTS)
def test_faulty_outline_is_excluded_with_reason(defect_name, closed):
    corrupt, expected = OUTLINE_DEFECTS[defect_name]
    outlines = make_outlines()
    outlines["s04"] = corrupt(outlines["s04"])
    study = sl.prepare(make_cohort(outlines, closed))
    assert [(entry.name, expected in entry.reason) for entry in study.skipped] == [("s04", True)]
    assert "s04" not in study.get_run_config().names
    assert study.editor.undo_title is None


def test_figure_of_eight_is_faulty_unless_the_cohort_shares_it():
    outlines = make_outlines()
    twisted = {name: (points - 500) * np.c_[np.ones(200), np.cos(ANGLES)] for name, points in outlines.items()}
    assert not sl.prepare(make_cohort(twisted)).skipped
    (entry,) = sl.prepare(make_cohort(outlines | {"s04": twisted["s04"]})).skipped
    assert (entry.name, entry.reason[:17]) == ("s04", "it crosses itself")


def test_faulty_surfaces_are_found():
    shapes = make_perturbed_ellipsoids(12)
    spiked, folded, small, large = list(shapes)[2:6]
    centred = {name: shape.points - shape.points.mean(axis=0) for name, shape in shapes.items()}
    x = centred[folded][:, :1]
    faulty = {
        spiked: replace_rows(centred[spiked], 7, 4 * centred[spiked][7]),
        folded: centred[folded] * np.hstack([np.ones_like(x), np.ones_like(x), x / x.std()]),
        small: centred[small] / 1000,
        large: centred[large] * 10,
    }
    cohort = sl.Cohort.of(shapes | {name: shapes[name].replace_points(points) for name, points in faulty.items()})
    defects = find_defects(cohort.subjects, sizes_comparable=True, keeps_size=True)
    expected = {spiked: "spike", folded: "through itself", small: "times smaller", large: "times larger"}
    assert defects.keys() == expected.keys()
    assert all(expected[name] in defect.description for name, defect in defects.items())


def test_tenfold_size_is_no_defect_if_size_is_removed():
    outlines = make_outlines()
    outlines["s04"] = 10 * outlines["s04"]
    assert not sl.prepare(make_cohort(outlines)).skipped
    assert [entry.name for entry in sl.prepare(make_cohort(outlines), remove_size=False).skipped] == ["s04"]


def test_densely_sampled_spike_dominating_mode_one_is_excluded_and_can_be_included():
    outlines = make_outlines()
    expected = sl.build(make_cohort({name: points for name, points in outlines.items() if name != "s04"}), points=64)
    points, heights = outlines["s04"], np.linspace(0, 90, 60)[1:, None] * [0, 1]
    outlines["s04"] = np.vstack([points[:51], points[50] + heights, points[51] + heights[::-1], points[51:]])
    study = sl.build(make_cohort(outlines), points=64)
    assert [(entry.name, "spike" in entry.reason) for entry in study.skipped] == [("s04", True)]
    np.testing.assert_allclose(study.result().model.variances, expected.result().model.variances)
    study.include("s04")
    assert "s04" in study.run().outliers


def test_duplicates_are_excluded_when_loaded_and_when_added(tmp_path):
    outlines = make_outlines()
    copies = {"s03_copy": outlines["s03"], "z": np.roll(outlines["s05"], 30, axis=0)[::-1]}
    study = sl.prepare(write_outlines(tmp_path / "in", outlines | copies))
    reasons = {entry.name: entry.reason for entry in study.skipped}
    assert reasons == {"s03_copy": "it is a duplicate of s03", "z": "it is a duplicate of s05"}
    sl.add_shapes(study, write_outlines(tmp_path / "more", {"again": outlines["s07"]}))
    assert set(study.get_run_config().names) == set(outlines)


def test_raster_ordered_outlines_are_refused(tmp_path):
    y, x = np.mgrid[:340, :340] - 170
    masks = {f"leaf{width}": (x / width) ** 2 + (y / 150) ** 2 < 1 for width in (8, 28, 100)}
    edges = {name: np.argwhere(mask & ~ndimage.binary_erosion(mask))[:, ::-1] for name, mask in masks.items()}
    directory = write_outlines(tmp_path / "in", edges)
    with pytest.raises(sl.ShapelearnError, match=r"(?s)None of the shapes.*leaf8.csv: its points jump about"):
        sl.prepare(directory)
    assert len(sl.prepare(directory, closed=True, keep_faulty=True).get_run_config().names) == 3


def test_cohort_with_usable_minority_is_rejected(tmp_path):
    directory = write_outlines(tmp_path / "in", make_outlines(2))
    for index in range(10):
        (directory / f"empty{index}.csv").write_text("x,y\n1,2\n")
    with pytest.raises(sl.ShapelearnError, match="Only 2 of 12 shapes can be used"):
        sl.prepare(directory)


def test_sheared_mesh_is_only_outlier_and_rounding_error_is_ignored():
    shapes = make_perturbed_ellipsoids(10)
    base = next(iter(shapes.values()))
    rng, centred = np.random.default_rng(0), base.points - base.points.mean(axis=0)
    points = {name: centred * rng.normal(1, 0.03, 3) for name in shapes}
    name = list(shapes)[4]
    points[name] = points[name] @ [[1, 0.6, 0], [0, 1, 0], [0, 0, 1]]
    cohort = sl.Cohort.of({name: base.replace_points(vertices) for name, vertices in points.items()})
    study = sl.build(replace(cohort, corresponded=True), sides="keep")
    assert list(study.result().outliers) == [name]
    assert np.flatnonzero(sl.check(study).suspicion > OUTLIER_SCORE_THRESHOLD).tolist() == [4]


def test_commands_name_faulty_shapes_and_outliers(tmp_path):
    outlines = make_outlines(20)
    outlines["s04"] = replace_rows(outlines["s04"], 70, 0)
    outlines["s09"] = (outlines["s09"] - 500) * [1, 0.3]
    directory, path = write_outlines(tmp_path / "in", outlines), tmp_path / "a.shapelearn"

    def run_command(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
        return result.stdout

    output = run_command("build", directory, "-o", path, "--points", 64)
    assert "Skipped s04.csv: it has a spike" in output
    assert "Check s09: it is an outlier" in output
    assert [entry["name"] for entry in json.loads(run_command("info", path, "--json"))["warnings"]] == ["s04", "s09"]
    run_command("report", path, "-o", tmp_path / "report.html")
    assert "it is an outlier" in (tmp_path / "report.html").read_text(encoding="utf-8")
    run_command("edit", path, "--include", "s04")
    assert "20 closed outlines, 0 skipped" in run_command("resume", path)
    output = run_command("build", directory, "-o", path, "--force", "--points", 64, "--keep-faulty")
    assert "20 closed outlines, 0 skipped" in output
    assert "Check s04: it has a spike" in output


def make_curved_bones(count, rng):
    """Return elongated outlines whose S-bend, which determines chirality, is no larger than its variation."""
    axial = 100 * np.cos(ANGLES)
    bends = rng.normal([3, 0, 0], [3, 3, 1], (count, 3)) @ [np.sin(axial / 32), np.cos(axial / 50), np.sin(axial / 16)]
    tilts = np.exp(1j * rng.normal(0.35, 0.06, (count, 1)))
    points = (axial + 1j * (12 * np.sin(ANGLES) + bends)) * tilts
    return np.stack([points.real, points.imag], axis=-1)


@pytest.mark.parametrize("offset", [0, 200])
def test_mixed_chirality_of_nearly_symmetric_shapes_is_detected_from_placement(offset):
    bones = make_curved_bones(30, np.random.default_rng(0)) + np.array([offset, 0])
    names = [f"b{index:02}" for index in range(30)]
    assert sl.prepare(make_cohort(dict(zip(names, bones, strict=True)))).sides.suggest_mirroring() == ()
    rotated_bones = np.concatenate([-bones[:12], bones[12:]])
    assert sl.prepare(make_cohort(dict(zip(names, rotated_bones, strict=True)))).sides.suggest_mirroring() == ()
    bones[:12, :, 0] *= -1
    assert sl.prepare(make_cohort(dict(zip(names, bones, strict=True)))).sides.suggest_mirroring() == tuple(names[:12])


def test_mirrored_point_sets_are_found():
    hands = {subject.name: subject.shape for subject in sl.sample_cohort("hands", count=6).subjects}
    shapes = {name: sl.PointSet(curve.interpolate_points(np.linspace(0, 1, 300))) for name, curve in hands.items()}
    names = list(shapes)
    assert sl.prepare(sl.Cohort.of(shapes)).sides.suggest_mirroring() == ()
    study = sl.prepare(sl.Cohort.of(shapes | {name: shapes[name].make_mirror_image() for name in names[:2]}))
    with pytest.raises(sl.MixedChiralityError) as raised:
        study.run()
    assert raised.value.names == tuple(names[:2])
    assert not study.runs
