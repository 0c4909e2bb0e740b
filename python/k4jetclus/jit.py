"""How the package compiles its loops.

A `kernel` is called from Python. It is compiled on first use, for one signature, runs without the GIL and is
cached on disk. Another kernel may call it too, and then holds a copy of it (native.py has a way without one).
A `helper` is called from compiled code only. It does no reference counting, so passing arrays to it is free, but it
must neither allocate nor return one. Neither uses fast-math, so results are the same on every processor.
"""

import contextlib
import functools
import gc
import hashlib
import inspect
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Annotated, Any

import numba
import numpy as np
from numba.core import caching, codegen
from numba.core.ccallback import CFunc
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

from k4jetclus import shipped

Array = np.ndarray
#: An array that a kernel only reads. It may be strided or read-only without causing another compilation.
Input = Annotated[np.ndarray, "input"]


def _path(module: str) -> Path:
    return Path(__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")


@functools.cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A module's text, and the names that it may import from the package."""
    text = _path(module).read_text(encoding="utf-8") if _path(module).is_file() else ""
    imports = re.findall(r"^from (k4jetclus[\w.]*) import (\([^)]*|.*)", text, re.M)
    parents = [parent for parent, _ in imports]
    # Only a package, which has no file of its own name, can have modules among its names.
    inner = [f"{p}.{name}" for p, names in imports if not _path(p).is_file() for name in re.findall(r"\w+", names)]
    return text.encode(), parents + inner


def _fingerprint(module: str) -> str:
    """Of all that a module's kernels are made from. Some hold the layouts of the data models' records."""
    modules = [module]
    for each in modules:
        modules += [name for name in dict.fromkeys(_source(each)[1]) if name not in modules]
    models = [path.read_bytes() for path in shipped.DATAMODELS.values() if "k4jetclus.edm.schema" in modules]
    return hashlib.sha256(b"".join([*(_source(each)[0] for each in modules), *models])).hexdigest()


class _PackageStamp:
    """numba watches only a kernel's own file, and would keep stale copies of the helpers that it imports."""

    def __init__(self, function: Any, path: str) -> None:
        super().__init__(function, path)  # type: ignore[call-arg]
        self._module = function.__module__

    def get_source_stamp(self) -> str:
        return _fingerprint(self._module)


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = tuple(
        type(base.__name__, (_PackageStamp, base), {})
        for base in (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, caching.UserWideCacheLocator)
    )


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it needs for compiling: half a second, in every job.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _LinkedOnly(codegen.JITCodeLibrary):
    """numba would optimise a helper and make its machine code, and then again within each of its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized, self._codegen = True, SimpleNamespace(set_env=lambda *_: None)

    def get_pointer_to_function(self, _name: str) -> int:
        self._ensure_finalized()
        return 0


class _HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _library: Any, *others: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "helper"), *others)


_ONLY_FOR_KERNELS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": _HelperCompiler}


def _signature(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        numba.typeof(value).copy(layout="A", readonly=True) if p.annotation is Input else numba.typeof(value)
        for value, p in zip(arguments, inspect.signature(function).parameters.values(), strict=True)
    )


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Its searches through numba's many small objects would add a fifth to a compilation."""
    with contextlib.ExitStack() as stack:
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield


def _keep_on_disk(compiler: Any, function: Callable[..., Any]) -> None:
    # With nowhere to write, as on a batch node with a read-only install and no home, each job compiles.
    with contextlib.suppress(RuntimeError):
        compiler._cache = _Cache(function)


def kernel(function: Callable[..., Any], nogil: bool = True, cache: bool = True) -> Callable[..., Any]:
    dispatcher = numba.njit(nogil=nogil, error_model="numpy", no_cfunc_wrapper=True)(function)
    lock = threading.Lock()
    ready = False

    def compiled_for(signature: tuple[Any, ...]) -> Any:
        nonlocal ready
        with lock:
            if not ready:
                if cache:
                    _keep_on_disk(dispatcher, function)
                with _without_garbage_collection():
                    dispatcher.compile(signature)
                dispatcher.disable_compile()
                ready = True
        return dispatcher.overloads[signature]

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if not ready:
            with contextlib.suppress(KeyError):  # another thread came first, with types that ours convert to
                compiled_for(_signature(function, arguments))
        try:
            return dispatcher(*arguments)
        except TypeError:
            # Two threads that first meet a type at once can give it two codes, and numba's quick lookup then fails.
            ((signature, compiled),) = dispatcher.overloads.items()
            pairs = zip(map(numba.typeof, arguments), signature, strict=True)
            if not all(dispatcher.typingctx.can_convert(*pair) for pair in pairs):
                raise
            return compiled.entry_point(*arguments)

    vars(call).update(py_func=function, redecorate=functools.partial(kernel, nogil=nogil, cache=cache))
    within_others = allocating(function)  # kept on `call`, since its numba type holds it only weakly
    vars(call).update(compiled_for=compiled_for, within_others=within_others, _numba_type_=numba.typeof(within_others))
    return call


def c_function(function: Callable[..., int]) -> Any:
    """For C++ to call, with and for 64-bit integers. It has an `address`, and returns 0 after an exception."""
    integers = (numba.int64,) * function.__code__.co_argcount
    compiler = CFunc(function, (integers, numba.int64), {}, {"error_model": "numpy"})
    _keep_on_disk(compiler, function)
    compiler.compile()
    return compiler


def brief_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that keeps the GIL, because on one event it is done sooner than the GIL can be handed over."""
    return kernel(function, nogil=False)


def helper(function: Callable[..., Any], inline: bool = False) -> Callable[..., Any]:
    dispatcher = numba.njit(error_model="numpy", forceinline=inline, _nrt=False, **_ONLY_FOR_KERNELS)(function)
    dispatcher.redecorate = functools.partial(helper, inline=inline)
    return dispatcher


def allocating(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels to call that may allocate and return arrays."""
    return numba.njit(error_model="numpy", **_ONLY_FOR_KERNELS)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for inner loops."""
    return helper(function, inline=True)


def _copy_function(function: Callable[..., Any], module: ModuleType, suffix: str) -> FunctionType:
    """The same code, seeing the globals of `module`. Its name must differ, for the cache and the linker."""
    copy = FunctionType(function.__code__, vars(module), function.__name__, function.__defaults__)
    copy.__qualname__, copy.__annotations__ = f"{function.__qualname__}_{suffix}", function.__annotations__
    return copy


def specialise(module: ModuleType, name: str, cache: bool = True, **replacements: Any) -> Any:
    """A copy of a module whose compiled functions call the replacements, at no cost at run time."""
    copy = ModuleType(module.__name__)
    for key, value in vars(module).items():
        if hasattr(value, "redecorate") and value.py_func.__module__ == module.__name__:
            options = {"cache": cache} if isinstance(value, FunctionType) else {}
            value = value.redecorate(_copy_function(value.py_func, copy, name), **options)
        setattr(copy, key, replacements.get(key, value))
    return copy
