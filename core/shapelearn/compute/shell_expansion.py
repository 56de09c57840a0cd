"""The expansion of command-line arguments that a POSIX shell does, and a Windows shell leaves to the program."""

import glob
import os
import sys
from pathlib import Path

_SHELL_EXPANDS = sys.platform != "win32"


def expand_home_directories(arguments: list[str]) -> list[str]:
    return arguments if _SHELL_EXPANDS else list(map(os.path.expanduser, arguments))


def expand_wildcards(paths: list[Path]) -> list[Path]:
    """Replace each pattern with its matches. A path that exists, such as scan[1].ply, or matches nothing is kept."""
    return paths if _SHELL_EXPANDS else [match for path in paths for match in _find_matches(path) or [path]]


def _find_matches(pattern: Path) -> list[Path]:
    # Unlike Path.glob, this takes absolute patterns, and omits hidden files as a shell does.
    return [] if pattern.exists() else sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
