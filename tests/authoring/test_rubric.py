"""Tests of the parser of mark schemes."""

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from lipkit_grader.authoring.rubric import parse_mark_scheme

SCHEME = """\
1. Expands the square,
   in any order.
   Label: (a) The expansion
2. Concludes.

   label: (b) The conclusion
3. Is tidy.

Accept any valid proof."""


@pytest.mark.parametrize(
    ("create_cell", "prefix"), [(new_markdown_cell, ""), (new_code_cell, "# ")]
)
def test_scheme_has_criteria_labels_and_guidance(create_cell, prefix):
    text = "\n".join((prefix + line).rstrip() for line in SCHEME.splitlines())
    cell = create_cell(f"answer\n### BEGIN MARK SCHEME\n{text}\n### END MARK SCHEME")
    items, guidance = parse_mark_scheme(cell)
    assert items == [
        ("Expands the square,\n   in any order.", "(a) The expansion"),
        ("Concludes.", "(b) The conclusion"),
        ("Is tidy.", "Part 3 of 3"),
    ]
    assert guidance == "Accept any valid proof."


def test_numbered_list_outside_a_scheme_is_ignored():
    assert parse_mark_scheme(new_markdown_cell("1. An answer.")) == ([], "")
