"""The table of input variants: the properties of an input on which answers often fail.

Each variant has one label, so that the class report counts it under one name in every assignment.
Its message is a default, and `replace_message` words it for one exercise. A variant that only one
assignment has is defined in that assignment's check module. `diagnose_input_variant` reports a
variant when an answer fails with it and passes without it:

    diagnose_input_variant(check_case, (x, y), {UNSORTED: (x[order], y[order])})
"""

import numpy as np

from .core import CaseCheck, InputVariant, diagnose_input_variant

UNSORTED = InputVariant(
    "unsorted inputs",
    "Your function is correct when the rows are sorted, but not when the same rows are shuffled. "
    "If you sort, apply the same permutation to every array.",
)
TIED = InputVariant(
    "ties",
    "Your function is correct when the inputs all differ, but not when some are equal (tied). Use "
    "every tied row, and remember that a function has only one value at each input.",
)
INTEGERS = InputVariant(
    "integer arrays",
    "Your function is correct on floats, but not on the same numbers as integers. An array that "
    "takes its dtype from an integer argument cannot store fractions.",
)
# The argument that has one entry for each entry of the result is shuffled, or has duplicates.
UNSORTED_QUERIES = InputVariant(
    "results reordered",
    "Your function is correct when `x_new` increases, and fails when it is shuffled and has a "
    "repeated value. Entry i of your result must belong to `x_new[i]`.",
)
REPEATED_VALUES = InputVariant(
    "repeated values",
    "Your function is correct when the fitted values all differ, and fails when some are equal. "
    "Different inputs can have the same value, and each is still a point of the curve.",
)
CLOSE_INPUTS = InputVariant(
    "close inputs",
    "Your function fails when the inputs are very close together, and is correct when they are "
    "far apart. Look for rounding, a fixed tolerance, or a small constant that you add. In other "
    "units, that constant may not be small.",
)
LARGE_VALUES = InputVariant(
    "large values",
    "Your function is correct on small numbers, and fails when all the inputs are multiplied by "
    "1,000,000,000. Do you use a fixed number instead of infinity, or as a large distance?",
)
ZERO_BOUND = InputVariant(
    "bound of zero",
    "Your function is correct on these data when `B` is positive, but not when it is 0.",
)


def check_edge_case_inputs(check_case: CaseCheck, x: np.ndarray, *columns: np.ndarray) -> None:
    """Run `check_case(x, *columns)` on unsorted rows, then with ties, then with integer arrays.

    Each run adds one variant, so that a failure identifies it. `x` must come from
    `generate_edge_case_inputs`, and `columns` may be integer arrays.
    """
    float_columns = [column.astype(float) for column in columns]
    untied = (x + np.linspace(0, 0.66, len(x)).round(2), *float_columns)
    order = untied[0].argsort()
    sorted_rows = tuple(column[order] for column in untied)
    diagnose_input_variant(check_case, untied, {UNSORTED: sorted_rows})
    diagnose_input_variant(check_case, (x.astype(float), *float_columns), {TIED: untied})
    check_integer_inputs(check_case, x, *columns)


def check_integer_inputs(
    check_case: CaseCheck, *arrays: np.ndarray, variant: InputVariant = INTEGERS
) -> None:
    """Run `check_case(*arrays)`, and report `variant` if it passes only when they are floats."""
    float_arrays = tuple(array.astype(float) for array in arrays)
    diagnose_input_variant(check_case, arrays, {variant: float_arrays})
