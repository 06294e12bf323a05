"""The markers that delimit secret text in a solution notebook.

A region marker is a line such as `### BEGIN SOLUTION`. A line marker is the comment in
`name = value  # SOLUTION`, and covers the whole value, however many lines that spans.
"""

import contextlib
import io
import re
import tokenize
from collections.abc import Iterator
from tokenize import TokenInfo
from typing import NamedTuple

REGION_NAMES = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
MARKER_PATTERN = re.compile(
    rf"^[ \t]*(?:#+|=+)[ \t]*(BEGIN|END) ({'|'.join(REGION_NAMES)})[ \t=]*$", re.M
)
LINE_MARKER_PATTERN = re.compile(r".*# SOLUTION\s*")
MALFORMED_MARKER_PATTERN = re.compile(
    r"^\s*[#=]*\s*(?:BEGIN|END|START)[ _-]*(?:SOL|HID|MARK|TEST|ANS).*"
    r"|^\s*[#=]+\s*(?i:(?:beg\w*|end|start)[ _-]*(?:solu\w*|hidden[ _-]*\w*|mark[ _-]*s\w*)).*"
    r"|^\s*#+\s*[A-Z]+[ _-]+(?:SOLUTIONS?|HIDDEN TESTS?|MARK SCHEME)\W*$"
    r"|^.*\S\s+#+\s*(?i:solutions?)\s*$",
    re.M,
)
# A code comment that has a region name in upper case, or that consists of one in any case.
MALFORMED_COMMENT_PATTERN = re.compile(
    r"^.*#.*\b(?:SOL[UNT]|HIDDEN|MARK[ _-]*SCHEME).*"
    r"|^.*#[ \t]*(?i:sol(?:ution|n)s?|hidden tests?)[ \t]*(?:[^\w\s].*)?$",
    re.M,
)
OPENING_BRACKETS, CLOSING_BRACKETS = ("(", "[", "{"), (")", "]", "}")
NON_CODE_TOKEN_TYPES = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT)


def split_marked_regions(source: str, region_name: str) -> tuple[str, str]:
    """Return the text of `source` outside and inside the regions called `region_name`."""
    pattern = re.compile(rf"^.*BEGIN {region_name}.*\n((?s:.*?))^.*END {region_name}.*\n?", re.M)
    return pattern.sub("", source).rstrip(), "".join(pattern.findall(source)).rstrip()


def split_hidden_tests(source: str) -> tuple[str, str]:
    """Split a test's `source` into visible and hidden code, which can be run in that order.

    Code after a hidden region is part of the hidden code. An indented region cannot run without
    its enclosing statement, so then all of `source` is hidden code.
    """
    for marker in MARKER_PATTERN.finditer(source):
        if marker.groups() == ("BEGIN", "HIDDEN TESTS"):
            offset = 0 if marker.group()[0].isspace() else marker.start()
            return source[:offset], source[offset:]
    return source, ""


def find_malformed_marker(source: str, cell_type: str) -> str | None:
    """Return the first line of `source` that resembles a marker but is not a region marker."""
    match = MALFORMED_MARKER_PATTERN.search(MARKER_PATTERN.sub("", source))
    if not match and cell_type == "code":
        for region_name in REGION_NAMES:  # a comment inside a region is never released
            source = split_marked_regions(source, region_name)[0]
        match = MALFORMED_COMMENT_PATTERN.search(MARKER_PATTERN.sub("", source))
    return match.group().strip() if match else None


class _ValueSpan(NamedTuple):
    """A value's extent: from after `separator` to the end of the line of `last_token`."""

    separator: TokenInfo  # "=" in an assignment, ":" in a dictionary entry
    last_token: TokenInfo


def clear_marked_values(source: str) -> str:
    """Replace the value of each marked dictionary entry, or else assignment, with `...`.

    A line marker on any other code is left in place, for `find_malformed_marker` to report.
    """
    lines = source.split("\n")
    for separator, last_token in reversed(_drop_nested_spans(list(_find_marked_spans(source)))):
        row, column = separator.end
        comma = "," if separator.string == ":" and last_token.string == "," else ""
        lines[row - 1 : last_token.end[0]] = [f"{lines[row - 1][:column]} ...{comma}"]
    return "\n".join(lines)


def _find_marked_spans(source: str) -> Iterator[_ValueSpan]:
    """Yield the innermost value that spans the line of each line marker in `source`."""
    for statement in _tokenize_statements(source):
        tokens = [token for token in statement if token.type not in NON_CODE_TOKEN_TYPES]
        spans = [*_find_assigned_value(tokens), *_find_entry_values(tokens)]
        for token in statement:
            if token.type == tokenize.COMMENT and LINE_MARKER_PATTERN.fullmatch(token.string):
                row = token.start[0]
                enclosing = [s for s in spans if s.separator.start[0] <= row <= s.last_token.end[0]]
                yield from enclosing[-1:]


def _drop_nested_spans(spans: list[_ValueSpan]) -> list[_ValueSpan]:
    outermost: list[_ValueSpan] = []
    for span in sorted(spans, key=lambda span: span.separator.start):
        if not outermost or span.separator.start > outermost[-1].last_token.end:
            outermost.append(span)
    return outermost


def _tokenize_statements(source: str) -> Iterator[list[TokenInfo]]:
    """Yield the tokens of each logical line. Unlike `ast`, `tokenize` accepts IPython syntax."""
    statement: list[TokenInfo] = []
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(source + "\n").readline):
            if token.type == tokenize.NEWLINE:
                yield statement
                statement = []
            else:
                statement.append(token)


def _find_assigned_value(tokens: list[TokenInfo]) -> Iterator[_ValueSpan]:
    if len(tokens) > 2 and tokens[0].type == tokenize.NAME and tokens[1].string == "=":
        yield _ValueSpan(tokens[1], tokens[-1])


def _find_entry_values(tokens: list[TokenInfo]) -> Iterator[_ValueSpan]:
    """Yield the value of each `"key": value` entry that shares no line with other code."""
    for index in range(1, len(tokens) - 2):
        previous, key, colon = tokens[index - 1 : index + 2]
        is_key = key.type == tokenize.STRING and colon.string == ":"
        if is_key and previous.string in ("{", ",") and previous.end[0] < key.start[0]:
            end = _find_entry_end(tokens, index + 2)
            if end + 1 < len(tokens) and tokens[end].end[0] < tokens[end + 1].start[0]:
                yield _ValueSpan(colon, tokens[end])


def _find_entry_end(tokens: list[TokenInfo], start: int) -> int:
    """Return the index of the comma after the value at `start`, or else of its last token."""
    depth = 0
    for index, token in enumerate(tokens[start:], start):
        if token.type != tokenize.OP:
            continue
        if token.string in OPENING_BRACKETS:
            depth += 1
        elif token.string in CLOSING_BRACKETS:
            depth -= 1
        if depth < 0:
            return index - 1
        if depth == 0 and token.string == ",":
            return index
    return len(tokens) - 1
