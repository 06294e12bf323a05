"""Tests that docs/sources.md, which maps the homework and the paper to exercises, is accurate."""

import re

import pytest

import lipkit
from lipkit.notebook.metadata import is_solution
from lipkit.notebook.outline import find_headings, parse_exercise_label
from lipkit.notebook.static_analysis import find_global_names
from tests.support.check_runner import SOLUTION_PATHS, read_solution_notebook
from tests.support.course import REPOSITORY_ROOT

PAGE_TEXT = (REPOSITORY_ROOT / "docs" / "sources.md").read_text(encoding="utf-8")


def parse_table(heading):
    """Return the rows of the table under `heading` in PAGE_TEXT, as dicts by column title."""
    section = PAGE_TEXT.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("| ")]
    header, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def find_code_spans(text):
    return re.findall(r"`(\w+)`", text)


def read_homework_numbers(assignment_name):
    """Map the number of each exercise to the homework number in its heading, or to ""."""
    homework_numbers = {}
    for cell in read_solution_notebook(assignment_name).cells:
        for heading in find_headings(cell):
            if label := parse_exercise_label(heading):
                match = re.search(r"\[homework (\d+)\]", heading)
                homework_numbers[label.removeprefix("Exercise ")] = match[1] if match else ""
    return homework_numbers


SOURCE_ROWS = parse_table("The homework") + parse_table("The paper")


@pytest.mark.parametrize("row", SOURCE_ROWS, ids=lambda row: next(iter(row.values())))
def test_listed_exercises_answers_and_functions_exist(row):
    (name,) = find_code_spans(row["Notebook"])
    assert set(re.findall(r"\d+\.\d+", row["Exercises"])) <= set(read_homework_numbers(name))
    answer_names = {
        answer_name
        for cell in filter(is_solution, read_solution_notebook(name).cells)
        if cell.cell_type == "code"
        for answer_name in find_global_names(cell.source).binds
    }
    assert set(find_code_spans(row.get("Students write", ""))) <= answer_names
    assert all(hasattr(lipkit, attribute) for attribute in find_code_spans(row["In lipkit"]))


def test_every_notebook_is_listed():
    listed_names = {name for row in SOURCE_ROWS for name in find_code_spans(row["Notebook"])}
    assert listed_names == set(SOLUTION_PATHS)


def test_homework_numbers_match_headings():
    numbers_in_table = {
        row["Exercises"]: row["Homework"].split(":")[0] for row in parse_table("The homework")[1:]
    }
    numbers_in_headings = {
        exercise_number: homework_number
        for name in SOLUTION_PATHS
        for exercise_number, homework_number in read_homework_numbers(name).items()
        if homework_number
    }
    assert numbers_in_table == numbers_in_headings


def test_every_notebook_that_loads_data_is_credited():
    credited_names = {
        name for row in parse_table("Data") for name in find_code_spans(row["Notebook"])
    }
    for name in SOLUTION_PATHS:
        cells = read_solution_notebook(name).cells
        if any(re.search(r"datasets|read_csv", cell.source) for cell in cells):
            assert name in credited_names
