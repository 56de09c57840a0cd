"""Install what is needed and open the demo. With no display, build the demo model instead."""

import os
import subprocess
import sys

from environment import PROGRAMS, WINDOW_PACKAGES, install_project, install_system_packages

if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
    install_system_packages(WINDOW_PACKAGES)
install_project()
sys.exit(subprocess.call([str(PROGRAMS / "python"), "-m", "shapelearn_app", "--demo"]))
