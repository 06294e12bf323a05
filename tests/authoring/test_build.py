"""Tests of `lipkit build` on a small assignment: what it releases, and what it rejects."""

import pytest
from nbformat.v4 import new_code_cell, new_output

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.authoring.build import find_course_differences, generate_course_files
from lipkit_grader.authoring.shared_state import find_shared_names
from lipkit_grader.pipeline import build
from lipkit_grader.sandbox import isolation
from tests.support.course import (
    create_course,
    get_cell,
    insert_cell_after,
    read_grade_table,
    replace_source,
    write_submissions,
)
from tests.support.small_course import (
    ASSIGNMENT_NAME,
    HEIGHTS_DATA,
    NOTEBOOK_FILENAME,
    PLOT_ANSWER,
    create_nbgrader_cell,
    create_solution_notebook,
    create_submission,
    make_replacement,
    wrap_in_markers,
    write_solution,
)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def skip_autograding(monkeypatch):
    """Skip the slow autograding of the model answers."""
    monkeypatch.setattr(build, "require_full_marks", lambda *_, **__: None)


def test_only_data_files_reach_the_course_and_the_grader(root, run_lipkit):
    solution_path = write_solution(root)
    create_course(root, ())
    for name in ("key.py", "data/.DS_Store", "data/.ipynb_checkpoints/heights.txt"):
        write_atomically(solution_path.parent / name, "private")
    run_lipkit("build")
    released_paths = (root / "course" / ASSIGNMENT_NAME).rglob("*")
    assert {p.name for p in released_paths if p.is_file()} == {NOTEBOOK_FILENAME, "heights.txt"}
    assert Assignment(solution_path).data_files == {"data/heights.txt": HEIGHTS_DATA.encode()}
    assert find_course_differences(root) == []

    submissions = {"ada": {NOTEBOOK_FILENAME: create_submission()}}
    run_lipkit("grade", ASSIGNMENT_NAME, write_submissions(root / "download", submissions))
    assert read_grade_table(root / "grading", ASSIGNMENT_NAME)["ada"]["auto_score"] == "2"

    write_atomically(solution_path.parent / "data" / "heights.txt", "3")
    expected = f"course/{ASSIGNMENT_NAME}/data/heights.txt is out of date"
    unbuilt_message = f"solutions/{ASSIGNMENT_NAME} has changed since it was built"
    assert find_course_differences(root) == [expected, unbuilt_message]


@pytest.mark.parametrize("name", ["copy.ipynb", "key.py", "link.txt"])
def test_data_file_that_could_contain_answers_is_rejected(root, name):
    solution_path = write_solution(root)
    data_path = solution_path.parent / "data" / name
    if name == "link.txt":
        data_path.symlink_to(solution_path)
    else:
        write_atomically(data_path, wrap_in_markers(PLOT_ANSWER) if name == "key.py" else "{}")
    with pytest.raises(UsageError, match=f"{name} .* goes to students"):
        generate_course_files([solution_path])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("**Points:** 7", "**Points:** 70"),
        ("**Points:** 7", "**Points:** 7 (3 checked automatically, 4 marked by hand)"),
        ("mean (2 points)", "mean (1 point)"),
        ("(5 points)", "(5.5 points)"),
        ("Why (3 points)", "Why (5 points)"),
        ("(2 points) Plot", "(3 points) Plot"),
    ],
)
def test_stated_points_must_match_cell_points(root, run_lipkit, old, new):
    write_solution(root, make_replacement(old, new))
    assert "disagree on points" in run_lipkit("build", expected_status=1)
    assert not (root / "course").exists()


def test_test_cell_that_evaluates_to_partial_credit_is_rejected(root, run_lipkit, skip_autograding):
    def write_solution_with_result(value):
        output = new_output("execute_result", {"text/plain": value})
        return write_solution(root, lambda nb: get_cell(nb, "mean_test").outputs.append(output))

    path = write_solution(root, make_replacement("assert mean([4]) == 4", "np.float64(0.5)"))
    original_content = path.read_bytes()
    assert "ends in the value 0.5" in run_lipkit("build", expected_status=1)
    assert path.read_bytes() == original_content

    for value in ("2.0", "2", "True", "'1'"):
        assert Assignment(write_solution_with_result(value)).test_sources
    with pytest.raises(UsageError, match="ends in the value 1,"):
        Assignment(write_solution_with_result("1"))
    run_lipkit("build")  # the stored result is stale, so it must not prevent a new build


