"""Conversion and validation of arguments. Each error names the argument, which is `name`."""

import datetime
import itertools
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._typing import FloatArray

Norm = Literal["max", "euclidean"]
Ends = Literal["flat", "continue"]
ColumnNames = list[Any] | None  # None unless the data are a data frame
TEMPORAL_TYPES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)

# No solver overflows within the first two limits. The exponents are those of weights, in base 2.
MAX_MAGNITUDE = 1e100
MAX_EXPONENT_RANGE = 1100  # covers every float from the smallest up to one
MAX_EXPONENT_GAP = 200  # a wider gap between consecutive exponents gives the same fit


def check_array(name: str, values: ArrayLike, *, max_abs: float = MAX_MAGNITUDE) -> FloatArray:
    """Return a contiguous float copy of `values`, rejecting NaN and magnitudes over `max_abs`."""
    array = _convert_to_floats(name, values)
    has_small_norm = np.vdot(array, array) < MAX_MAGNITUDE**2  # a fast path, which NaN fails
    if not has_small_norm and not (np.abs(array) <= max_abs).all():
        if max_abs == np.inf:
            raise ValueError(f"{name} contains NaN or missing values")
        if not np.isfinite(array).all():
            raise ValueError(f"{name} contains NaN, missing or infinite values")
        raise ValueError(f"{name} has values beyond {max_abs:g} in size; use larger units")
    return array


