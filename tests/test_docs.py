"""Tests that run the manual's examples as written, and check its links."""

import inspect
import os
import re
import shutil
import subprocess
import zipfile

import matplotlib.pyplot as plt
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lipkit import checks
from lipkit.checks.call_guard import FIT_FUNCTION_NAMES
from lipkit.notebook.filesystem import write_atomically
from lipkit.notebook.metadata import get_max_points
from lipkit_grader.authoring.assignment import Assignment, fill_model_answers
from lipkit_grader.authoring.marking_load import count_marking_load
from tests.support.course import (
    ASSIGNMENT_NAMES,
    REPOSITORY_ROOT,
    load_assignment,
    read_grade_table,
    write_submissions,
)
from tests.support.distributions import VirtualEnvironment, clone_repository

PAGE_PATHS = [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]


def read_code_blocks(filename, language):
    """Return the fenced blocks in `language` from the page `filename` in docs/."""
    text = (REPOSITORY_ROOT / "docs" / filename).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)\n```", text, re.S)


def list_anchors(page_path):
    headings = re.findall(r"^#+ (.*)", page_path.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def run_commands(script, directory):
    """Run a shell `script` in `directory` with its environment activated; return its output."""
    environment = os.environ | {"PATH": f"{directory / 'env' / 'bin'}{os.pathsep}{os.defpath}"}
    process = subprocess.run(
        ["sh", "-ec", script], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A clone with an editable installation of its own, as `make setup` creates."""
    tmp_path = tmp_path_factory.mktemp("clone")
    clone_repository(tmp_path)
    shutil.copy(REPOSITORY_ROOT / "conftest.py", tmp_path)
    VirtualEnvironment(tmp_path).install_packages(
        f"--constraint={REPOSITORY_ROOT / 'constraints.txt'}",
        f"--editable={tmp_path}[dev]",
        f"--editable={tmp_path / 'grader'}[site]",
    )
    return tmp_path


def build_cell_metadata(grade_id, **fields):
    defaults = dict.fromkeys(("grade", "solution", "locked", "task"), False)
    return {"nbgrader": {**defaults, "grade_id": grade_id, "schema_version": 3, **fields}}


def test_library_examples_run():
    blocks = read_code_blocks("library.md", "python")
    assert len(blocks) > 5
    namespace = {}
    for block in blocks:
        exec(block, namespace)
    plt.close("all")


@pytest.mark.slow
def test_example_assignment_builds_passes_its_tests_and_is_graded(root):
    title, prompt, proof = read_code_blocks("authoring.md", "markdown")
    setup, answer, check_module, test, sample_answers = read_code_blocks("authoring.md", "python")
    cells = [
        new_markdown_cell(title),
        new_code_cell(setup, metadata=build_cell_metadata("setup", locked=True)),
        new_markdown_cell(prompt),
        new_code_cell(answer, metadata=build_cell_metadata("mean_answer", solution=True)),
        new_code_cell(
            test, metadata=build_cell_metadata("mean_test", grade=True, locked=True, points=2)
        ),
        new_markdown_cell(
            proof, metadata=build_cell_metadata("mean_proof", solution=True, grade=True, points=1)
        ),
    ]
    directory = root / "solutions" / "11_means"
    write_atomically(directory / "11_means.ipynb", nbformat.writes(new_notebook(cells=cells)))
    write_atomically(directory / "means.py", check_module)
    write_atomically(directory / "sample_answers.py", sample_answers)
    run_commands(read_code_blocks("authoring.md", "sh")[-1], root)
    assert "| about 10 minutes | 3 | NumPy |" in (root / "course" / "README.md").read_text()

    student_notebook = (root / "course" / "11_means" / "11_means.ipynb").read_text()
    submissions = {
        student_id: student_notebook.replace("raise NotImplementedError()", f"return {expression}")
        for student_id, expression in (("correct", "sum(y) / len(y)"), ("hardcoded", "2"))
    }
    write_submissions(root / "download", submissions)
    run_commands("lipkit grade 11 download", root)
    rows = read_grade_table(root / "grading", "11_means")
    assert [rows[student_id]["total"] for student_id in submissions] == ["2", "0"]


@pytest.mark.slow
def test_worked_week_runs_and_prints_its_summary(root):
    _setup, release, grade, _mark, export = read_code_blocks("instructors.md", "sh")
    run_commands(f"{release}\npython -m lipkit_grader.demo demo", root)
    shutil.rmtree(root / "demo" / "grading")
    output = run_commands(f"{grade}\n{export}", root)
    summary_lines = read_code_blocks("instructors.md", "text")[0].splitlines()
    assert [line for line in summary_lines if line.removesuffix("...") not in output] == []
    assert list(root.glob("dist/*.whl")) and (root / "demo" / "feedback.zip").is_file()


@pytest.mark.slow
def test_readme_names_trims_releases_grades_and_publishes_a_course(root):
    (settings,) = read_code_blocks("../README.md", "toml")
    write_atomically(root / "course.toml", settings)
    *preparation, grade, _mark, publish = read_code_blocks("../README.md", "sh")[1].splitlines()
    run_commands("\n".join(preparation), root)
    with zipfile.ZipFile(root / "submissions.zip", "w") as archive:
        assignment = Assignment(root / "solutions" / "04_rates" / "04_rates.ipynb")
        archive.writestr("student/04_rates.ipynb", nbformat.writes(fill_model_answers(assignment)))
    run_commands(f"{grade}\n{publish}", root)

    row = read_grade_table(root / "grading", "04_rates")["student"]
    assert float(row["auto_max"]) + float(row["manual_max"]) == 26
    # Exercise 4.2(c) awaits a marker, so there is no total yet.
    assert float(row["auto_score"]) + float(row["manual_score"]) == 23
    assert (row["unmarked"], row["total"]) == ("1", "")
    assignment_page = (root / "site" / "assignments" / "04_rates.html").read_text("utf-8")
    solutions_path = root / "site" / "answers" / "04_rates" / "04_rates-solutions.html"
    for page in (assignment_page, solutions_path.read_text("utf-8")):
        assert "Statistical Learning" in page and "1 February 2027" in page
        assert "Exercise 4.2" in page and not re.search(r"Exercise 4\.[34]", page)


def test_readme_gives_the_marking_load():
    notebooks = [load_assignment(name).solution_notebook for name in ASSIGNMENT_NAMES[:-1]]
    answer_count, points = map(sum, zip(*map(count_marking_load, notebooks)))
    total = sum(get_max_points(cell) for notebook in notebooks for cell in notebook.cells)
    readme = " ".join(PAGE_PATHS[0].read_text("utf-8").split())
    assert f"{answer_count} answers, worth {points:g} of the course's {total:g} points" in readme


def test_check_signatures_match_the_code():
    signatures = "\n".join(read_code_blocks("checks.md", "text")).splitlines()
    assert len(signatures) > 10
    for documented in signatures:
        name = documented.partition("(")[0]
        parameters = inspect.signature(getattr(checks, name)).parameters.values()
        actual = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        assert (
            documented.replace("FIT_FUNCTION_NAMES", repr(FIT_FUNCTION_NAMES)) == f"{name}{actual}"
        )


def test_architecture_names_existing_modules():
    text = (REPOSITORY_ROOT / "docs" / "architecture.md").read_text("utf-8")
    roots = [REPOSITORY_ROOT / name for name in ("", "lipkit", "grader/lipkit_grader")]
    paths = re.findall(r"`([a-z_]+/[a-z_/]+\.py)`", text)
    assert len(paths) > 10
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.name)
def test_relative_links_resolve(page_path):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page_path.read_text("utf-8")):
        target_path = page_path.parent / target if target else page_path
        assert target_path.exists(), target
        assert not anchor or anchor in list_anchors(target_path), f"{target}#{anchor}"
