"""Detection of an answer that reaches, through lipkit, the computation that the exercise asks for.

The guard is an allow-list. An answer may call the library's exported names, except those that the
check bans. It may not call a check module, a private module or a solver.
"""

import contextlib
import gc
import inspect
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np

import lipkit

from .._solvers import compile_inline

FIT_FUNCTION_NAMES = (
    "fit_line",
    "fit_monotone",
    "fit_bv",
    "fit_lipschitz",
    "fit_regional",
    "fit_likelihood",
    "fit_mean_scale",
    "fit_varying",
    "fit_kernel",
    "fit_confidence_band",
)
# Banning any of the first names bans all of the second, which compute the same on suitable input.
EQUIVALENT_NAMES = (
    (FIT_FUNCTION_NAMES, (*FIT_FUNCTION_NAMES, "choose_bound")),
    (("sample_mse", "population_mse"), ("sample_mse", "population_mse")),
)
EXPORTED_NAMES = frozenset(dir(lipkit))
# The modules and packages directly below `lipkit` that compute nothing that an exercise asks for.
UNRESTRICTED_PACKAGES = ("plots", "signals", "_display", "notebook", "cli")
# The functions and methods of `lipkit.checks` that an answer may call, by qualified name.
UNRESTRICTED_CHECK_FUNCTIONS = (
    "Callback.__call__",
    "CallGuard.call_answer.<locals>.call_compiled",
    "CallGuard._record_collector_phase",
    "_SolveInterceptor.patch_solve.<locals>.solve_problem",
    "_NullStream.write",
    "_RecordingStream.__getattr__",
    "_RecordingStream.write",
    "_install_hooks.<locals>.format_value",
    "_install_hooks.<locals>.print_figure",
    "_UndefinedAnswer.__call__",
    "as_array",
    "as_number",
    "close",
)
# A call that passes through these packages is attributed to the code that called them.
DEPENDENCY_PACKAGES = frozenset(
    (*sys.stdlib_module_names, "joblib", "matplotlib", "numba", "numpy", "scipy", "sklearn", "tqdm")
)
COMPILED_FUNCTION_TYPE = type(compile_inline(lambda: None))


class CallGuard:
    """Calls an answer, and records in `banned_call` the first call that it may not make."""

    def __init__(self, banned_names: Collection[str]) -> None:
        self.banned_call = ""
        self._is_collecting_garbage = False
        self._banned_names = set(banned_names)
        for names, equivalent_names in EQUIVALENT_NAMES:
            if not set(names).isdisjoint(banned_names):
                self._banned_names.update(equivalent_names)

    def call_answer(self, function: Any, args: list[Any], options: dict[str, Any]) -> Any:
        """Return `function(*args, **options)`, while tracing it and any thread that it starts."""
        original_call = COMPILED_FUNCTION_TYPE.__call__
        previous_tracer = sys.gettrace()

        def trace_call(frame: FrameType, event: Any, argument: object) -> Any:
            is_lipkit = _get_module_name(frame.f_globals).startswith("lipkit.")
            if is_lipkit and not self._is_finalizing_generator(frame):
                self._inspect_call(frame.f_globals, frame.f_code.co_qualname, frame.f_back)
            return previous_tracer and previous_tracer(frame, event, argument)  # a debugger

        def call_compiled(compiled: Any, /, *args: Any, **options: Any) -> Any:
            # A compiled function has no Python frame, so `trace_call` does not see it.
            source = compiled.py_func
            if sys.gettrace() is trace_call and source.__module__.startswith("lipkit."):
                self._inspect_call(source.__globals__, source.__qualname__, sys._getframe(1))
            return original_call(compiled, *args, **options)

        gc.callbacks.append(self._record_collector_phase)
        try:
            with (
                mock.patch.object(COMPILED_FUNCTION_TYPE, "__call__", call_compiled),
                _use_tracer(trace_call),
            ):
                return _enter_answer(function, args, options)
        finally:
            gc.callbacks.remove(self._record_collector_phase)

    def _record_collector_phase(self, phase: str, _statistics: object) -> None:
        self._is_collecting_garbage = phase == "start"

    def _is_finalizing_generator(self, frame: FrameType) -> bool:
        """Return whether the garbage collector, and not the answer, is resuming `frame`."""
        return self._is_collecting_garbage and bool(frame.f_code.co_flags & inspect.CO_GENERATOR)

    def _inspect_call(
        self, module_globals: dict[str, Any], qualified_name: str, caller: FrameType | None
    ) -> None:
        """Record a call of a function of lipkit from the frame `caller`, unless it is allowed."""
        if self.banned_call or self._is_allowed(module_globals, qualified_name, caller):
            return
        if qualified_name != "<module>" and not _is_importing_lipkit(caller):
            name = qualified_name.partition(".")[0]
            is_exported = name in EXPORTED_NAMES
            self.banned_call = name if is_exported else f"{module_globals['__name__']}.{name}"

    def _is_allowed(
        self, module_globals: dict[str, Any], qualified_name: str, caller: FrameType | None
    ) -> bool:
        caller_module = _find_calling_module(caller)
        if caller_module.startswith(("lipkit.checks.", "lipkit_grader.")):
            return True  # the call by which the answer entered that code has been inspected
        package = _get_module_name(module_globals).split(".")[1]
        name, _, member = qualified_name.partition(".")
        if name in self._banned_names:
            return False
        if package == "checks":
            return qualified_name in UNRESTRICTED_CHECK_FUNCTIONS
        if caller_module.startswith("lipkit.") or package in UNRESTRICTED_PACKAGES:
            return True
        if package.startswith("_") or name.startswith("_"):
            return name == "warm_up"
        # A method of a class such as `KernelFit` does the work of its module's functions.
        is_unbanned_method = bool(member) and self._banned_names.isdisjoint(module_globals)
        return name in EXPORTED_NAMES or is_unbanned_method