def _convert_to_floats(name: str, values: ArrayLike) -> FloatArray:
    try:
        raw = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers") from error
    check_not_temporal(name, raw)
    if raw.dtype.kind == "c":
        raise ValueError(f"{name} must hold real numbers")
    try:
        array = np.array(raw, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers only: {error}") from error
    check_not_masked(name, values)
    return array


def check_not_temporal(name: str, array: np.ndarray) -> None:
    """Reject dates and durations in `array`, which NumPy would convert in an arbitrary unit."""
    first_row = np.atleast_1d(array)[:1].flat if array.dtype.kind == "O" else ()
    if array.dtype.kind in "mM" or any(isinstance(value, TEMPORAL_TYPES) for value in first_row):
        raise ValueError(
            f"{name} holds dates or durations. Pick a unit, because B is a change per unit: "
            f"for days, pass ({name} - {name}.min()) / np.timedelta64(1, 'D')"
        )


def check_not_masked(name: str, values: object) -> None:
    """Reject masked `values`, since NumPy silently drops a mask when it converts an array."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.any(values.mask):
        raise ValueError(f"{name} contains NaN or masked values; leave those rows out")


def check_matrix(name: str, values: ArrayLike) -> FloatArray:
    """Return `values`, of shape (n,) or (n, d), as a non-empty array (n, d)."""
    array = check_array(name, values)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (n,) or (n, d), not {array.shape}")
    if not array.size:
        raise ValueError(f"{name} is empty: there are no data")
    return array.reshape(len(array), -1)


def check_vector(
    name: str, values: ArrayLike, n: int, x_name: str = "x", *, max_abs: float = MAX_MAGNITUDE
) -> FloatArray:
    """Return `values` as an array (n,), where n is the row count of the argument `x_name`."""
    array = check_array(name, values, max_abs=max_abs)
    if array.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"{name} must have one value for each of the {n} rows of {x_name}, "
            f"but its shape is {array.shape}"
        )
    return array.reshape(n)


def check_row_alignment(**arguments: Any) -> None:
    """Reject pandas `arguments` whose indexes hold the same labels in different orders."""
    indexes = [(name, value.index) for name, value in arguments.items() if hasattr(value, "iloc")]
    for (name, index), (other_name, other_index) in itertools.combinations(indexes, 2):
        if not index.equals(other_index) and set(index) == set(other_index):
            raise ValueError(
                f"{name} and {other_name} have the same row labels in different orders. To pair "
                f"rows by label, pass {other_name}.loc[{name}.index]; by position, pass arrays"
            )


def check_weights(weights: ArrayLike | None, n: int, x_name: str = "x") -> FloatArray:
    """Return nonnegative `weights` (n,), scaled by `rescale_weights`. None gives ones."""
    if weights is None:
        return np.ones(n)
    w = check_vector("weights", weights, n, x_name, max_abs=np.finfo(float).max)
    if w.min() < 0 or not w.any():
        raise ValueError("weights must be nonnegative, and not all zero")
    w[w > 0] = rescale_weights(*np.frexp(w[w > 0]))
    return w


def rescale_weights(mantissas: FloatArray, exponents: NDArray[np.integer]) -> FloatArray:
    """Return mantissas * 2**exponents, with the range of `exponents` centred on zero."""
    if np.ptp(exponents) > MAX_EXPONENT_RANGE:
        distinct, inverse = np.unique(exponents, return_inverse=True)
        exponents = np.append(0, np.diff(distinct).clip(max=MAX_EXPONENT_GAP).cumsum())[inverse]
    if np.ptp(exponents) > MAX_EXPONENT_RANGE:
        raise ValueError("weights are spread over more than 330 powers of ten; drop the lightest")
    return np.ldexp(mantissas, exponents - (exponents.min() + exponents.max()) // 2)


def check_nonnegative(name: str, value: ArrayLike) -> float:
    """Return `value` as a nonnegative float, which may be infinite."""
    if isinstance(value, (int, float)):
        number = value
    else:
        array = check_array(name, value, max_abs=np.inf)
        if array.size != 1:
            raise ValueError(f"{name} must be a single number, but its shape is {array.shape}")
        number = array.item()
    if not number >= 0:
        raise ValueError(f"{name} must be zero or more, not {number}")
    return float(number)


def check_column_bounds(B: ArrayLike, d: int, columns: ColumnNames) -> FloatArray:
    """Return B as one finite bound (d,) for each column. A pandas B is matched by name."""
    bounds = check_array("B", _reorder_columns("B", B, columns) if columns else B)
    if bounds.shape != (d,):
        raise ValueError(
            f"B must be a single number, or one for each of the {d} columns of x, "
            f"but its shape is {bounds.shape}"
        )
    if bounds.min() < 0:
        raise ValueError(f"B must be zero or more, not {bounds.min()}")
    return bounds


def check_boolean(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_integer(name: str, value: object, minimum: int = 1) -> int:
    if not isinstance(value, (int, np.integer)) or value < minimum:
        raise ValueError(f"{name} must be a whole number, at least {minimum}, not {value!r}")
    return int(value)


def check_option(name: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def is_euclidean(norm: str) -> bool:
    return check_option("norm", norm, "max", "euclidean") == "euclidean"


def get_column_names(values: Any) -> ColumnNames:
    return list(values.columns) if hasattr(values, "columns") else None


def check_queries(
    name: str, values: ArrayLike, d: int, columns: ColumnNames = None
) -> tuple[FloatArray, tuple[int, ...]]:
    """Return `values` as query points (m, d), and the shape that their predictions should have."""
    # With one column, a Series is a vector of queries, and not one labelled row.
    if columns is not None and (d > 1 or hasattr(values, "columns")):
        values = _reorder_columns(name, values, columns)
    array = check_array(name, values)
    if d == 1:
        is_column = array.ndim == 2 and array.shape[1] == 1
        shape = array.shape[:1] if is_column else array.shape
    elif array.shape[-1:] == (d,):
        shape = array.shape[:-1]
    else:
        raise ValueError(f"{name} must have {d} columns like the data, not shape {array.shape}")
    return array.reshape(-1, d), shape


def _reorder_columns(name: str, values: Any, columns: list[Any]) -> Any:
    """Return `values`, a data frame or one row of one, in the order of the training `columns`."""
    actual = get_column_names(values)
    if actual is None and hasattr(values, "iloc"):
        actual = list(values.index)
    if actual in (None, columns, list(range(len(columns)))):  # default names match by position
        return values
    if set(columns) <= set(actual or []):
        return values[columns]
    if columns == list(range(len(columns))):
        return values
    raise ValueError(f"{name} must have the columns {columns} like the data, not {actual}")
