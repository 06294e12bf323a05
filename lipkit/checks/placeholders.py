"""`expect` and `needs`, which let a notebook run to its end while answers are missing."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import matplotlib.pyplot as plt

from .display import show_missing_answer
from .exceptions import AnswerNotRunError
from .runner import exercise_numbers
from .tracebacks import describe_exception, find_hint


class _UndefinedAnswer:
    """The value of an answer's name until the cell that defines it is run."""

    def __call__(self, *_args: object, **_options: object) -> NoReturn:
        raise AnswerNotRunError

    def __repr__(self) -> str:
        return "<an answer whose cell has not been run>"


UNDEFINED_ANSWER = _UndefinedAnswer()
EXPECTED_NAMES: set[str] = set()  # every name that has been passed to `expect`


def expect(
    namespace: dict[str, Any], *names: str, numbers: Mapping[str, str] | None = None
) -> None:
    """Bind `names` to a placeholder, so that a check can report that an answer has not been run.

    Without this, a check that runs before its answer's cell raises `NameError`.

    Parameters
    ----------
    namespace : dict
        The notebook's `globals()`. Names that it already has keep their values.
    *names : str
        The names that students are asked to define.
    numbers : dict, optional
        For a notebook that reuses another's checks, the number to show in place of each exercise's
        number, such as {"2.2": "5"}.
    """
    exercise_numbers.clear()
    exercise_numbers.update(numbers or {})
    EXPECTED_NAMES.update(names)
    for name in names:
        namespace.setdefault(name, UNDEFINED_ANSWER)


@contextlib.contextmanager
def needs(exercise: str) -> Iterator[None]:
    """Run lesson code that uses an answer, and display a notice if that code raises an exception.

    A missing or incorrect answer then stops only the block, and not the notebook.

    Parameters
    ----------
    exercise : str
        The exercise whose answer the block uses, such as "Exercise 2.2".
    """
    existing_figures = set(plt.get_fignums())
    try:
        yield
    except Exception as error:
        for figure_number in set(plt.get_fignums()) - existing_figures:
            plt.close(figure_number)
        crash = describe_exception(error)
        detail = "" if crash.placeholder else crash.detail
        show_missing_answer(exercise, detail, find_hint(detail))
