"""How kernels are compiled, cached and threaded."""

import hashlib
import itertools
import logging
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from filelock import FileLock, Timeout
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import UserProvidedCacheLocator
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])

# numba notices a change to a kernel's own file only. Kernels take nothing else but from this folder.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
KERNELS_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:12]
CACHE_DIR = (
    Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("cavity")) / f"kernels-{KERNELS_VERSION}"
)

# A kernel's symbol holds a counter of functions and a counter of record types. Two processes would count alike,
# and once both caches were loaded, one width's code would be called for another.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))

prange: Callable[[int], range] = numba.prange
int64 = cast(
    Callable[[Any], int], np.int64
)  # numba compiles a kernel again for each width of integer that it is passed


class CacheLocator(UserProvidedCacheLocator):  # type: ignore[misc]
    """Keeps a kernel in CACHE_DIR. numba's own locators pass over a folder that they cannot write to."""

    def get_cache_path(self) -> str:
        """The folder for the kernel's package."""
        return str(CACHE_DIR / self.get_suitable_cache_subpath(self._py_file))

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> "CacheLocator":
        """The locator of `py_func`, which is written in `py_file`."""
        return cls(py_func, py_file)


@contextmanager
def cache_lock(name: str, patience: float = -1) -> Iterator[None]:
    """Hold the cache's lock of this `name`, or raise Timeout after `patience` seconds. A read-only cache needs none."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(CACHE_DIR / f"{name}.lock", patience))
        except Timeout:  # which is an OSError too
            raise
        except OSError:
            pass
        yield


def _save(save_overload: Callable[..., None], *compiled: Any) -> None:
    """A kernel that cannot be saved still runs."""
    try:
        with cache_lock("saving"):  # two processes that save at once could give two widths one file's name
            save_overload(*compiled)
    except OSError as error:
        _warn_once(error.strerror)


@cache
def _warn_once(reason: str) -> None:
    logging.getLogger("cavity").warning(
        "Kernels cannot be saved in %s (%s), so each start compiles them again. "
        "Set NUMBA_CACHE_DIR to a folder that can be written to.",
        CACHE_DIR,
        reason,
    )


def kernel(*, parallel: bool = False, allocates: bool = True, inlined: bool = False) -> Callable[[Function], Function]:
    """Compile with numba, cached on disk.

    A `parallel` kernel may use `prange`. One that `allocates` no array is spared reference counting. One that is
    `inlined` is a named step of other kernels: it costs them no call, and Python cannot call it.
    """

    def compile_lazily(function: Function) -> Function:
        callers_locators = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{CacheLocator.__name__}"
        try:
            options = {"parallel": parallel, "_nrt": allocates, "no_cfunc_wrapper": True}
            options |= {"forceinline": True, "no_cpython_wrapper": True} if inlined else {}
            compiled = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = callers_locators
        compiled._cache.save_overload = partial(_save, compiled._cache.save_overload)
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
