"""Modal message boxes and file dialogs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from shapelearn_app.state.preferences import Preferences

StandardButton = QMessageBox.StandardButton


@contextmanager
def create_question_box(parent: QWidget, title: str, text: str, buttons: StandardButton) -> Iterator[QMessageBox]:
    """Yield a message box, and delete it afterwards. It uses plain text, as `text` may quote user input."""
    message_box = QMessageBox(QMessageBox.Icon.Question, title, text, buttons, parent)
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    yield message_box
    message_box.deleteLater()


def ask_confirmation(parent: QWidget, title: str, text: str) -> bool:
    with create_question_box(parent, title, text, StandardButton.Yes | StandardButton.No) as message_box:
        message_box.setDefaultButton(StandardButton.No)
        return message_box.exec() == StandardButton.Yes


def ask_directory(parent: QWidget, preferences: Preferences, title: str) -> Path | None:
    directory = QFileDialog.getExistingDirectory(parent, title, preferences.get_value("folder", ""))
    return Path(directory) if directory else None


def ask_file(parent: QWidget, preferences: Preferences, title: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, preferences.get_value("folder", ""))
    return Path(name) if name else None


def ask_files(parent: QWidget, preferences: Preferences, title: str, name_filter: str = "") -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(parent, title, preferences.get_value("folder", ""), name_filter)
    return list(map(Path, names))


def ask_output_path(
    parent: QWidget,
    preferences: Preferences,
    title: str,
    default_name: str,
    file_type: str,
    other_suffixes: Sequence[str] = (),
    suffix: str = "",
) -> Path | None:
    """Return a path to write, after confirming any overwrite, or None if the user cancels.

    The path ends in `suffix` (default: that of `default_name`) or one of `other_suffixes`.
    """
    suffix = suffix or Path(default_name).suffix
    selected_name, _ = QFileDialog.getSaveFileName(
        parent,
        title,
        str(Path(preferences.get_value("folder", ""), default_name)),
        f"{file_type} (*{' *'.join([suffix, *other_suffixes])})",
    )
    if not selected_name:
        return None
    path = Path(selected_name)
    if not path.name.lower().endswith((suffix, *other_suffixes)):
        # The dialog confirmed the overwrite only for the name without the suffix.
        path = path.with_name(path.name + suffix)
        if path.exists() and not ask_confirmation(parent, title, f"{path.name} already exists. Replace it?"):
            return None
    preferences.set_value("folder", str(path.parent))
    return path
