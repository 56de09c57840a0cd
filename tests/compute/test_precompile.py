"""Background compilation, whose failure would otherwise only slow down a first run."""

import subprocess
import sys

from shapelearn.compute.precompile import compile_in_background
from shapelearn.compute.threads import using_threads
from shapelearn.correspondence.gradient import precompile


def test_start_precompilation_names_a_module_that_runs_and_fills_the_cache(monkeypatch):
    module_names = []
    monkeypatch.setattr(precompile, "compile_in_background", module_names.append)
    with monkeypatch.context() as patch:
        patch.setattr(precompile, "is_compiled", lambda kernel: False)
        precompile.start_precompilation()
    (module_name,) = module_names
    subprocess.run([sys.executable, "-P", "-m", module_name], check=True)
    precompile.start_precompilation()
    assert module_names == [module_name]


def test_subprocess_failure_is_logged_with_its_output(caplog):
    with using_threads(2):
        compile_in_background("shapelearn.missing_module").join(timeout=60)
    assert "exited with code 1" in caplog.text
    assert "No module named shapelearn.missing_module" in caplog.text


def test_no_subprocess_starts_with_one_thread():
    with using_threads(1):
        assert compile_in_background("shapelearn.missing_module") is None
