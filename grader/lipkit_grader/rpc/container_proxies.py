"""Proxies for instances of a student's subclass of list, tuple, set, frozenset or dict.

Such an instance has both contents and custom methods. It stays in the student's process, where the
methods can run. Its contents are copied to the test process, which performs every comparison.
"""

import collections
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .channel import Message
from .proxies import (
    BINARY_OPERATORS,
    COMPARISON_OPERATORS,
    CallableProxy,
    ObjectProxy,
    Proxy,
    RequestSender,
)

BASE_TYPES: dict[str, Any] = {base.__name__: base for base in (list, tuple, set, frozenset, dict)}
# These methods receive values to compare, so the student's overrides of them are never called.
COMPARISON_METHODS = {
    *("count", "index", "isdisjoint", "issubset", "issuperset"),
    *("union", "intersection", "difference", "symmetric_difference"),
}
# These methods are evaluated on the copied contents, unless the student's class overrides them.
ACCESS_METHODS = {"__getitem__", "__iter__", "__len__", "get", "keys", "values", "items"}
NAMED_TUPLE_ATTRIBUTES = {"_fields", "_asdict", "_replace"}


class _MinimalNamedTuple(NamedTuple):
    """A class whose attributes are those that Python generates for every named tuple."""

    placeholder_field: int


def is_custom_container(value: Any) -> bool:
    """Return whether `value` is a container with attributes that copying its items would lose."""
    value_type: Any = type(value)
    if value_type in BASE_TYPES.values() or not issubclass(value_type, tuple(BASE_TYPES.values())):
        return False
    if _is_named_tuple(value_type):
        generated_names = {*vars(_MinimalNamedTuple), *value_type._fields}
        return any(
            not name.startswith("__") or callable(getattr(value_type, name))
            for name in _find_custom_attributes(value_type) - generated_names
        )
    return not _is_library_type(value_type)


def describe_container(value: Any) -> Message:
    """Return the `description` from which a `ContainerProxy` for `value` is constructed."""
    value_type = type(value)
    return {
        "base_type": _find_base_type(value_type).__name__,
        "overridden_methods": sorted(_find_custom_attributes(value_type) & ACCESS_METHODS),
    }


def copy_contents(value: Any) -> Any:
    """Return a built-in container with the same items as `value`."""
    value_type: Any = type(value)
    base_type = _find_base_type(value_type)
    if base_type is dict:
        return dict(value.items())
    items = base_type.__iter__(value)
    if _is_named_tuple(value_type):
        return collections.namedtuple("Values", value_type._fields, rename=True)(*items)
    return base_type(items)


def _find_base_type(cls: type) -> Any:
    return next(base_type for base_type in BASE_TYPES.values() if issubclass(cls, base_type))


def _is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def _is_library_type(cls: type) -> bool:
    package = cls.__module__.partition(".")[0]
    return package in sys.stdlib_module_names or package == "lipkit"


def _find_custom_attributes(cls: type) -> set[str]:
    return {name for base in cls.__mro__ if not _is_library_type(base) for name in vars(base)}


class ContainerProxy(ObjectProxy):
    """A proxy for a custom container.

    `get_mutation_count` returns the number of requests that may have modified the student's
    objects. The contents are cached until it changes, so that consecutive reads agree.
    """

    def __init__(
        self,
        send_request: RequestSender,
        object_id: int,
        description: Message,
        get_mutation_count: Callable[[], int],
    ) -> None:
        self._base_type = BASE_TYPES[description["base_type"]]
        super().__init__(send_request, object_id, "builtins", self._base_type.__name__)
        self._overridden_methods = ACCESS_METHODS.intersection(description["overridden_methods"])
        self._get_mutation_count = get_mutation_count
        self._cached_mutation_count: int | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # A test that requires a list assumes that its length, items and iteration order agree,
        # which an overridden access method does not guarantee.
        return ObjectProxy if self._overridden_methods else self._base_type

    def _get_contents(self) -> Any:
        if self._cached_mutation_count != self._get_mutation_count():
            contents = self._send_request("copy_contents", self)
            is_valid = issubclass(type(contents), self._base_type)
            self._cached_contents = contents if is_valid else self._base_type()
            self._cached_mutation_count = self._get_mutation_count()
        return self._cached_contents

    def __getattr__(self, name: str) -> Any:
        local_methods = COMPARISON_METHODS | (ACCESS_METHODS - self._overridden_methods)
        is_local_method = name in local_methods and hasattr(self._base_type, name)
        if is_local_method or name in NAMED_TUPLE_ATTRIBUTES:
            return getattr(self._get_contents(), name)
        return super().__getattr__(name)

    def __len__(self) -> int:
        if "__len__" in self._overridden_methods:
            return super().__len__()
        return len(self._get_contents())

    def __iter__(self) -> Iterator[Any]:
        if "__iter__" in self._overridden_methods:
            return super().__iter__()
        return iter(self._get_contents())

    def __getitem__(self, key: Any) -> Any:
        is_missing_key = self._base_type is dict and key not in self  # `__missing__` may apply
        if is_missing_key or "__getitem__" in self._overridden_methods:
            return super().__getitem__(key)
        return self._get_contents()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._send_request("__setitem__", self, key, value)

    def __delitem__(self, key: Any) -> None:
        self._send_request("__delitem__", self, key)

    def __contains__(self, item: Any) -> bool:
        return item in self._get_contents()

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._get_contents())

    def __bool__(self) -> bool:
        return len(self) > 0

    def __hash__(self) -> int:
        return hash(self._get_contents())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._get_contents(), dtype)


class CallableContainerProxy(ContainerProxy, CallableProxy):
    pass


def _make_operator_method(name: str, reflected: bool) -> Callable[[ContainerProxy, Any], Any]:
    """Return the method for the operator `name`, with the proxy on the right if `reflected`."""

    def apply_operator(proxy: ContainerProxy, other: Any) -> Any:
        if isinstance(other, Proxy) and name not in COMPARISON_OPERATORS:
            left, right = (other, proxy) if reflected else (proxy, other)
            return proxy._send_request(f"__{name}__", left, right)
        contents = proxy._get_contents()
        operands = (other, contents) if reflected else (contents, other)
        return getattr(operator, f"__{name}__")(*operands)

    return apply_operator


for _name in BINARY_OPERATORS:
    setattr(ContainerProxy, f"__{_name}__", _make_operator_method(_name, reflected=False))
    setattr(ContainerProxy, f"__r{_name}__", _make_operator_method(_name, reflected=True))
