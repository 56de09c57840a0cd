"""Fitting, adding, transferring, completing and drawing shapes, in the window."""

import nibabel
import numpy as np
import pytest
from PySide6.QtTest import QTest

import shapelearn as sl
from analyse_driver import (
    get_displayed_colours,
    get_displayed_points,
    get_result_text,
    open_analyse_step,
    open_tab,
    read_csv,
    save_result,
)
from cohorts import SHAPE_FACTORIES, replace_points, write_outlines
from driver import enter_dialog_text, get_foreground_mask
from shapelearn.formats.meshes import write_mesh
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn_app.state.steps import LISTED_STEPS, Step


def write_shapes(directory, shapes):
    if next(iter(shapes.values())).points.shape[1] == 2:
        return write_outlines(directory, shapes)
    directory.mkdir()
    for name, shape in shapes.items():
        write_mesh(directory / f"{name}.ply", shape.points, shape.faces)
    return directory


def choose_directory(driver, directory):
    with driver.expect_dialogs(enter_dialog_text(directory)):
        driver.click_button("Choose a folder…")


def test_new_shapes_are_fitted_and_then_added(driver, kind, tmp_path):
    study = open_analyse_step(driver, kind, 6, tmp_path)
    new_shapes = {f"new_{index}": shape for index, shape in enumerate(list(SHAPE_FACTORIES[kind](8).values())[6:])}
    directory = write_shapes(tmp_path / "new", new_shapes)
    (directory / f"broken.{'ply' if kind == 'surface' else 'csv'}").write_text("")
    for step in LISTED_STEPS:
        driver.go_to_step(step)
    driver.go_to_step(Step.ANALYSE)
    task = open_tab(driver, "Fit")
    choose_directory(driver, directory)
    driver.click_cell(task.table, 1)
    expected = sl.fit(study, directory).fits[1]
    assert driver.page.view.scene.panels[0].title == "new_1"
    assert np.allclose(get_displayed_points(driver), expected.points)
    assert f"{expected.distance:.3g}" in get_result_text(driver)
    assert "broken" in get_result_text(driver)
    row = read_csv(save_result(driver, "Save points and tables…", tmp_path) / "standard_scores.csv")[1]
    assert float(row["mode_1"]) == pytest.approx(expected.scores[0] / study.result().model.deviations[0])
    assert task.score_plot.plotItem.items[0].opts["height"][0] == pytest.approx(float(row["mode_1"]))
    if kind == "open":
        open_tab(driver, "Report")
        with driver.expect_dialogs(enter_dialog_text(tmp_path / "report.html")):
            driver.click_button("Write the report…")
        assert "new_1" in (tmp_path / "report.html").read_text()

    open_tab(driver, "Add")
    choose_directory(driver, directory)
    assert [panel.title for panel in driver.page.view.scene.panels] == list(new_shapes)
    assert len(study.names) == 6
    driver.click_button("Add and continue")
    assert study.result().names[6:] == tuple(new_shapes)
    assert study.find_latest_run().finished
    assert not open_tab(driver, "Fit").table.isVisible()
    driver.workspace.select_subject("new_1")
    for step in LISTED_STEPS:
        assert get_foreground_mask(driver.go_to_step(step).view).any()
    for step in (Step.DATA, Step.CHECK):
        assert set(driver.go_to_step(step).model.names) >= set(study.names)
    assert "new_1" in driver.go_to_step(Step.LANDMARKS).matrix.subjects


def test_contralateral_shapes_are_added_mirrored_and_tested_for_asymmetry(driver, tmp_path):
    study = open_analyse_step(driver, "open", 5, tmp_path)
    left_names = study.names
    right_shapes = {
        name: replace_points(shape, shape.points * [-1.1, 1]) for name, shape in SHAPE_FACTORIES["open"](5).items()
    }
    task = open_tab(driver, "Add")
    choose_directory(driver, write_shapes(tmp_path / "right", right_shapes))
    driver.click_button("Add and continue")
    assert "Give the new names a suffix (see “Name suffix”)." in driver.get_visible_text()
    assert "--" not in driver.get_visible_text()
    driver.click_button("Mirror")
    QTest.keyClicks(task.suffix, "_/R")
    driver.click_button("Add and continue")
    rows = [f"{name}{suffix},{side},{name}" for name in left_names for suffix, side in (("", "left"), ("_R", "right"))]
    table = tmp_path / "sides.csv"
    table.write_text("\n".join(["name,side,person", *rows]))
    task = open_tab(driver, "Asymmetry")
    with driver.expect_dialogs(enter_dialog_text(table)):
        driver.click_button("Read a table…")
    assert not driver.find_button("Compare the sides").isEnabled()
    driver.select_option(task.subject, "person")
    driver.click_button("Compare the sides")
    asymmetry = sl.asymmetry(study, "side", "person", permutations=19).asymmetry
    assert f"two sides: {asymmetry.by_subject.mean():.3g}" in get_result_text(driver)
    assert np.array_equal(
        get_displayed_colours(driver), driver.page.view.scene.legend.map_to_colours(asymmetry.by_point)
    )

    task = open_tab(driver, "Transfer")
    driver.select_option(task.source, f"{left_names[0]}_R")
    driver.click_at(driver.page.view, driver.project_point(driver.find_visible_point(0.4)))
    driver.click_button("Transfer to all")
    for panel in driver.page.view.scene.panels:
        mesh = panel.layers[0]
        assert compute_distances_to_mesh(mesh.points, mesh.cells, panel.markers[0].point[None]) < 0.01 * np.ptp(
            mesh.points
        )


