"""Compilation of hot loops with numba, and their disk cache. No other module imports numba.

This module uses numba's private API, so numba is pinned to one minor version. The public alternative is ``cache=True``
in a directory named after a digest of the sources, with a file lock around each save. It gives identical results, but
numba then initialises its whole compiler, and imports scipy.linalg, before it loads a cached kernel. With numba 0.68
that raised the CPU time of a small build (10 outlines, 100 points) from 1.4 s to 1.9 s.
"""

import hashlib
import logging
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from shapelearn.compute.progress import record_compilation

_logger = logging.getLogger(__name__)

_OPTIONS: dict[str, Any] = {
    # Reordering lets loops vectorise. The flags that assume finite values stay off: barriers return infinity.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def compile_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` on its first call as a cached serial kernel that releases the GIL.

    `compute.threads` provides the parallelism, since numba's parallel layer can abort the process when two threads
    enter it.
    """
    dispatcher = _create_dispatcher(function, nogil=True, _nrt=True, forceinline=False)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def is_compiled(kernel: Any) -> bool:
    """Return whether the disk cache holds `kernel`, for any signature."""
    return kernel._cache.has_entries()


def compile_inline[Function: Callable[..., object]](function: Function) -> Function:
    """Inline `function` into the kernels that call it. A call from Python runs it uncompiled.

    It cannot allocate arrays, because reference counting is disabled in it to keep inner loops fast.
    """
    dispatcher = _create_dispatcher(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)
    vars(function).update(_compiled=dispatcher, _numba_type_=numba.typeof(dispatcher))
    return function


def _create_dispatcher(function: Callable[..., object], **options: Any) -> Any:
    return numba.njit(**_OPTIONS, **options)(function)


class _KernelCache(FunctionCache):
    """A cache with one file per kernel and signature, named after a digest of the sources that it depends on.

    numba's own cache misses a change to a helper in another file. Its index file can also pair a signature with the
    wrong code when two processes save at once; here there is no index, and each file is replaced atomically.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        try:
            payload = self._cache_file._load_data(self._get_file_name(sig, target_context.codegen()))
        except Exception as error:
            # A missing file raises OSError, and unpickling a corrupt one can raise any type.
            _logger.debug("Compiling %s, which is not in the cache: %r", self._py_func.__qualname__, error)
            record_compilation()
            return None
        return self._impl.rebuild(target_context, payload)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            if self._impl.check_cachable(data):
                self._impl.locator.ensure_cache_path()
                self._cache_file._save_data(self._get_file_name(sig, data.codegen), self._impl.reduce(data))
        except OSError as error:
            # On a full disk the kernel still runs, and is compiled again by the next process.
            _logger.info("Cannot cache the kernel %s: %s", self._py_func.__qualname__, error)

    def has_entries(self) -> bool:
        return any(Path(self.cache_path).glob(f"{self._stem}.*.nbc"))

    def _get_file_name(self, signature: Any, codegen: Any) -> str:
        return f"{self._stem}.{_compute_digest(*signature, codegen.magic_tuple())}.nbc"

    @cached_property
    def _stem(self) -> str:
        return f"{self._impl.filename_base}.{_compute_digest(numba.__version__, *_iterate_dependencies(self._py_func))}"


def _iterate_dependencies(function: Any) -> Iterator[str]:
    """Yield the digest of the file of `function` and the constants that it uses, recursing into compiled callees."""
    yield _compute_file_digest(function.__code__.co_filename)
    for dependency in map(function.__globals__.get, function.__code__.co_names):
        if isinstance(dependency, int | float | tuple | np.ndarray):
            yield repr(dependency)
        elif hasattr(dependency, "_numba_type_"):
            yield from _iterate_dependencies(getattr(dependency, "py_func", dependency))


@cache
def _compute_file_digest(path: str) -> str:
    return _compute_digest(Path(path).read_bytes())


def _compute_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
