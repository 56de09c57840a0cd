"""The light and dark themes."""

from dataclasses import asdict, dataclass
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from shapelearn_app.desktop import get_resource_path


@dataclass(frozen=True)
class Theme:
    window: str
    base: str
    button: str
    text: str
    muted: str
    faint: str
    border: str
    accent: str
    on_accent: str
    selection: str
    warning: str
    error: str
    notice: str
    alarm: str
    shape: str
    line: str


THEMES = {
    "light": Theme(
        window="#f3f4f6", base="#ffffff", button="#ffffff", text="#1d232b", muted="#5d6774", faint="#a3abb5",
        border="#d3d7de", accent="#0b66c2", on_accent="#ffffff", selection="#d8e8fa", warning="#a85f00",
        error="#b3261e", notice="#fdf1d6", alarm="#fbe0dd", shape="#e2d9c8", line="#3b4754",
    ),
    "dark": Theme(
        window="#23272e", base="#181b20", button="#2e333c", text="#e4e7eb", muted="#9aa4b0", faint="#5d6672",
        border="#3b424c", accent="#62adf5", on_accent="#0d1520", selection="#27415e", warning="#f0b24a",
        error="#ff958c", notice="#473a1c", alarm="#512724", shape="#d9d0bf", line="#cdd5de",
    ),
}  # fmt: skip
_current_theme = THEMES["light"]


def get_theme() -> Theme:
    return _current_theme


def to_rgb(colour: str) -> tuple[float, float, float]:
    """Return the red, green and blue components of `colour`, from 0 to 1."""
    parsed = QColor(colour)
    return parsed.redF(), parsed.greenF(), parsed.blueF()


def apply_theme(name: str) -> None:
    """Apply the theme `name`: "light", "dark", or any other value for the desktop's colour scheme."""
    global _current_theme
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    theme = THEMES.get(name) or THEMES["dark" if is_dark else "light"]
    if theme is _current_theme and application.styleSheet():
        return
    _current_theme, role = theme, QPalette.ColorRole
    palette = QPalette(QColor(theme.button), QColor(theme.window))
    for roles, colour in (
        ((role.Base, role.ToolTipBase), theme.base),
        ((role.AlternateBase,), theme.window),
        ((role.Text, role.WindowText, role.ButtonText, role.ToolTipText, role.HighlightedText), theme.text),
        ((role.Highlight,), theme.selection),
        ((role.Accent, role.Link), theme.accent),
        ((role.PlaceholderText,), theme.muted),
    ):
        for colour_role in roles:
            palette.setColor(colour_role, QColor(colour))
    for colour_role in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(theme.faint))
    application.setStyleSheet("")
    application.setStyle("Fusion")
    application.setPalette(palette)
    style_sheet = Template(get_resource_path("style.qss").read_text(encoding="utf-8"))
    application.setStyleSheet(style_sheet.substitute(asdict(theme), tick=get_resource_path("tick.svg").as_posix()))
