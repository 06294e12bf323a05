"""The inputs on which a part failed, in a form that lets the student run the answer on them."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

MAX_LITERAL_SIZE = 100  # the number of entries; a longer input is read with `get_failed_inputs`

_inputs_by_part: dict[tuple[str, str], Mapping[str, Any]] = {}


def get_failed_inputs(title: str, part: str) -> dict[str, Any]:
    """Return copies of the inputs, by name, on which a part of a check last failed.

    Parameters
    ----------
    title : str
        The check's title, such as "Exercise 2.2".
    part : str
        The name of the part.
    """
    if (title, part) not in _inputs_by_part:
        raise KeyError(f"part={part!r} of title={title!r} has no failed input; run its check first")
    return copy.deepcopy(dict(_inputs_by_part[title, part]))


def save_failed_inputs(title: str, part: str, inputs: Mapping[str, Any]) -> None:
    _inputs_by_part[title, part] = inputs


def format_assignments(title: str, part: str) -> str:
    """Return Python statements that bind each saved input of `part` to its exact value."""
    lines = ["# To try this input, run these lines in a new cell, after the check."]
    for name, value in _inputs_by_part[title, part].items():
        if name.isidentifier():
            lookup = f"lk.checks.get_failed_inputs({title!r}, {part!r})[{name!r}]"
            lines.append(f"{name} = {_format_literal(value) or lookup}")
    return "\n".join(lines)


def _format_literal(value: Any) -> str | None:
    """Return an expression with the value and type of `value`, or None if there is no short one."""
    if type(value) not in (bool, int, float, np.float64, np.int64, np.ndarray):
        return None
    array = np.asarray(value)
    is_default_dtype = array.dtype in (bool, int, float)
    if not (is_default_dtype and 0 < array.size <= MAX_LITERAL_SIZE and np.isfinite(array).all()):
        return None
    return f"np.array({array.tolist()})" if array.ndim else repr(array.item())
