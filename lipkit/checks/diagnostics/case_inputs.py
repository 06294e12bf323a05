"""`attach_inputs`, which lets a student rerun a failed test case that has a diagnosis."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..exceptions import Wrong


@contextlib.contextmanager
def attach_inputs(**inputs: Any) -> Iterator[None]:
    """Give `inputs`, named as the answer's parameters, to a `Wrong` that has no inputs."""
    try:
        yield
    except Wrong as error:
        error.inputs = error.inputs or inputs
        raise
