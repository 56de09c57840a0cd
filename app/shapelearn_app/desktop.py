"""Desktop integration: packaged resources, display and OpenGL checks, and the desktop entry."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

DEBIAN_PACKAGES = [
    "libgl1", "libegl1", "libgl1-mesa-dri", "libglib2.0-0", "libdbus-1-3", "libfontconfig1", "fonts-dejavu-core",
    "libxkbcommon-x11-0", "libxcb-cursor0", "libxcb-icccm4", "libxcb-keysyms1", "libxcb-shape0", "libgomp1",
]  # fmt: skip
_OPENGL_PROBE_SCRIPT = """
import os
from PySide6.QtGui import QGuiApplication, QOpenGLContext
application = QGuiApplication([])
os._exit(not QOpenGLContext().create())
"""


def get_resource_path(name: str) -> Path:
    """Return the path of the packaged resource `name`."""
    return Path(str(files("shapelearn_resources") / name))


def has_display() -> bool:
    """Return False on Linux if neither DISPLAY nor WAYLAND_DISPLAY is set."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@contextmanager
def check_graphics_concurrently() -> Iterator[None]:
    """Probe Qt and OpenGL in a subprocess while the block runs, and exit with a message if the probe fails.

    The probe is a subprocess because a missing library or display aborts the process that uses it.
    """
    if sys.platform != "linux":
        yield
        return
    with subprocess.Popen([sys.executable, "-c", _OPENGL_PROBE_SCRIPT], stderr=subprocess.PIPE, text=True) as probe:
        try:
            yield
        finally:
            error_output = probe.communicate()[1].strip()
            if probe.returncode:
                sys.exit(
                    f"{error_output}\n\nQt could not open a window with OpenGL. Check the display, and on Debian or "
                    f"Ubuntu run:\n  sudo apt-get install {' '.join(DEBIAN_PACKAGES)}".lstrip()
                )


def install_desktop_entry() -> Path:
    """Install the desktop entry for the current user, and return its path."""
    if sys.platform != "linux":
        sys.exit("Desktop entries are for Linux. Make a shortcut to shapelearn-app instead.")
    entry_path = Path(
        os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "applications/shapelearn.desktop"
    )
    text = get_resource_path("shapelearn.desktop").read_text(encoding="utf-8")
    text = text.replace("Exec=shapelearn-app", f'Exec="{sys.executable}" -m shapelearn_app')
    entry_path.parent.mkdir(parents=True, exist_ok=True)
    entry_path.write_text(text.replace("Icon=shapelearn", f"Icon={get_resource_path('icon.svg')}"), encoding="utf-8")
    return entry_path
