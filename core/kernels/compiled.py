"""How kernels are compiled, cached and threaded."""

import hashlib
import itertools
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from filelock import FileLock
from numba.core.bytecode import FunctionIdentity
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])

# numba notices a change to a kernel's own file only. Kernels take nothing else but from this folder.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
KERNELS_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:12]
CACHE_DIR = (
    Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("cavity")) / f"kernels-{KERNELS_VERSION}"
)

_SAVING = FileLock(CACHE_DIR / "saving.lock")

# A kernel's symbol holds a counter of functions and a counter of record types. Two processes would count alike,
# and once both caches were loaded, one width's code would be called for another.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))

prange: Callable[[int], range] = numba.prange
int64 = cast(
    Callable[[Any], int], np.int64
)  # numba compiles a kernel again for each width of integer that it is passed


def kernel(*, parallel: bool = False, allocates: bool = True, inlined: bool = False) -> Callable[[Function], Function]:
    """Compile with numba, cached on disk.

    A `parallel` kernel may use `prange`. One that `allocates` no array is spared reference counting. One that is
    `inlined` is a named step of other kernels: it costs them no call, and Python cannot call it.
    """

    def compile_lazily(function: Function) -> Function:
        callers_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_DIR)
        try:
            options = {"parallel": parallel, "_nrt": allocates, "no_cfunc_wrapper": True}
            options |= {"forceinline": True, "no_cpython_wrapper": True} if inlined else {}
            compiled = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
        finally:
            numba.config.CACHE_DIR = callers_folder
        # Two processes that save at once could give two widths one file's name.
        compiled._cache.save_overload = _SAVING(compiled._cache.save_overload)
        return cast(Function, compiled)

    return compile_lazily


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def reproducible() -> Iterator[None]:
    """Keep BLAS on one thread: the order of its sums, and so their last bits, follows its thread count."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield
