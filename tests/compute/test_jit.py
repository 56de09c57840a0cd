import os
import re
import subprocess
import sys
from pathlib import Path

import shapelearn
from shapelearn.compute.progress import Stage

PROGRAM = """
import numpy as np
from shapelearn.compute.progress import Watcher, watched_by
from shapelearn.shapes.triangles import compute_area_vectors

with watched_by(Watcher(lambda stage, fraction: print(stage))):
    print(compute_area_vectors(np.eye(3), np.array([[0, 1, 2]])).sum())
"""


def test_only_the_first_run_compiles_and_reports_it(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True) for _ in range(2)
    )
    assert (first.splitlines(), second.splitlines()) == ([Stage.COMPILING, "1.5"], ["1.5"])


def test_corrupt_cache_file_is_recompiled(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    for _ in range(2):
        output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
        assert output.splitlines() == [Stage.COMPILING, "1.5"]
        for cache_path in tmp_path.rglob("*.nbc"):
            cache_path.write_bytes(b"")


def test_kernel_is_recompiled_when_an_imported_helper_or_constant_changes(tmp_path):
    (tmp_path / "user.py").write_text(
        "from helper import OFFSET, compile_kernel, scale_value\n"
        "@compile_kernel\ndef compute_result(x): return scale_value(x) + OFFSET\n"
        "print(compute_result(1), compute_result(0.5))"
    )
    helper = (
        "from shapelearn.compute.jit import compile_inline, compile_kernel\nOFFSET = {}\n"
        "@compile_inline\ndef scale_value(x): return {} * x"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for offset, factor, expected in ((0, 2, "2 1.0"), (0, 4, "4 2.0"), (1, 4, "5 3.0")):
        (tmp_path / "helper.py").write_text(helper.format(offset, factor))
        output = subprocess.check_output([sys.executable, "-B", tmp_path / "user.py"], env=environment, text=True)
        assert output.strip() == expected


def test_build_module_imports_no_slow_scipy_subpackage():
    program = "import sys, shapelearn.study.build; print(*sys.modules)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    module_names = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()
    assert not {f"scipy.{name}" for name in ("linalg", "special", "sparse", "spatial", "optimize")} & set(module_names)


def test_concurrent_processes_cache_different_signatures_of_one_kernel(tmp_path):
    script_path = tmp_path / "doubling.py"
    script_path.write_text(
        "import ast, sys\nfrom shapelearn.compute.jit import compile_kernel\n"
        "@compile_kernel\ndef double(x): return x + x\n"
        "print(*(double(ast.literal_eval(text)) for text in sys.argv[1:]), len(double.stats.cache_misses))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    command, arguments = [sys.executable, script_path], ["1", "0.25", "1j"]
    processes = [subprocess.Popen([*command, argument], env=environment) for argument in arguments]
    assert [process.wait() for process in processes] == [0, 0, 0]
    output = subprocess.check_output([*command, *arguments], env=environment, text=True)
    assert output.split() == ["2", "0.5", "2j", "0"]


def test_only_the_jit_module_imports_numba():
    paths = Path(shapelearn.__file__).parent.rglob("*.py")
    importers = [path.name for path in paths if re.search(rb"(?m)^\s*(from|import) numba", path.read_bytes())]
    assert importers == ["jit.py"]
