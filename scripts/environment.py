"""Give the demo and the tests what they need: a virtual environment, and system libraries on Debian."""

import hashlib
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
WINDOW_PACKAGES = runpy.run_path(str(ROOT / "app" / "shapelearn_app" / "desktop.py"))["DEBIAN_PACKAGES"]


def install_system_packages(packages: list[str]) -> None:
    """On Debian and its relatives, install those that are missing, or say how to."""
    if not shutil.which("apt-get") or not (missing := [name for name in packages if not _is_installed(name)]):
        return
    as_root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if as_root and not (shutil.which("sudo") and subprocess.call([*as_root, "true"], stderr=subprocess.DEVNULL) == 0):
        sys.exit(f"Install these system packages, then try again:\n  sudo apt-get install {' '.join(missing)}")
    print("Installing", *missing, flush=True)
    apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.call([*apt, "update"])
    _run_command([*apt, "install", "-y", "--no-install-recommends", *missing])


def install_project(*extras: str) -> None:
    """Install the project in `VENV`, unless it is there with these extras and the same requirements."""
    # Resources are copied even by an editable install.
    copied = [ROOT / "pyproject.toml", *sorted((ROOT / "resources").glob("*.*"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in copied)).hexdigest()[:16]
    stamps = [VENV / f"installed-{extra}-{digest}" for extra in ("project", *extras)]
    if all(stamp.exists() for stamp in stamps):
        return
    if not shutil.which(f"pip{PYTHON_VERSION}", path=PROGRAMS):
        if shutil.which("pip", path=PROGRAMS) and not any(VENV.glob("installed-*")):
            sys.exit(f"{VENV} is not of Python {PYTHON_VERSION}. Move it away, then try again.")
        python = _find_python()
        if subprocess.call([python, "-c", "import ensurepip"], stderr=subprocess.DEVNULL, cwd=ROOT):
            install_system_packages([f"python{PYTHON_VERSION}-venv"])
        _run_command([python, "-m", "venv", "--clear", str(VENV)])
    print(f"Installing shapelearn in {VENV}", flush=True)
    target = f"{ROOT}[{','.join(extras)}]" if extras else str(ROOT)
    _run_command(
        [str(PROGRAMS / "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", target]
    )
    for stamp in stamps:
        stamp.touch()


def _find_python() -> str:
    """The interpreter that `.python-version` names. These scripts may have been started by another."""
    if sysconfig.get_python_version() == PYTHON_VERSION:
        return sys.executable
    return shutil.which(f"python{PYTHON_VERSION}") or sys.exit(f"Install Python {PYTHON_VERSION}, then try again.")


def _is_installed(package: str) -> bool:
    # Debian 13 and Ubuntu 24.04 added t64 to some names.
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ", package, f"{package}t64"]
    return "installed" in subprocess.run(query, capture_output=True, text=True).stdout.split()


def _run_command(command: list[str]) -> None:
    if subprocess.call(command, cwd=ROOT):
        sys.exit(f"This failed: {' '.join(command)}")
