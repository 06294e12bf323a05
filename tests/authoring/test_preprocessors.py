"""Tests of the conversion of a solution notebook's markers and cells into the students' copy."""

import pytest

from lipkit_grader.authoring.markers import split_hidden_tests
from lipkit_grader.authoring.preprocessors import MarkerError
from tests.support.course import get_cell, replace_source
from tests.support.small_course import PLOT_ANSWER, create_student_notebook, wrap_in_markers


def test_only_titled_cells_are_collapsed():
    def collapse_plot(nb):
        get_cell(nb, "plot").metadata.update(jupyter={"source_hidden": True})

    nb = create_student_notebook(collapse_plot)
    collapsed_ids = [c.id for c in nb.cells if c.metadata.get("jupyter", {}).get("source_hidden")]
    assert collapsed_ids == ["look"]
    assert get_cell(nb, "look").metadata.cellView == "form"


def test_only_stubs_inside_functions_raise():
    loop = "for height in heights:\n" + wrap_in_markers(PLOT_ANSWER, indent="    ")
    nb = create_student_notebook(replace_source("plot", f"{loop}\n{wrap_in_markers(PLOT_ANSWER)}"))
    assert "raise NotImplementedError()" in get_cell(nb, "mean").source
    assert "plt" not in get_cell(nb, "plot").source
    exec(get_cell(nb, "plot").source, {"heights": [1]})


def test_test_cell_is_split_at_its_hidden_region():
    hidden = wrap_in_markers("b", "HIDDEN TESTS")
    assert split_hidden_tests("a") == ("a", "")
    assert split_hidden_tests(f"a\n{hidden}\nc") == ("a\n", f"{hidden}\nc")
    nested = "if a:\n" + wrap_in_markers("b", "HIDDEN TESTS", indent="    ")
    assert split_hidden_tests(nested) == ("", nested)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("v = dict(a=1,  # SOLUTION\n         b='secret')\nw = 2", "v = ...\nw = 2"),
        ("v = [1,\n     2,  # SOLUTION\n     3]  # secret", "v = ..."),
        ("v = (\n    'secret'\n)  # SOLUTION", "v = ..."),
        ("v = 1 + \\\n    2  # SOLUTION", "v = ..."),
        ("v = f(\n    a = 1,  # SOLUTION\n    b = 2,  # SOLUTION\n)", "v = ..."),
        ("v = '''secret\n# more'''  # SOLUTION", "v = ..."),
        ("%time 1\nif a:\n    v = '#é',  # SOLUTION ", "%time 1\nif a:\n    v = ..."),
        ("v = {'a': 1,  # SOLUTION\n     'b': 2}", "v = ..."),
        ("v = {\n  'a': 1,\n  'b': 2}  # SOLUTION", "v = ..."),
        (
            'v = {\n  "a": f(1,  # SOLUTION\n    2),\n  "b": 3,\n  "c": 4  # SOLUTION\n}',
            'v = {\n  "a": ...,\n  "b": 3,\n  "c": ...\n}',
        ),
    ],
)
def test_line_marker_clears_the_whole_value(answer, expected):
    nb = create_student_notebook(replace_source("mean", answer))
    assert get_cell(nb, "mean").source == expected


@pytest.mark.parametrize(
    "malformed_code",
    [
        "v = 2  # SOLUTION: any number",
        "v = 2  # SOLUTION.",
        "v = 2  # Solution (any number)",
        "v = 2#SOLUTION",
        "v = 2  # the SOLUTION",
        "v = 2  # SOLUTON",
        "v = '''secret  # SOLUTION\nmore'''",
        "f(1,  # SOLUTION\n  2)",
        "f(\n    a = 1,  # SOLUTION\n    b = 2,\n)",
        "### Begin solution: v\nv = 2\n### End solution: v",
        "v = f(  # SOLUTION\n### BEGIN SOLUTION\n1)\nu = 2\n### END SOLUTION",
    ],
)
def test_marker_that_would_clear_too_little_is_rejected(malformed_code):
    with pytest.raises(MarkerError):
        create_student_notebook(replace_source("mean", f"w = 1  # SOLUTION\n{malformed_code}"))


def test_comment_may_contain_the_word_solution():
    source = "v = 2  # the solution of the system\n# Solutions differ"
    assert create_student_notebook(replace_source("look", source))
