"""Two tiny assignments and a homework that use every convention for skipping. They import little.

An `edit` is a function that modifies a notebook in place.
"""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.authoring.build import generate_course_files
from tests.support.small_course import create_nbgrader_cell

SUMS_NAME, MORE_NAME = "01_sums", "02_more"
FRAME = "# Homework\n\n```python\nimport math\n```\n\nHand it in.\n"
SITTING_MARKER = "<!-- end of sitting -->"


def create_text(cell_id, source, *tags):
    return new_markdown_cell(source, id=cell_id, metadata={"tags": list(tags)} if tags else {})


def create_code(cell_id, source, *tags):
    return new_code_cell(source, id=cell_id, metadata={"tags": list(tags)} if tags else {})


def create_coding_question(name, value, points):
    test = f"assert {name} == {value}"
    return [
        create_nbgrader_cell("code", name, f"{name} = {value}  # SOLUTION", solution=True),
        create_nbgrader_cell("code", f"{name}_test", test, grade=True, locked=True, points=points),
    ]


def create_written_question(cell_id, points):
    return create_nbgrader_cell(
        "markdown", cell_id, "Because.", solution=True, grade=True, points=points
    )


def create_sums_cells():
    return [
        create_text("title", "# 01. Sums\n\nAdd numbers.\n\n- **You need:** arithmetic"),
        create_code("setup", "import time\n\ndraws = iter(range(9))"),
        create_text("intro", "A sum adds<!-- if lesson --> many<!-- end --> numbers.", "homework"),
        create_text("total_prompt", "### Exercise 1.1. A total [homework 2] (40 minutes)"),
        create_text("total_part", "**(a) The value.** Set `total`."),
        *create_coding_question("total", 3, points=2),
        create_text("reason_part", "**(b)** Explain Exercise 1.1."),
        create_written_question("reason", points=1),
        create_code("timing", "print('time', time.perf_counter_ns(), total)"),
        create_text("first_break", SITTING_MARKER),
        create_code("lesson", "base = next(draws)", "exercise-1.2"),
        create_code("substitute", "print('no product')", "without-1.2"),
        create_text("product_prompt", "### Exercise 1.2. A product (30 minutes)"),
        *create_coding_question("product", 6, points=4),
        create_text("second_break", SITTING_MARKER),
        create_code("draw", "print('draw', next(draws))", "illustration"),
        create_text("proof_prompt", "### Exercise 1.3. A proof (20 minutes)"),
        create_written_question("proof", points=5),
        create_text(
            "closing", "- Sums.\n- <!-- if 1.2 -->Exercise 1.2.<!-- else -->None.<!-- end -->"
        ),
    ]


def create_more_cells():
    return [
        create_text("title", "# 02. More\n\nRecall<!-- if 1.2 --> Exercise 1.2<!-- end --> this."),
        create_text("square_prompt", "### Exercise 2.1. A square [homework 1] (5 minutes)"),
        *create_coding_question("square", 4, points=3),
        create_text("cube_prompt", "### Exercise 2.2. A cube (5 minutes)"),
        create_written_question("cube", points=1),
    ]


def get_solution_path(root, name=SUMS_NAME):
    return root / "solutions" / name / f"{name}.ipynb"


def write_course(root, settings=""):
    """Write both assignments and `settings`, the text of course.toml, to `root`, and return it."""
    for name, cells in {SUMS_NAME: create_sums_cells(), MORE_NAME: create_more_cells()}.items():
        write_atomically(get_solution_path(root, name), nbformat.writes(new_notebook(cells=cells)))
    write_atomically(root / "course.toml", settings)
    (root / "nbgrader_config.py").touch()
    return root


def edit_solution(root, *edits, name=SUMS_NAME):
    nb = nbformat.read(get_solution_path(root, name), 4)
    for edit in edits:
        edit(nb)
    nbformat.write(nb, get_solution_path(root, name))


def set_source(cell_id, source):
    return lambda nb: find_cell(nb, cell_id).update(source=source)


def find_cell(nb, cell_id):
    return next(cell for cell in nb.cells if cell.id == cell_id)


def release_notebook(root, name=SUMS_NAME):
    """Return the students' copy of assignment `name`, without executing it."""
    files = generate_course_files([get_solution_path(root, name)])
    return nbformat.reads(files[f"{name}/{name}.ipynb"].decode(), 4)
