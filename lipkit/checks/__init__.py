"""The API for writing checks, and the package from which assignments' check modules are imported.

A check passes its parts to `run`. Each part calls the student's answer through `call` or `solved`,
reads the result with `as_array` or `as_number`, and raises `Wrong` if it is incorrect. An
instructor can write a check directly in a notebook, or in a check module beside the notebook.
Students can read the check modules, so they must not contain answers. `diagnostics` holds the test
data and diagnoses that several check modules share.
"""

from IPython import get_ipython

from ..notebook.check_modules import PROJECT_ROOT
from .calls import Solved, call, solved
from .conversion import as_array, as_number, close, require_answered, unanswered
from .drawing import Drawing, contains_words, find_numbers, read_drawing
from .exceptions import CheckFailed, NotAttempted, Pending, Undecided, Wrong
from .failed_inputs import get_failed_inputs
from .figures.panels import Panel, Series
from .formulation import Model, require_model
from .live_notebook import CellObserver
from .placeholders import expect, needs
from .runner import run
from .short_answers import (
    ProofItem,
    build_proof_parts,
    check_choice,
    check_formula,
    evaluate_formula,
    read_entry,
    read_numbers,
)
from .tracebacks import StudentError

# In a checkout, each assignment's check module is beside its notebook.
__path__.extend(map(str, sorted(PROJECT_ROOT.glob("solutions/*/"))))

# An answer's figures are recorded from the set-up cell onwards, without any call in the answer.
if hasattr(get_ipython(), "kernel"):
    CellObserver(get_ipython())

__all__ = [
    "CheckFailed",
    "Drawing",
    "Model",
    "NotAttempted",
    "Panel",
    "Pending",
    "ProofItem",
    "Series",
    "Solved",
    "StudentError",
    "Undecided",
    "Wrong",
    "as_array",
    "as_number",
    "build_proof_parts",
    "call",
    "check_choice",
    "check_formula",
    "close",
    "contains_words",
    "evaluate_formula",
    "expect",
    "find_numbers",
    "get_failed_inputs",
    "needs",
    "read_drawing",
    "read_entry",
    "read_numbers",
    "require_answered",
    "require_model",
    "run",
    "solved",
    "unanswered",
]
