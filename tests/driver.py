"""Drives the window with synthetic mouse and key events, and reads back its pixels and text."""

from contextlib import contextmanager

import numpy as np
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent, QImage, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialogButtonBox,
    QLabel,
    QLineEdit,
    QMessageBox,
    QProgressDialog,
)

from shapelearn_app.shell.main_window import MainWindow
from shapelearn_app.state.steps import LISTED_STEPS
from shapelearn_app.widgets.theme import get_theme

LEFT_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
TIMEOUT_MS = 180_000
"""Long enough for a first run to compile the kernels."""
MAX_DIALOG_POLL_COUNT = 3000
"""A dialog that is still open after this many polls, 10 ms apart, fails the test."""
_dialog_handlers = []
"""Handlers of the expected dialogs. Every driver polls the dialogs of every window, so the queue is shared."""


def get_pixels(widget_or_image):
    """Return the RGB values (rows, columns, 3) of a widget or a QImage."""
    image = widget_or_image if isinstance(widget_or_image, QImage) else widget_or_image.grab().toImage()
    image = image.convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)


def is_near_colour(rgb_values, colour, tolerance=12):
    return abs(rgb_values - QColor(colour).getRgb()[:3]).max(axis=-1) <= tolerance


def get_foreground_mask(widget):
    """Return the mask of the pixels that differ from the background colour."""
    return ~is_near_colour(get_pixels(widget), get_theme().base)


def click_dialog_button(button_name):
    """Return a dialog handler that clicks the standard button `button_name` of a message box."""
    return lambda message_box: QTest.mouseClick(
        message_box.button(getattr(QMessageBox.StandardButton, button_name)), LEFT_BUTTON
    )


def enter_dialog_text(text):
    """Return a dialog handler that enters `text` in a file dialog or a text input dialog."""

    def handle_dialog(dialog):
        line_edit = dialog.findChild(QLineEdit, "fileNameEdit") or dialog.findChild(QLineEdit)
        line_edit.setText(str(text))
        QTest.keyClick(line_edit, Qt.Key.Key_Return)

    return handle_dialog


def fill_screenshot_dialog(view_name, format_name, width, height):
    """Return a dialog handler that selects a view, a format and a size in the screenshot dialog."""

    def handle_dialog(dialog):
        for combo_box, text in ((dialog.view, view_name), (dialog.format, format_name)):
            for _ in range(combo_box.findText(text) - combo_box.currentIndex()):
                QTest.keyClick(combo_box, Qt.Key.Key_Down)
            assert combo_box.currentText() == text
        for spin_box, value in ((dialog.width_box, width), (dialog.height_box, height)):
            spin_box.selectAll()
            QTest.keyClicks(spin_box, str(value))
        QTest.mouseClick(dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Ok), LEFT_BUTTON)

    return handle_dialog


def _make_failing_handler(message):
    def handle_dialog(dialog):
        raise AssertionError(f"{message} {dialog.windowTitle()!r}")

    return handle_dialog


def _run_dialog_handler(dialog, handler):
    """Call `handler`, and close `dialog` if it raises. pytest-qt then fails the test with that exception."""
    try:
        handler(dialog)
    except BaseException:
        dialog.reject()
        raise


