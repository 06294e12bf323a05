"""Tests of the parser of headings, lettered parts, stated points and prompts."""

from lipkit.notebook.outline import (
    find_prompt_cells,
    get_exercise_headings,
    get_exercise_labels,
    get_header_field,
    get_part_label,
    parse_sections,
)
from tests.support.course import find_cell_index, get_cell, replace_source
from tests.support.small_course import create_solution_notebook


def test_cells_are_labelled_by_the_preceding_heading():
    nb = create_solution_notebook()
    assert get_exercise_headings(nb)["mean"] == "Exercise 1.1. The mean"
    labels = get_exercise_labels(nb)
    assert (labels["setup"], labels["plot"]) == ('"Means"', "Exercise 1.2")


def test_header_fields_are_read_from_the_first_cell():
    nb = create_solution_notebook()
    assert (get_header_field(nb, "Time"), get_header_field(nb, "You need")) == ("an hour", "")


def test_prompt_starts_at_a_heading_and_not_at_a_comment_or_in_an_answer():
    nb = create_solution_notebook(
        replace_source("proof", "# My proof"),
        replace_source("plot_prompt", "**(b)** Plot.\n```\n# a comment\n```"),
    )
    prompts = find_prompt_cells(nb.cells[: find_cell_index(nb, "plot") + 1])
    assert [cell.id for cell in prompts] == ["residuals", "proof_prompt", "plot_prompt"]
    assert [get_part_label(cell) for cell in prompts] == ["", "(a)", "(b)"]


def test_sections_sum_the_points_of_their_cells():
    points = [(s.stated_points, s.cell_points) for s in parse_sections(create_solution_notebook())]
    assert points == [(None, 7), (2, 2), (5, 5), (3, 3), (2, 2), (None, 0)]


def test_parts_that_share_a_cell_have_no_label_or_stated_points():
    parts = "**(a)** (1 point) State it.\n\n**(b)** (2 points) Prove it."
    nb = create_solution_notebook(replace_source("proof_prompt", parts))
    assert get_part_label(get_cell(nb, "proof_prompt")) == ""
    assert [section.stated_points for section in parse_sections(nb)[3:5]] == [None, None]
