"""The start page, which opens a study, shape files or a sample."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QSizePolicy

from shapelearn.frontend import SAMPLES
from shapelearn_app.desktop import get_resource_path
from shapelearn_app.pages.start.centred_page import CentredPage
from shapelearn_app.state.preferences import Preferences
from shapelearn_app.widgets.controls import create_button, create_label, create_row


class StartPage(CentredPage):
    def __init__(
        self,
        preferences: Preferences,
        *,
        prompt_open_directory: Callable[[], None],
        prompt_open_files: Callable[[], None],
        open_paths: Callable[[list[Path]], None],
        open_sample: Callable[[str], None],
    ) -> None:
        super().__init__()
        icon = QLabel(pixmap=QIcon(str(get_resource_path("icon.svg"))).pixmap(56, 56))
        icon.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.form.add_rows(create_row(icon, create_label("shapelearn", "title")))
        self.form.add_rows(create_label("Statistical shape models with automatic point correspondence.", "hint"))

        self.form.add_section("Your data")
        directory_button = create_button(
            "Open a folder of shapes…",
            prompt_open_directory,
            "Outlines, contour stacks, meshes or label volumes.",
            "primary",
        )
        files_button = create_button("Open a study or files…", prompt_open_files)
        for button in (directory_button, files_button):
            button.setMinimumHeight(40)
        drop_hint = create_label("Or drop a folder, files or a study anywhere on this window.", "hint")
        drop_hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.form.add_rows(create_row(directory_button, files_button), drop_hint)

        for title, paths in (
            ("Recovered studies (unsaved)", preferences.find_recoverable_studies()),
            ("Recent studies", preferences.list_recent_studies()),
        ):
            if paths:
                self.form.add_section(title)
            for path in paths:
                # The directory of an unsaved study is named by its creation time and a random suffix.
                detail = path.parent.name.rpartition(" ")[0] if preferences.is_unsaved(path) else str(path.parent)
                self._add_row_button(path.stem, detail, partial(open_paths, [path]))

        self.form.add_section("Samples")
        for name, description in SAMPLES.items():
            self._add_row_button(name.capitalize(), description, partial(open_sample, name))

    def _add_row_button(self, name: str, detail: str, on_click: Callable[[], None]) -> None:
        text = self.fontMetrics().elidedText(f"{name}  ·  {detail}", Qt.TextElideMode.ElideMiddle, 650)
        self.form.add_rows(create_button(text, on_click, detail, "row"))