class Driver:
    def __init__(self, qtbot, preferences):
        self.qtbot, self.window = qtbot, MainWindow(preferences)
        poll_timer = QTimer(self.window, interval=10)
        poll_timer.timeout.connect(self._poll_for_dialog)
        poll_timer.start()
        with qtbot.waitExposed(self.window):
            self.window.show()
        self.activate_window()

    def activate_window(self):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    @property
    def page(self):
        return self.window.study_view.page

    @property
    def workspace(self):
        return self.window.study_view.workspace

    @property
    def study(self):
        return self.workspace.study

    def wait_until(self, predicate):
        self.qtbot.waitUntil(lambda: bool(predicate()), timeout=TIMEOUT_MS)

    def wait_until_idle(self):
        window = self.window
        for _ in range(2):
            self.qtbot.wait(1)
            self.wait_until(lambda: window.study_view.is_idle if window.study_view else not window.worker.jobs)

    def drop_paths(self, *paths):
        """Open `paths` by dropping them on the window."""
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for event_class in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(
                self.window,
                event_class(QPointF(300, 300), Qt.DropAction.CopyAction, mime_data, LEFT_BUTTON, NO_MODIFIER),
            )
        self.wait_until_idle()

    def find_button(self, text):
        (matching_button,) = (
            button
            for button in self.window.content.findChildren(QAbstractButton)
            if button.isVisible() and (button.text() == text or button.text().startswith(f"{text}  "))
        )
        return matching_button

    def click_button(self, text, wait=True):
        button = self.find_button(text)
        assert button.isEnabled()
        QTest.mouseClick(button, LEFT_BUTTON, pos=QPoint(8, button.height() // 2))
        if wait:
            self.wait_until_idle()

    def click_at(self, widget, position):
        QTest.mouseClick(widget, LEFT_BUTTON, pos=position)
        self.wait_until_idle()

    def click_cell(self, view, row, column=0):
        view.scrollTo(index := view.model().index(row, column))
        self.click_at(view.viewport(), view.visualRect(index).center())

    def drag_mouse(self, widget, start, end):
        QTest.mousePress(widget, LEFT_BUTTON, pos=start)
        for fraction in (0.5, 1):
            QTest.mouseMove(widget, start + (end - start) * fraction)
        QTest.mouseRelease(widget, LEFT_BUTTON, pos=end)
        self.wait_until_idle()

    def hover_at(self, widget, position):
        window = self.window.windowHandle()
        for cursor_position in (position + QPoint(1, 1), position):
            QTest.mouseMove(window, widget.mapTo(self.window, cursor_position))
            self.qtbot.wait(15)

    def press_keys(self, sequence):
        QTest.keySequence(self.window.focusWidget() or self.window, QKeySequence(sequence))
        self.wait_until_idle()

    def replace_text(self, text, widget=None):
        widget = widget or self.window.focusWidget()
        widget.selectAll()
        QTest.keyClicks(widget, text)
        QTest.keyClick(widget, Qt.Key.Key_Return)
        self.wait_until_idle()

    def select_option(self, combo_box, text):
        offset = combo_box.findText(text, Qt.MatchFlag.MatchStartsWith) - combo_box.currentIndex()
        for _ in range(abs(offset)):
            QTest.keyClick(combo_box, Qt.Key.Key_Down if offset > 0 else Qt.Key.Key_Up)
        assert combo_box.currentText().startswith(text)
        self.wait_until_idle()

    def go_to_step(self, step, wait=True):
        step_list = self.window.study_view.step_list
        QTest.mouseClick(
            step_list.viewport(),
            LEFT_BUTTON,
            pos=step_list.visualItemRect(step_list.item(LISTED_STEPS.index(step))).center(),
        )
        if wait:
            self.wait_until_idle()
        return self.page

    def select_tab(self, tab_bar, index):
        self.click_at(tab_bar, tab_bar.tabRect(index).center())

    def get_step_status(self, step):
        return self.window.study_view.step_list.statuses[step].description

    def get_visible_text(self):
        return "\n".join(label.text() for label in self.window.findChildren(QLabel) if label.isVisible())

    def project_point(self, point, panel_index=0):
        return QPointF(*self.page.view.projections[panel_index].to_screen(np.asarray(point))[:2]).toPoint()

    def find_visible_point(self, fraction, panel_index=0):
        """Return an unoccluded point of the panel's shape, at `fraction` (0 to 1) of its height or length."""
        view = self.page.view
        points = view.scene.panels[panel_index].layers[0].points
        if points.shape[1] == 3:
            viewport = view.projections[panel_index].viewport
            heights = np.quantile(view.projections[panel_index].to_screen(points)[:, 1], [0.1 + 0.8 * fraction])
            hits = [
                view.pick_at(np.array([x, heights[0]]))
                for x in np.linspace(viewport.left() + 1, viewport.right() - 1, 80)
            ]
            hits = [hit for hit in hits if hit]
            return hits[len(hits) // 2].point
        return points[int(fraction * (len(points) - 1))]

    @contextmanager
    def expect_dialogs(self, *handlers):
        """Pass each modal dialog that opens to the next of `handlers`, and assert that all were used."""
        _dialog_handlers[:] = handlers
        try:
            yield
        finally:
            unused_handlers, _dialog_handlers[:] = list(_dialog_handlers), []
        assert not unused_handlers
        if self.window.isVisible():
            self.activate_window()

    def _poll_for_dialog(self):
        """Handle the active modal dialog. It blocks the test, so it is closed even if its handler fails."""
        dialog = QApplication.activeModalWidget()
        if not dialog or isinstance(dialog, QProgressDialog):
            return
        dialog.setProperty("poll_count", poll_count := (dialog.property("poll_count") or 0) + 1)
        if poll_count == 1:
            handler = _dialog_handlers.pop(0) if _dialog_handlers else _make_failing_handler("Unexpected dialog")
            QTimer.singleShot(0, lambda: _run_dialog_handler(dialog, handler))
        elif poll_count > MAX_DIALOG_POLL_COUNT:
            _run_dialog_handler(dialog, _make_failing_handler("The dialog stayed open after its handler ran:"))

    def close_window(self):
        view = self.window.study_view
        is_unsaved = view and self.window.preferences.is_unsaved(view.workspace.study.path)
        handlers = [click_dialog_button("Discard")] if is_unsaved else []
        with self.expect_dialogs(*handlers):
            is_closed = self.window.close()
        # Destroying a running QThread aborts the process.
        if not is_closed:
            self.window.worker.stop_thread()
        assert is_closed
