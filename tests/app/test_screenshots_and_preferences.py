import configparser
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtGui import QAction, QImage
from PySide6.QtWidgets import QScrollArea

from driver import (
    Driver,
    click_dialog_button,
    enter_dialog_text,
    fill_screenshot_dialog,
    get_foreground_mask,
    get_pixels,
    is_near_colour,
)
from shapelearn_app import desktop
from shapelearn_app.state.steps import LISTED_STEPS, Step
from shapelearn_app.widgets.theme import THEMES, get_theme


def test_screenshot_has_requested_size(built_driver, tmp_path):
    original_pixels = get_pixels(built_driver.page.view)
    with built_driver.expect_dialogs(
        fill_screenshot_dialog("Shapes", "PNG", 1801, 1300), enter_dialog_text(tmp_path / "mean")
    ):
        built_driver.press_keys("Ctrl+P")
    foreground_mask = get_foreground_mask(QImage(str(tmp_path / "mean.png")))
    assert foreground_mask.shape == (1300, 1801)
    assert foreground_mask.any(axis=1).mean() > 0.6
    assert abs(foreground_mask[100:-200].nonzero()[1].mean() - 900) < 120
    assert (get_pixels(built_driver.page.view) == original_pixels).all()


@pytest.mark.parametrize("kind", ["open"])
def test_plot_is_saved_as_png_and_svg(built_driver, tmp_path):
    for suffix in ("png", "svg"):
        with built_driver.expect_dialogs(
            fill_screenshot_dialog("Scree plot", suffix.upper(), 900, 600),
            enter_dialog_text(tmp_path / f"scree.{suffix}"),
        ):
            built_driver.press_keys("Ctrl+P")
    assert is_near_colour(get_pixels(QImage(str(tmp_path / "scree.png"))), get_theme().accent).mean() > 0.03
    svg_root = ElementTree.parse(tmp_path / "scree.svg").getroot()
    assert svg_root.get("viewBox") == "0 0 900 600"
    assert "Variance (%)" in "".join(svg_root.itertext())
    assert not svg_root.findall(".//{*}image")


def test_mode_animation_is_saved_as_gif(built_driver, tmp_path):
    built_driver.click_button("▸ Advanced")
    with built_driver.expect_dialogs(
        fill_screenshot_dialog("Shapes", "GIF", 320, 240), enter_dialog_text(tmp_path / "mode.gif")
    ):
        built_driver.click_button("Save the animation…")
    with Image.open(tmp_path / "mode.gif") as animation:
        first_frame = animation.convert("RGB").tobytes()
        animation.seek(10)
        assert (animation.size, animation.n_frames > 30) == ((320, 240), True)
        assert animation.convert("RGB").tobytes() != first_frame


@pytest.mark.parametrize("kind", ["open"])
def test_export_overwrites_only_after_confirmation(built_driver, tmp_path):
    built_driver.go_to_step(Step.EXPORT)
    (existing_path := tmp_path / "hand_01.particles").write_text("mine")
    for button_name in ("No", "Yes"):
        with built_driver.expect_dialogs(enter_dialog_text(tmp_path), click_dialog_button(button_name)):
            built_driver.click_button("Export…")
        assert (existing_path.read_text() == "mine") == (button_name == "No")


def test_every_step_applies_both_themes_and_fits_1280_by_720(built_driver):
    for name in ("dark", "light"):
        next(
            action
            for action in built_driver.window.findChildren(QAction)
            if action.text().replace("&", "") == name.capitalize()
        ).trigger()
        for step in LISTED_STEPS:
            page = built_driver.go_to_step(step)
            assert is_near_colour(get_pixels(page.view)[3, 3], THEMES[name].base, 2)
            scroll_area = page.findChild(QScrollArea, "controls")
            assert (built_driver.window.size().toTuple(), scroll_area.verticalScrollBar().maximum()) == ((1280, 720), 0)
            assert scroll_area.widget().width() <= scroll_area.viewport().width()


@pytest.mark.parametrize("kind", ["open"])
def test_window_size_and_splitter_position_persist(loaded_driver):
    handle, path = loaded_driver.page.secondary_pane.parent().handle(1), loaded_driver.study.path
    loaded_driver.window.resize(1100, 800)
    loaded_driver.wait_until_idle()
    original_height = loaded_driver.page.view.height()
    loaded_driver.drag_mouse(handle, QPoint(50, 0), QPoint(50, -60))
    height = loaded_driver.page.view.height()
    assert height < original_height - 30
    loaded_driver.close_window()
    second_driver = Driver(loaded_driver.qtbot, loaded_driver.window.preferences)
    second_driver.drop_paths(path)
    assert (second_driver.window.size().toTuple(), second_driver.page.view.height()) == ((1100, 800), height)
    second_driver.close_window()


@pytest.mark.skipif(sys.platform != "linux", reason="desktop entries are for Linux")
def test_desktop_entry_has_valid_icon_and_command(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(desktop.install_desktop_entry())
    assert not QImage(entry["Desktop Entry"]["Icon"]).isNull()
    assert "--demo" in subprocess.check_output(
        entry["Desktop Entry"]["Exec"].replace("%F", "--help"), shell=True, text=True
    )


def test_main_window_import_does_not_load_engine():
    script = "import sys, shapelearn_app.shell.main_window; print({'numpy', 'numba', 'vtkmodules'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
