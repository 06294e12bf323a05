"""Test cases at both ends of the range of inputs that the prompts of assignments 05 to 08 state.

Neighbouring inputs are between 1e-6 and 1e4 apart, and at most 2e9 in absolute value.
"""

import numpy as np

from .core import CaseCheck, InputVariant, diagnose_input_variant
from .input_variants import CLOSE_INPUTS, LARGE_VALUES

UNIT_INPUTS = np.array([-2.4, -1, 0, 2])  # the gaps are from 1 to 2, and not all are integers
# Most Lipschitz constraints are active for these responses if the bound at UNIT_INPUTS is 300.
EXTREME_RESPONSES = np.array([-1000.0, -700, 400, 1000])

SMALL_GAPS: InputVariant = CLOSE_INPUTS.replace_message(
    "Your function is correct when the inputs are about 1 apart. It fails on the same problem in "
    "other units, where they are about 0.000001 apart. Look for rounding, a fixed tolerance or a "
    "fixed limit."
)
LARGE_INPUTS: InputVariant = LARGE_VALUES.replace_message(
    "Your function is correct when the inputs are near 0. It fails on the same problem in other "
    "units, where they are about 2,000,000,000 and several thousand apart. Look for rounding, a "
    "fixed tolerance or a fixed limit."
)


def check_input_scales(check_case: CaseCheck) -> None:
    """Run `check_case(x, x_scale)` on UNIT_INPUTS with the smallest gaps, and with the largest.

    The gaps of `x` are `x_scale` times those of UNIT_INPUTS. `check_case` must convert its other
    arguments to those units, so that every call poses the same problem.
    """
    unit_args = UNIT_INPUTS, 1.0
    diagnose_input_variant(check_case, (1e-6 * UNIT_INPUTS, 1e-6), {SMALL_GAPS: unit_args})
    large_inputs = 2e9 + 5000 * (UNIT_INPUTS - UNIT_INPUTS[-1])
    diagnose_input_variant(check_case, (large_inputs, 5000.0), {LARGE_INPUTS: unit_args})
