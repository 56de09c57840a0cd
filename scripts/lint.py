"""Install what is needed and run ruff on everything, mypy on the source, and import-linter."""

import subprocess
import sys

from environment import PROGRAMS, ROOT, install_project

CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])

install_project("lint")
failures = [subprocess.call([str(PROGRAMS / tool), *arguments], cwd=ROOT) for tool, *arguments in CHECKS]
sys.exit(any(failures))
