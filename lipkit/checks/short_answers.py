"""Checks of short answers: numbers, formulas, choices and ordered proofs.

Call these inside a part. Without a key, they only validate the answer's form, and leave the part
pending. An answer in an unexpected form is `Undecided`, because it may still be correct.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._typing import FloatArray
from ..notebook.results import Mistake
from .calls import call
from .conversion import as_array, convert_to_floats, require_answered
from .exceptions import NotAttempted, Undecided, Wrong
from .runner import get_part_context
from .tracebacks import StudentError

PENDING_MESSAGE = "Your answer has the expected form. This check does not say whether it is right."
SEPARATOR_PATTERN = re.compile(r"->|\sAND\s|[\s,;.&+>→'\"()\[\]{}]")

# Labels that are all required, as "AC" or "1 12", or a list of alternatives, as ["AC", "B"].
Alternatives = str | Sequence[str]


def _reject_form(instruction: str) -> NoReturn:
    raise Undecided(f"{instruction} If you leave it as it is, a person will mark it.")


def _require_complete(value: Any) -> None:
    """Raise `NotAttempted` if `value`, or any item in it, is a placeholder."""
    require_answered(value)
    if isinstance(value, str) and value.strip() in ("", "..."):
        raise NotAttempted
    for item in value if isinstance(value, (list, tuple, set)) else ():
        _require_complete(item)


def read_entry(answers: Any, name: str) -> Any:
    """Return `answers[name]`, ignoring the case of the keys and the spaces around them."""
    _require_complete(answers)
    for key, value in answers.items() if isinstance(answers, dict) else ():
        if str(key).strip().casefold() == name.casefold() and (key == name or name not in answers):
            _require_complete(value)
            return value
    _reject_form(f'Your answer should be a dictionary with an entry for "{name}".')


def read_numbers(
    value: Any, shape: tuple[int, ...] | None = (), what: str = "Your answer"
) -> FloatArray:
    """Return `value` as floats, which may be infinite, of this `shape`, or of any if it is None.

    Unlike `as_array`, this raises `Undecided` if it cannot. The message begins with `what`.
    """
    _require_complete(value)
    try:
        array = convert_to_floats(value)
        shape = array.shape if shape is None else shape
        as_array(np.zeros_like(array), shape)
    except (TypeError, ValueError, OverflowError, Wrong):
        expected = "one number" if shape == () else "numbers"
        expected += f" with shape {shape}" if shape else ""
        _reject_form(f"{what} should be {expected}, written in Python without quotation marks.")
    if np.isnan(array).any():
        raise Wrong(Mistake.NOT_FINITE, f"{what} contains NaN. Is there a division by zero?")
    return array.reshape(shape)


def evaluate_formula(formula: Any, cases: Iterable[Sequence[Any]]) -> FloatArray:
    """Return the number `formula(*case)` for each of `cases`.

    The formula may be written for scalars or for arrays. A constant formula may be a number.
    """

    def evaluate_case(case: Sequence[Any]) -> Any:
        if not callable(formula):
            return read_numbers(formula, what="Your formula, if it is not a function,")
        try:
            scalars = (np.float64(v) if isinstance(v, float) else v for v in case)
            result = call(formula, *scalars, ban=())
        except StudentError as error:
            try:
                result = call(formula, *map(np.atleast_1d, case), ban=())
            except StudentError:
                raise error from None
        except Wrong as error:  # such as a missing `return`, or other parameters
            _reject_form(error.message)
        return read_numbers(result, what="The result of your formula")

    return np.array([evaluate_case(case) for case in cases])


def check_formula(
    formula: Any,
    cases: Iterable[Sequence[Any]],
    key: Callable[..., Any] | None = None,
    *,
    reason: str = "Your formula does not have the expected values.",
    known_errors: Mapping[str, tuple[Callable[..., Any], str]] | None = None,
    ignore_offset: bool = False,
    ignore_factor: bool = False,
    tolerance: float = 1e-3,
) -> None:
    """Raise `Wrong`, with `reason`, unless `formula` equals `key` on each of `cases`.

    Parameters
    ----------
    formula, cases
        As for `evaluate_formula`.
    key : callable, optional
        The correct formula. Pass it only in a hidden test.
    reason : str
    known_errors : dict, optional
        For each mistake label, an incorrect formula and the message for an answer that equals it.
    ignore_offset, ignore_factor : bool
        Whether to allow an added constant, or a positive factor, that is the same in all `cases`.
    tolerance : float
        The relative error that is allowed.
    """
    cases = list(cases)
    actual = evaluate_formula(formula, cases)

    def normalize_values(values: FloatArray) -> FloatArray:
        values = values - values.mean() if ignore_offset else values
        return values / (np.abs(values).max() or 1) if ignore_factor else values

    def is_match(function: Callable[..., Any]) -> bool:
        expected = normalize_values(np.array([function(*case) for case in cases], float))
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        absolute_tolerance = max(scale * (tolerance if ignore_offset else 0), 1e-12)
        return np.allclose(normalize_values(actual), expected, tolerance, absolute_tolerance)

    if key is None:
        get_part_context().pending_message = PENDING_MESSAGE
    elif not is_match(key):
        for mistake, (function, message) in (known_errors or {}).items():
            if is_match(function):
                raise Wrong(mistake, message)
        raise Wrong("wrong formula", reason)


def parse_labels(value: Any, labels: Collection[str], instruction: str) -> list[str]:
    """Return the `labels` that the string or list `value` names, in order and in upper case."""
    _require_complete(value)
    items = value if isinstance(value, (list, tuple, set, frozenset, np.ndarray)) else [value]
    valid_labels = {label.upper() for label in labels}
    selected = []
    for word in SEPARATOR_PATTERN.sub(" ", " ".join(map(str, items)).upper()).split():
        selected += [word] if word in valid_labels else [] if word == "NONE" else list(word)
    if not valid_labels.issuperset(selected) or len(set(selected)) < len(selected):
        _reject_form(instruction)
    return selected


def _parse_alternatives(key: Alternatives, labels: Collection[str]) -> list[set[str]]:
    message = f"The check's key={key!r} has a label that is repeated or is not in {labels!r}."
    texts = [key] if isinstance(key, str) else key
    return [set(parse_labels(text or [], labels, message)) for text in texts]


def check_choice(
    answers: Any,
    name: str,
    options: Collection[str],
    key: Alternatives | None = None,
    *,
    reason: str = "That is not the correct choice.",
    multiple: bool = False,
) -> None:
    """Raise `Wrong`, with `reason`, unless `answers[name]` selects exactly the options in `key`.

    `options` are the letters, such as "ABCD", of which any number may be selected if `multiple` is
    true. `key` is a string of letters, or a list of acceptable ones. Pass it only in a hidden test.
    """
    expected = "a list of distinct letters" if multiple else "one letter, in quotation marks,"
    instruction = f'The entry "{name}" should be {expected} from {", ".join(options)}.'
    selected = parse_labels(read_entry(answers, name), options, instruction)
    if len(selected) != 1 and not multiple:
        _reject_form(instruction)
    if key is None:
        get_part_context().pending_message = PENDING_MESSAGE
    elif set(selected) not in _parse_alternatives(key, options):
        raise Wrong("wrong choice", reason)


class ProofItem(NamedTuple):
    """The steps of an ordered proof that decide one rubric item."""

    steps: Alternatives  # these must all be listed, each after its dependencies
    false_steps: str  # listing any of these loses the item
    reason: str = ""  # a fixed sentence for the feedback, if the item is lost


def build_proof_parts(
    proof: Any,
    labels: Collection[str],
    items: Sequence[str] | Mapping[str, ProofItem],
    dependencies: Mapping[str, Alternatives] | None = None,
) -> dict[str, Callable[[], None]]:
    """Return a part for each rubric item of an ordered proof, to pass to `run`.

    Parameters
    ----------
    proof : list or str
        The student's steps, in order.
    labels : collection of str
        The labels of all the steps that the prompt offers, such as "ABCDEFGH".
    items : list of str, or dict of str to ProofItem
        The items' labels. Only a hidden test passes a dictionary. A step in no item is optional.
    dependencies : dict, optional
        For each step that uses others, the steps that must precede it, or a list of alternatives.
    """

    def check_item(name: str) -> None:
        instruction = f"Your proof should be a list of distinct labels from {', '.join(labels)}."
        steps = parse_labels(proof, labels, instruction)
        if isinstance(proof, (set, frozenset)):
            _reject_form(instruction)
        if not steps:
            raise NotAttempted
        if isinstance(items, Mapping):
            _check_proof_item(steps, labels, name, items, dependencies or {})
        else:
            get_part_context().pending_message = PENDING_MESSAGE

    return {name: partial(check_item, name) for name in items}


def _check_proof_item(
    steps: list[str],
    labels: Collection[str],
    name: str,
    items: Mapping[str, ProofItem],
    dependencies: Mapping[str, Alternatives],
) -> None:
    parse = partial(_parse_alternatives, labels=labels)
    item, routes = items[name], parse(items[name].steps)
    (false_steps,) = parse(item.false_steps)
    if not false_steps:  # otherwise a list of every step could earn the item
        raise ValueError(f"the ProofItem {name!r} needs at least one of false_steps")
    needs = {step.upper(): parse(key) for step, key in dependencies.items()}
    scored_steps = {step for other in items.values() for step in set().union(*parse(other.steps))}
    # An unjustified step loses its own item, and a later step may still use its result.
    available, justified, early = set[str](), set[str](), set[str]()
    for step in steps:
        if any(route <= available for route in needs.get(step, [set()])):
            justified.add(step)
        elif any(route <= set(steps) for route in needs[step]):
            early.add(step)
        if step in justified or step in scored_steps:
            available.add(step)
    # The last item also answers for the order of the optional steps.
    own_steps = set().union(*routes, set(steps) - scored_steps if name == list(items)[-1] else ())
    if false_steps.intersection(steps):
        mistake, message = "false step", "Your proof includes a step that is false."
    elif own_steps & early:
        mistake, message = "steps out of order", "A step comes before a step that it uses."
    elif not any(route <= justified for route in routes):
        mistake, message = "missing step", "A step that this argument needs is missing."
    else:
        return
    raise Wrong(mistake, f"{message} {item.reason}".strip())
