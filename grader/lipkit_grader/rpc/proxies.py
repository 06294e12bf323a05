"""Proxies, in the test process, for the student's objects that cannot be copied.

A proxy forwards attribute access, calls and conversions to the student's process. It never sends
an expected value there for comparison: a binary operator is applied locally, to the proxy's numeric
value, unless both operands are proxies.
"""

import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

RequestSender = Callable[..., Any]  # (operation, *operands) -> the result in the student's process
ARITHMETIC_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
COMPARISON_OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge")
BINARY_OPERATORS = (*ARITHMETIC_OPERATORS, "and", "or", *COMPARISON_OPERATORS)
# A proxy reports its real class if that is from one of these packages, so that a test can assert
# `isinstance(problem.objective, cp.Minimize)`.
TRANSPARENT_PACKAGES = ("cvxpy", "matplotlib", "scipy", "sklearn", "statsmodels")


class Proxy:
    """The object with `object_id` in the student's process.

    Its own attributes are all private, because every public name is forwarded.
    """

    def __init__(
        self, send_request: RequestSender, object_id: int, module_name: str, class_name: str
    ) -> None:
        self._send_request = send_request
        self._object_id = object_id
        self._module_name = module_name
        self._class_name = class_name

    def __getattr__(self, name: str) -> Any:
        # Private names include NumPy's `__array_interface__`, which holds a memory address.
        if name.startswith("_") and name != "__name__":
            raise AttributeError(name)
        return self._send_request("getattr", self, name)

    def __repr__(self) -> str:
        return "<an object of the student's>"

    def __str__(self) -> str:
        return self._send_request("str", self)

    def __bool__(self) -> bool:
        return self._send_request("bool", self)

    def __float__(self) -> float:
        return self._send_request("float", self)

    def __int__(self) -> int:
        return self._send_request("int", self)

    def __abs__(self) -> Any:
        return self._send_request("abs", self)

    def __neg__(self) -> Any:
        return self._send_request("neg", self)

    def __len__(self) -> int:
        return self._send_request("len", self)

    def __getitem__(self, key: Any) -> Any:
        return self._send_request("getitem", self, key)

    def __iter__(self) -> Iterator[Any]:
        iterator = self._send_request("iter", self)
        while next_items := self._send_request("next", iterator):
            yield next_items[0]

    def __next__(self) -> Any:
        for item in self._send_request("next", self):
            return item
        raise StopIteration

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._send_request("asarray", self, dtype and np.dtype(dtype).str), dtype)


class ObjectProxy(Proxy):
    # A proxy for an object that is not callable. A docstring would satisfy `assert x.__doc__`.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if self._module_name.partition(".")[0] in TRANSPARENT_PACKAGES:
            module_globals = getattr(sys.modules.get(self._module_name), "__dict__", {})
            remote_class = module_globals.get(self._class_name)
            copied_types = (np.ndarray, dict, list, tuple)
            if isinstance(remote_class, type) and not issubclass(remote_class, copied_types):
                return remote_class
        return ObjectProxy


class CallableProxy(Proxy):
    # A proxy for a function or a class. Its `__doc__` is that of the student's object.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._send_request("call", self, args, kwargs)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Proxy) and self._send_request("isinstance", value, self)

    @property
    def __doc__(self) -> Any:  # type: ignore[override]
        return self._send_request("getattr", self, "__doc__")


def _make_operator_method(name: str, reflected: bool) -> Callable[[Proxy, Any], Any]:
    """Return the method for the operator `name`, with the proxy on the right if `reflected`."""

    def apply_operator(proxy: Proxy, other: Any) -> Any:
        if isinstance(other, Proxy):
            return proxy._send_request(f"__{name}__", proxy, other)
        try:
            numeric_value = np.asarray(proxy, float)[()]
        except (TypeError, ValueError):
            if name in ("eq", "ne"):
                return name == "ne"
            raise
        operands = (other, numeric_value) if reflected else (numeric_value, other)
        return getattr(operator, f"__{name}__")(*operands)

    return apply_operator


for _name in BINARY_OPERATORS:
    setattr(Proxy, f"__{_name}__", _make_operator_method(_name, reflected=False))
    setattr(Proxy, f"__r{_name}__", _make_operator_method(_name, reflected=True))
