"""The `shapelearn-app` command. The window is shown before the engine and VTK are imported."""

import argparse
import os
import signal
import subprocess
import sys
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from shapelearn.frontend import expand_wildcards
from shapelearn_app import desktop

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication


def main() -> None:
    parser = argparse.ArgumentParser("shapelearn-app", description="Learn statistical shape models, in a window.")
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="STUDY | INPUT", help="a study, or shape files and folders"
    )
    parser.add_argument("--demo", action="store_true", help="build a model of a generated sample")
    parser.add_argument("--cluster", metavar="ADDRESS", help="prepare and fit shapes on this Dask cluster")
    parser.add_argument("--add-to-menu", action="store_true", help="add shapelearn to the desktop's menu (Linux)")
    arguments = parser.parse_args()
    if arguments.add_to_menu:
        print(f"Wrote {desktop.install_desktop_entry()}")
    elif desktop.has_display():
        sys.exit(_run_window(expand_wildcards(arguments.paths), arguments.demo, arguments.cluster))
    elif arguments.demo:
        print("There is no display, so the demo model is built without a window.", file=sys.stderr)
        sys.exit(subprocess.call([sys.executable, "-m", "shapelearn.cli", "demo", "-o", str(_find_unused_demo_path())]))
    else:
        sys.exit("There is no display to open a window on. `shapelearn build` works without one.")


def _find_unused_demo_path() -> Path:
    names = chain(["demo"], (f"demo-{number}" for number in count(2)))
    paths = (Path(f"{name}.shapelearn") for name in names)
    return next(path for path in paths if not path.exists())


def create_application() -> QApplication:
    """Create the QApplication, with the OpenGL surface format that VTK requires."""
    from PySide6.QtGui import QSurfaceFormat
    from PySide6.QtWidgets import QApplication

    # With VTK's format as the default, adding a 3D view does not recreate the native window.
    surface_format = QSurfaceFormat()
    surface_format.setVersion(3, 2)
    surface_format.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    surface_format.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    surface_format.setSwapBehavior(QSurfaceFormat.SwapBehavior.DoubleBuffer)
    for set_size in (
        surface_format.setRedBufferSize,
        surface_format.setGreenBufferSize,
        surface_format.setBlueBufferSize,
    ):
        set_size(8)
    surface_format.setDepthBufferSize(24)
    QSurfaceFormat.setDefaultFormat(surface_format)
    application = QApplication(["shapelearn"])
    application.setDesktopFileName("shapelearn")
    # The GUI thread waits this long for the worker after every call that releases the GIL.
    sys.setswitchinterval(0.0005)
    return application


def _run_window(paths: list[Path], is_demo: bool, cluster_address: str | None) -> int:
    """Show the main window, run the event loop, and return its exit code."""
    if os.environ.get("DISPLAY") and sys.platform == "linux":
        # VTK renders through GLX, which Wayland desktops provide through XWayland.
        os.environ.setdefault("QT_QPA_PLATFORM", "xcb")
    with desktop.check_graphics_concurrently():
        from shapelearn_app.shell.main_window import MainWindow

    # Every edit is already committed to the study file, so SIGINT may terminate the process immediately.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application = create_application()
    window = MainWindow(cluster_address=cluster_address)
    window.show()
    if is_demo:
        window.files.open_sample("organs", build_immediately=True)
    elif paths:
        window.files.open_paths(paths)
    return application.exec()
