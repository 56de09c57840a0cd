"""Install what is needed and run the tests. Arguments go to pytest."""

import subprocess
import sys

from environment import PROGRAMS, ROOT, WINDOW_PACKAGES, install_project, install_system_packages

install_system_packages([*WINDOW_PACKAGES, "xvfb", "xauth"])
install_project("test")
sys.exit(
    subprocess.call(
        [str(PROGRAMS / "python"), "-m", "pytest", "-n", "auto", "--maxprocesses", "4", *sys.argv[1:]], cwd=ROOT
    )
)