def _enter_answer(function: Any, args: list[Any], options: dict[str, Any]) -> Any:
    """Call `function`. This frame marks where the answer begins on the stack."""
    return function(*args, **options)


class Callback:
    """A wrapper for a callable that a check passes to an answer. Its calls are not traced."""

    _function: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        vars(self).update(copy_public_attributes(function), _function=function)

    def __call__(self, *args: Any, **options: Any) -> Any:
        with pause_call_tracing():
            return wrap_callback(self._function(*unwrap_callback(args), **unwrap_callback(options)))


def wrap_callback(value: Any) -> Any:
    """Return `value` with each callable, also in a list, tuple or dict, wrapped in `Callback`."""
    return Callback(value) if callable(value) else _map_items(wrap_callback, value)


def unwrap_callback(value: Any) -> Any:
    """Invert `wrap_callback`."""
    if isinstance(value, Callback):
        return vars(value)["_function"]
    return _map_items(unwrap_callback, value)


def _map_items(convert: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: convert(item) for key, item in value.items()}
    return type(value)(map(convert, value)) if type(value) in (list, tuple) else value


def copy_public_attributes(function: object) -> dict[str, Any]:
    """Return copies of the public arrays, numbers and strings of `function`, such as `fitted`."""
    return {
        name: value.copy() if isinstance(value, np.ndarray) else value
        for name, value in getattr(function, "__dict__", {}).items()
        if not name.startswith("_") and isinstance(value, (np.ndarray, int, float, str))
    }


def pause_call_tracing() -> contextlib.AbstractContextManager[None]:
    """Return a context that disables `CallGuard` while the check's own code runs."""
    return _use_tracer(None)


@contextlib.contextmanager
def _use_tracer(tracer: Any) -> Iterator[None]:
    previous_tracer, previous_thread_tracer = sys.gettrace(), threading.gettrace()
    threading.settrace(tracer)
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(previous_tracer)
        threading.settrace(previous_thread_tracer)


def _get_module_name(module_globals: dict[str, Any]) -> str:
    return module_globals.get("__name__") or ""


def _find_calling_module(frame: FrameType | None) -> str:
    """Return the first module at or above `frame` that is not a dependency.

    Return "" at the start of a thread or of the answer, which may itself be a function of lipkit.
    """
    while frame and _get_module_name(frame.f_globals).partition(".")[0] in DEPENDENCY_PACKAGES:
        frame = frame.f_back
    if frame is None or frame.f_code is _enter_answer.__code__:
        return ""
    return _get_module_name(frame.f_globals)


def _is_importing_lipkit(frame: FrameType | None) -> bool:
    """Return whether `frame` belongs to an import of a module of lipkit, which loads lazily."""
    while frame and frame.f_code is not _enter_answer.__code__:
        is_module_body = frame.f_code.co_name == "<module>"
        if is_module_body and _get_module_name(frame.f_globals).startswith("lipkit."):
            return True
        frame = frame.f_back
    return False