def test_failing_check_stops_the_build(root, run_lipkit):
    check = "from lipkit import checks\nchecks.run('Exercise 1.1', {'value': lambda: False})"
    write_solution(root, replace_source("mean_test", check))
    assert "0 of 1 parts passed" in run_lipkit("build", expected_status=1)


def test_lesson_cell_that_fails_on_the_model_answers_stops_the_build(root, run_lipkit):
    lesson = "from lipkit import checks\nwith checks.needs('Exercise 1.1'):\n    1 / 0"
    write_solution(root, replace_source("look", lesson))
    assert "look fails on the model answers" in run_lipkit("build", expected_status=1)


def test_build_logs_each_unexpectedly_cleared_illustration(root, skip_autograding, capsys):
    def add_illustrations(nb):
        needs = (
            "from lipkit import checks\nwith checks.needs('Exercise 1.1'):\n    print(mean([1]))"
        )
        for cell_id, source in {"declared": needs, "undeclared": "mean([2])"}.items():
            nb.cells.append(new_code_cell(source, id=cell_id, metadata={"tags": ["illustration"]}))

    path = write_solution(root, add_illustrations)
    messages = []
    build.build_course(root, [], messages.append)
    assert len(messages) == 2 and "undeclared" in messages[1]
    assert capsys.readouterr().out == ""
    assert [c.id for c in Assignment(path).student_notebook.cells if c.get("outputs")] == ["look"]


@pytest.mark.slow
def test_model_answers_that_lose_points_in_the_autograder_are_rejected(
    root, run_lipkit, monkeypatch
):
    def raise_unavailable(_denied_paths):
        raise isolation.ConfinementUnavailableError("it needs Linux")

    def add_random_draws(nb):
        test = "assert doubled == 2 * second"
        nb.cells += [
            create_nbgrader_cell("code", "draw", "first = rng.random()  # SOLUTION", solution=True),
            new_code_cell("second = rng.random()"),
            create_nbgrader_cell(
                "code", "double", "doubled = 2 * second  # SOLUTION", solution=True
            ),
            create_nbgrader_cell("code", "draw_test", test, grade=True, points=1),
        ]

    monkeypatch.setattr(isolation, "select_confinement", raise_unavailable)
    path = write_solution(
        root,
        insert_cell_after("setup", "table = {}\nrng = np.random.default_rng(1)"),
        replace_source("mean", wrap_in_markers("table['mean'] = 3")),
        replace_source("mean_test", "assert table['mean'] == 3"),
        make_replacement("**Points:** 7", "**Points:** 8"),
        add_random_draws,
    )
    original_content = path.read_bytes()
    output = run_lipkit("build", expected_status=1)
    _, mean_report, draw_report = output.split("\n\n")[:3]
    assert "mean_test" in mean_report and "0 of 2" in mean_report and "`table`" in mean_report
    assert "draw_test" in draw_report and "`rng`" in draw_report and "`table`" not in draw_report
    assert path.read_bytes() == original_content
    assert not (root / "course").exists()


@pytest.mark.parametrize(
    ("setup", "answer", "test", "expected"),
    [
        ("df = load()", "df['z'] = 1", "assert df.z", ["df"]),
        ("df = load()", "df = df.assign(z=1)", "assert df.z", []),
        ("df = load()", "v = 1", "assert v == len(df)", []),
        ("import m\nn = 3\ndef f(): ...", "v = m.g(f, n)", "assert v == m.g(f, n)", []),
        ("SIZES = [1]", "v = sum(SIZES)", "assert v == sum(SIZES)", []),
        ("SIZES = [1]", "SIZES.append(2)", "assert len(SIZES) == 2", ["SIZES"]),
        ("class Box: ...", "Box.size = 2", "assert Box.size == 2", ["Box"]),
    ],
)
def test_shared_names_are_the_mutable_objects_of_both_answer_and_test(
    setup, answer, test, expected
):
    sources = {"setup": setup, "mean": answer, "mean_test": test}
    nb = create_solution_notebook(*(replace_source(*item) for item in sources.items()))
    assert find_shared_names(nb, "mean_test") == expected