def test_ambiguous_input_is_resolved_by_a_choice_form(driver, tmp_path):
    open_analyse_step(driver, "surface", 4, tmp_path)
    x, y, z = np.indices((44, 26, 30)) - np.array([22, 13, 9])[:, None, None, None]
    labels = 2 * ((x / 20) ** 2 + (y / 11) ** 2 + (z / 7) ** 2 < 1) + (x**2 + y**2 + (z - 14) ** 2 < 16)
    nibabel.save(nibabel.Nifti1Image(labels.astype(np.uint8), np.eye(4)), tmp_path / "scan.nii")
    open_tab(driver, "Add")
    with driver.expect_dialogs(enter_dialog_text(tmp_path / "scan.nii")):
        driver.click_button("Choose shapes…")
    assert "The input is ambiguous" in get_result_text(driver)
    driver.click_button(f"Label 2 alone ({(labels == 2).sum():,} voxels)")
    driver.click_button("Continue")
    assert np.ptp(get_displayed_points(driver), axis=0).max() == pytest.approx(40, abs=2)
    assert "Which make up" not in driver.get_visible_text()


def test_transfer_completion_and_random_shapes_match_the_engine(driver, kind, tmp_path):
    study = open_analyse_step(driver, kind, 6, tmp_path)
    task, source = open_tab(driver, "Transfer"), study.names[1]
    driver.select_option(task.source, source)
    assert not driver.find_button("Transfer to all").isEnabled()
    driver.click_at(driver.page.view, driver.project_point(driver.find_visible_point(0.4)))
    (marker,) = driver.page.view.scene.panels[0].markers
    driver.click_button("Transfer to all")
    assert [len(panel.markers) for panel in driver.page.view.scene.panels] == [1] * 6
    (row,) = read_csv(save_result(driver, "Save tables…", tmp_path) / f"{study.names[3]}.csv")
    expected = sl.transfer_points(study, source, marker.point).points[study.names[3]][0]
    assert np.allclose([float(value) for value in row.values()], expected)

    shape = study.subjects[source].shape
    values_path = tmp_path / "values.csv"
    np.savetxt(values_path, shape.points[:, 0], header="depth", comments="")
    driver.select_option(task.kind, "Values")
    with driver.expect_dialogs(enter_dialog_text(values_path)):
        driver.click_button("Choose the table…")
    legend, transferred_values = (
        driver.page.view.scene.legend,
        sl.transfer_values(study, source, values_path).values[study.names[3]],
    )
    assert legend.title == "depth"
    assert np.array_equal(get_displayed_colours(driver, 3), legend.map_to_colours(transferred_values[:, 0]))

    open_tab(driver, "Complete")
    part_path = tmp_path / ("part.ply" if kind == "surface" else "part.csv")
    if kind == "surface":
        write_mesh(part_path, shape.points, shape.faces[shape.points[shape.faces, 0].max(1) < 12])
    else:
        np.savetxt(part_path, shape.points[: len(shape.points) * 4 // 5], delimiter=",")
    with driver.expect_dialogs(enter_dialog_text(part_path)):
        driver.click_button("Choose a partial shape…")
    rows = read_csv(save_result(driver, "Save shape and tables…", tmp_path) / "uncertainty.csv")
    observed_mask = np.array([row["seen"] == "1" for row in rows])
    assert 0.5 < observed_mask.mean() < 1
    assert np.array_equal(np.ptp(get_displayed_colours(driver), axis=1) == 0, observed_mask)
    assert driver.page.view.scene.legend.high == pytest.approx(max(float(row["uncertainty"]) for row in rows))

    task = open_tab(driver, "Random")
    driver.replace_text("10", task.count)
    driver.click_button("Draw shapes")
    driver.click_button("Draw shapes")
    driver.click_button("Next ›")
    expected_points = sl.random_shapes(study, 10, seed=1)[9]
    assert np.allclose(get_displayed_points(driver, 1), expected_points)
    assert np.allclose(
        np.loadtxt(save_result(driver, "Save shapes…", tmp_path) / "random_10.particles")[:, : study.dim],
        expected_points,
    )
