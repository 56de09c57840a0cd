"""On a first run, compile the kernels of later stages in a second process while this one compiles the earlier ones."""

import atexit
import logging
import subprocess
import sys
import tempfile
import threading
from functools import cache
from typing import IO

from shapelearn.compute.threads import get_thread_count

_logger = logging.getLogger(__name__)


def compile_in_background(module_name: str) -> threading.Thread | None:
    """Run the module `module_name` in a subprocess, at most once, so that the kernels it calls reach the disk cache.

    Return the thread that waits for the subprocess and logs a failure, or None if the thread limit is 1 or the
    subprocess cannot start. A failure only costs time, since this process then compiles the kernels itself.
    """
    return _start_process(module_name) if get_thread_count() > 1 else None


@cache
def _start_process(module_name: str) -> threading.Thread | None:
    try:
        # Unlike a pipe, a file cannot block the subprocess or be left mid-read when the interpreter exits.
        error_file = tempfile.TemporaryFile()  # noqa: SIM115 (_log_failure closes it)
        # -P keeps the working directory off the import path.
        command = [sys.executable, "-P", "-m", module_name]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=error_file)
    except OSError as error:
        _logger.warning("Cannot start the background compilation by %s: %s", module_name, error)
        return None
    is_stopping = threading.Event()
    atexit.register(_stop_process, process, is_stopping)
    monitor = threading.Thread(target=_log_failure, args=(module_name, process, error_file, is_stopping), daemon=True)
    monitor.start()
    return monitor


def _stop_process(process: subprocess.Popen[bytes], is_stopping: threading.Event) -> None:
    is_stopping.set()
    process.kill()
    process.wait()


def _log_failure(
    module_name: str, process: subprocess.Popen[bytes], error_file: IO[bytes], is_stopping: threading.Event
) -> None:
    """Wait for `process`, and log its standard error if it fails before `is_stopping` is set."""
    with error_file:
        exit_code = process.wait()
        # A negative code is a signal, such as the Ctrl+C that also interrupts this process.
        if exit_code > 0 and not is_stopping.is_set():
            error_file.seek(0)
            output = error_file.read().decode(errors="backslashreplace")
            _logger.warning("The background compilation by %s exited with code %d:\n%s", module_name, exit_code, output)
