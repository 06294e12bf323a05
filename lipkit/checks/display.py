"""The panels that checks display in a notebook. Their colours suit both light and dark themes."""

import html
from itertools import groupby

from IPython.display import display

from .._display import format_image_tag
from ..notebook.results import (
    CRASHED,
    NOT_ATTEMPTED,
    PASSED,
    PENDING,
    UNDECIDED,
    WRONG,
    Result,
    format_results,
    render_message_html,
)

# The symbol and colour of each outcome, from best to worst.
OUTCOME_STYLES = {
    PASSED: ("✓", "#009E73"),
    PENDING: ("…", "#8A8A8A"),
    NOT_ATTEMPTED: ("○", "#8A8A8A"),
    UNDECIDED: ("?", "#E69F00"),
    CRASHED: ("!", "#E69F00"),
    WRONG: ("✗", "#D55E00"),
}
DETAIL_STYLE = "margin:0.3em 1.2em;white-space:pre-wrap;max-height:12em;overflow:auto"


def show_results(title: str, results: list[Result]) -> None:
    """Display `results` under `title`, in a panel that has the colour of the worst outcome."""
    outcomes = [result.outcome for result in results]
    passed_count, pending_count = outcomes.count(PASSED), outcomes.count(PENDING)
    heading = f"{title}: {passed_count} of {len(results)} parts passed"
    if pending_count:
        heading = f"{title}: {pending_count} of {len(results)} parts are {PENDING}"
        if passed_count:
            heading += f"; {passed_count} passed"
        if failure_count := len(results) - pending_count - passed_count:
            heading += f"; {failure_count} still to do"
    worst_outcome = max(outcomes, key=list(OUTCOME_STYLES).index, default=PASSED)
    groups = groupby(results, lambda result: (result.outcome, result.message, result.detail))
    rows = "".join(_render_row(list(group)) for _, group in groups)
    bundle = {
        "text/html": _render_panel(f"<b>{render_message_html(heading)}</b>{rows}", worst_outcome),
        "text/plain": f"{heading}\n{format_results(results)}",
    }
    metadata = {"outcomes": outcomes, "parts": [result.part for result in results]}
    display(bundle, raw=True, metadata={"lipkit": metadata})


def show_missing_answer(exercise: str, detail: str, hint: str) -> None:
    """Display a notice that a cell needs the answer to `exercise`, with the error's `detail`."""
    text = f"This cell uses your answer to {exercise}. Run it again once that is done."
    text = f"{text} {hint}".strip()
    content = render_message_html(text)
    if detail:
        content += f"<pre>{html.escape(detail)}</pre>"
    bundle = {
        "text/html": _render_panel(content, NOT_ATTEMPTED),
        "text/plain": f"{text}\n{detail}".strip(),
    }
    display(bundle, raw=True, metadata={"lipkit": {"needs": exercise}})


def show_cell_error(hint: str, is_answer: bool) -> None:
    """Display `hint` below a cell's traceback. If `is_answer`, also say what to do next."""
    notice = "Your answer stopped with the error above. Correct it, and run this cell again."
    if text := f"{notice if is_answer else ''} {hint}".strip():
        panel = _render_panel(render_message_html(text), CRASHED)
        display({"text/html": panel, "text/plain": text}, raw=True)


def _render_panel(content: str, outcome: str) -> str:
    _, colour = OUTCOME_STYLES[outcome]
    style = f"border-left:4px solid {colour};padding:0.4em 0.9em;max-width:52em"
    return f'<div class="tex2jax_ignore" style="{style}">{content}</div>'


def _render_row(results: list[Result]) -> str:
    """Return one row of HTML for `results`, which are consecutive and have the same feedback."""
    first = results[0]
    symbol, colour = OUTCOME_STYLES[first.outcome]
    bullet = f'<b style="color:{colour}">{symbol}</b> '
    part_names = [render_message_html(result.part) for result in results]
    row = bullet + (f"<br>{bullet}" if first.outcome == PENDING else "; ").join(part_names)
    if first.outcome == PENDING:  # the heading gives the outcome
        row += f'<div style="margin-left:1.3em">{render_message_html(first.message)}</div>'
    elif first.outcome != PASSED:
        row += f": <b>{first.outcome}.</b> {render_message_html(first.message)}"
    elif first.message:
        row += f". {render_message_html(first.message)}"
    if first.detail:
        row += f'<pre style="{DETAIL_STYLE}">{html.escape(first.detail)}</pre>'
    for result in results:
        if result.image:
            row += f"<br>{format_image_tag(result.image, first.message)}"
    return f'<div style="margin-top:0.3em">{row}</div>'
