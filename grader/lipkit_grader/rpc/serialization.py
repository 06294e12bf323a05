"""Conversion of numbers, strings, containers, arrays and data frames to and from JSON data.

Decoding constructs only those types, so a decoded value cannot run the sender's code. Any other
object is encoded as a reference, by a function that the caller supplies.
"""

import base64
import collections
import datetime
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from .channel import Message

BUFFER_DTYPE_KINDS = "biufcmMSU"  # values of `dtype.kind` whose arrays are sent as raw bytes
MAX_RANGE_LENGTH = 10**6
CONTAINER_TYPES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
DATE_TYPES = {"datetime": datetime.datetime, "date": datetime.date}


def encode_value(
    value: Any,
    make_reference: Callable[[Any], Message],
    needs_reference: Callable[[Any], bool] | None = None,
) -> Any:
    """Return `value` as JSON data: a scalar unchanged, or else a list that starts with a type tag.

    `make_reference` encodes each object of an unsupported type, and each container for which
    `needs_reference` returns True.
    """

    def encode_items(items: Any) -> list[Any]:
        return [encode_value(item, make_reference, needs_reference) for item in items]

    value_type = type(value)  # `isinstance` would accept a proxy that overrides `__class__`
    if issubclass(value_type, (np.ndarray, np.generic)):
        array = np.asarray(value)
        if array.dtype.kind not in BUFFER_DTYPE_KINDS:
            return ["object_array", array.shape, encode_items(array.ravel().tolist())]
        tag = "array" if issubclass(value_type, np.ndarray) else "scalar"
        return [tag, array.dtype.str, array.shape, _encode_base64(array.tobytes())]
    if issubclass(value_type, int) and abs(value) > 2**64:
        return ["int", hex(value)]  # Python limits the number of decimal digits that it converts
    if value is None or issubclass(value_type, (int, float, str)):
        return value
    if needs_reference and needs_reference(value):
        return ["reference", make_reference(value)]
    if issubclass(value_type, tuple) and hasattr(value_type, "_fields"):
        return ["namedtuple", value._fields, encode_items(value)]
    for tag, container_type in CONTAINER_TYPES.items():
        if issubclass(value_type, container_type):
            return [tag, encode_items(value)]
    if issubclass(value_type, dict) and value_type.__module__ in ("builtins", "collections"):
        return ["dict", encode_items(value), encode_items(value.values())]
    for tag, date_type in DATE_TYPES.items():
        if issubclass(value_type, date_type):
            return [tag, value.isoformat()]
    if value is Ellipsis:
        return ["ellipsis"]
    if value_type is bytes:
        return ["bytes", _encode_base64(value)]
    if value_type is complex:
        return ["complex", value.real, value.imag]
    if value_type is Fraction:
        return ["fraction", *encode_items(value.as_integer_ratio())]
    if value_type is Decimal:
        return ["decimal", str(value)]
    if value_type in (range, slice):
        return [value_type.__name__, *encode_items((value.start, value.stop, value.step))]
    if pandas := sys.modules.get("pandas"):
        if issubclass(value_type, pandas.Index):
            return ["index", *encode_items((value.to_numpy(), list(value.names)))]
        if issubclass(value_type, pandas.Series):
            return ["series", *encode_items((value.to_numpy(), value.index, value.name))]
        if issubclass(value_type, pandas.DataFrame):
            columns = [column.to_numpy() for _, column in value.items()]
            return ["dataframe", *encode_items((columns, value.index, value.columns))]
    return ["reference", make_reference(value)]


def decode_value(data: Any, resolve_reference: Callable[[Message], Any]) -> Any:
    """Return the value that `encode_value` encoded as `data`.

    `resolve_reference` decodes each reference. Malformed `data` can raise any `Exception`.
    """

    def decode_items(items: Any) -> list[Any]:
        return [decode_value(item, resolve_reference) for item in items]

    match data:
        case None | int() | float() | str():
            return data
        case ["array" | "scalar" as tag, dtype, shape, text] if _is_buffer_dtype(dtype):
            array = np.frombuffer(bytearray(base64.b64decode(text)), dtype).reshape(shape)
            return array if tag == "array" else array[()]
        case ["object_array", shape, items]:
            return np.fromiter(decode_items(items), object).reshape(shape)
        case ["int", hex_digits]:
            return int(hex_digits, 16)
        case ["namedtuple", fields, items]:
            return collections.namedtuple("Values", fields, rename=True)(*decode_items(items))
        case [str(tag), items] if tag in CONTAINER_TYPES:
            return CONTAINER_TYPES[tag](decode_items(items))
        case ["dict", keys, values]:
            return dict(zip(decode_items(keys), decode_items(values)))
        case [str(tag), text] if tag in DATE_TYPES:
            return DATE_TYPES[tag].fromisoformat(text)
        case ["ellipsis"]:
            return Ellipsis
        case ["bytes", text]:
            return base64.b64decode(text)
        case ["complex", real, imaginary]:
            return complex(real, imaginary)
        case ["fraction", *ratio]:
            return Fraction(*decode_items(ratio))
        case ["decimal", text]:
            return Decimal(text)
        case ["slice", *bounds]:
            return slice(*decode_items(bounds))
        case ["range", *bounds] if len(range(*decode_items(bounds))) <= MAX_RANGE_LENGTH:
            return range(*decode_items(bounds))
        case ["index" | "series" | "dataframe" as tag, *fields]:
            return _build_pandas_object(tag, decode_items(fields))
        case ["reference", reference]:
            return resolve_reference(reference)
    raise ValueError(f"data of type {type(data).__name__} matches no encoding")


def _build_pandas_object(tag: str, fields: list[Any]) -> Any:
    import pandas as pd

    if tag == "index":
        labels, level_names = fields
        return pd.Index(list(labels) if len(level_names) > 1 else labels).set_names(level_names)
    if tag == "series":
        values, index, name = fields
        return pd.Series(values, index, name=name)
    columns, index, column_labels = fields
    return pd.DataFrame(dict(enumerate(columns)), index).set_axis(column_labels, axis=1)


def _is_buffer_dtype(dtype: str) -> bool:
    return np.dtype(dtype).kind in BUFFER_DTYPE_KINDS


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
