"""A course with one real assignment and two small ones, whose private text has unique tokens."""

import shutil

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lipkit.notebook.filesystem import write_atomically
from tests.support.course import EXTENSION_NAME, REPOSITORY_ROOT, create_course
from tests.support.small_course import create_illustration, create_nbgrader_cell, wrap_in_markers

NAME = "20_sums"
UNNAMED_NAME = "21_unreleased"
TITLE = 'Fits <img src="x"> & "*curves*" -- $1 or $2'
INSTRUCTOR = "<script>throw 1</script> O'Brien"
SETTINGS = f"""
title = '{TITLE}'
instructor = "{INSTRUCTOR}"

[assignments.{NAME}]
due = 2027-02-01T23:59:00-05:00
skip = ["20.3"]
"""
# Each token ends in a digit, so that the search index does not shorten it.
LESSON_TOKEN = "lesson0"
ANSWER_TOKENS = {"codeanswer0", "textanswer0", "explanation0"}
PRIVATE_TOKENS = {
    *("hiddentest0", "hiddenoutput0", "criterion0", "label0", "guidance0", "teachingnote0"),
    *("skippedprompt0", "skippedanswer0", "skippedlesson0", "unreleased0"),
}
LESSON = rf"""## The {LESSON_TOKEN} on $x_i$

Prices of \\$5 and \\$6 are text, as is `$x$`.

1. A list item with a formula:
   $$\sum_{{i=1}}^n a_i * b_i * c_i$$
2. A second item.

| Name | Value |
|---|---|
| {"wide" * 40} | $\lvert x \rvert$ |

$${" + ".join(f"x_{{{index}}}" for index in range(40))}$$

<details><summary>Hint 1</summary>

First $a_1$.

<details><summary>Hint 2</summary>

Then $b_2$.

</details></details>"""
PROOF = """Addition commutes: textanswer0.

=== BEGIN MARK SCHEME ===
guidance0
1. criterion0
   Label: label0
=== END MARK SCHEME ==="""
CHOICE = '''### BEGIN SOLUTION
choice = "b"
explanation = r"""It is $\\frac{1}{2}$, by **explanation0**."""
### END SOLUTION'''


def create_sums_notebook():
    answer = {"solution": True}
    marked_answer = {"solution": True, "grade": True, "points": 1}
    total = "def total(y):\n" + wrap_in_markers("return sum(y)  # codeanswer0", indent="    ")
    hidden_test = "print('hiddenoutput' + str(total([0])))  # hiddentest0"
    test = "assert total(values) == 3\n" + wrap_in_markers(hidden_test, "HIDDEN TESTS")
    setup = f"values = list(map(int, open('data/values.txt')))  # {'long ' * 30}"
    cells = [
        new_markdown_cell("# 20. Sums\n\n- **You need:** addition"),
        new_code_cell(setup),
        new_markdown_cell(LESSON),
        create_illustration("table", "# @title The values\nprint(values)"),
        new_markdown_cell("### Exercise 20.1. The total (20 minutes)"),
        create_nbgrader_cell("code", "total", total, **answer),
        create_nbgrader_cell("code", "total_test", test, grade=True, locked=True, points=2),
        new_code_cell("print('Twice the total is', 2 * total(values))"),
        new_markdown_cell("### Exercise 20.2. The order (10 minutes)"),
        create_nbgrader_cell("markdown", "proof", PROOF, **marked_answer),
        create_nbgrader_cell("code", "choice", CHOICE, **marked_answer),
        new_markdown_cell("skippedlesson0", metadata={"tags": ["exercise-20.3"]}),
        new_markdown_cell("### Exercise 20.3. skippedprompt0 (60 minutes)"),
        create_nbgrader_cell("markdown", "skipped", "skippedanswer0", **marked_answer),
    ]
    return new_notebook(cells=cells)


def write_sample_course(root):
    """Write the course to `root`. Only the real assignment is built."""
    create_course(root, [EXTENSION_NAME], settings="")
    for name in ("lipkit", "website", "docs"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPOSITORY_ROOT / name, root / name, ignore=ignore)
    for name in ("pyproject.toml", "hatch_build.py"):
        shutil.copy(REPOSITORY_ROOT / name, root)
    unnamed_notebook = new_notebook(cells=[new_markdown_cell("# unreleased0")])
    contents = {
        "course.toml": SETTINGS,
        f"solutions/{NAME}/{NAME}.ipynb": nbformat.writes(create_sums_notebook()),
        f"solutions/{NAME}/data/values.txt": "1\n2\n",
        f"solutions/{NAME}/teaching_notes.md": "teachingnote0",
        f"solutions/{UNNAMED_NAME}/{UNNAMED_NAME}.ipynb": nbformat.writes(unnamed_notebook),
    }
    for relative_path, content in contents.items():
        write_atomically(root / relative_path, content)
    return root
