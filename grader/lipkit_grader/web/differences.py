"""The differences between two versions of an answer's text, as HTML."""

import re
from difflib import SequenceMatcher

from markupsafe import Markup

TOKEN_PATTERN = re.compile(r"\s+|\\?\w+|.")
# The comparison takes quadratic time at worst, so longer texts are compared by line.
MAX_TOKEN_COUNT = 3000
CONTEXT_LENGTH = 120  # characters of unchanged text on each side of a change


def render_differences(previous_text: str, current_text: str) -> Markup:
    """Return `current_text` with <ins> and <del> elements, or "" if the two texts are equal."""
    if previous_text == current_text:
        return Markup()
    texts = (previous_text, current_text)
    previous, current = (TOKEN_PATTERN.findall(text) for text in texts)
    is_long = max(len(previous), len(current)) > MAX_TOKEN_COUNT
    if is_long:
        previous, current = (text.splitlines(keepends=True) for text in texts)
    # A match cannot begin with white space, which would split a rewritten sentence at every word.
    matcher = SequenceMatcher(str.isspace, previous, current, autojunk=is_long)
    fragments = []
    for tag, previous_start, previous_end, current_start, current_end in matcher.get_opcodes():
        deleted_text = "".join(previous[previous_start:previous_end])
        inserted_text = "".join(current[current_start:current_end])
        if tag == "equal":
            fragments.append(Markup.escape(_abbreviate_text(inserted_text)))
            continue
        if deleted_text:
            fragments.append(Markup("<del>{}</del>").format(deleted_text))
        if inserted_text:
            fragments.append(Markup("<ins>{}</ins>").format(inserted_text))
    return Markup('<pre class="differences">{}</pre>').format(Markup().join(fragments))


def _abbreviate_text(text: str) -> str:
    if len(text) <= 3 * CONTEXT_LENGTH:
        return text
    return f"{text[:CONTEXT_LENGTH]} […] {text[-CONTEXT_LENGTH:]}"
