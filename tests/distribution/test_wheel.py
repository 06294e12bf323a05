"""Tests that the students' distributions have every check module, and no answer in any file."""

import ast
import json
import re
import subprocess
import sys
import tarfile
import zipfile

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import write_atomically
from lipkit.notebook.metadata import find_answer_names, get_grade_id, is_solution, is_test
from lipkit_grader.authoring.markers import MARKER_PATTERN, split_hidden_tests
from lipkit_grader.authoring.wheel import write_wheel
from tests.support import small_course
from tests.support.course import (
    ASSIGNMENT_NAMES,
    FLAT_ENDS_ANSWER,
    REPOSITORY_ROOT,
    get_cell,
    load_assignment,
)
from tests.support.distributions import ASSIGNMENT_CHECK_PATHS, clone_repository

MIN_DISTINCTIVE_LINE_LENGTH = 30  # a shorter line, such as `return x`, could occur anywhere
# A student's work directory, with every notebook as version 0.2.0 released it.
OLD_WORK_ARCHIVE = REPOSITORY_ROOT / "tests" / "compatibility" / "work-0.2.zip"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return clone_repository(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def sdist_path(repository, tmp_path_factory):
    (path,) = SdistBuilder(str(repository)).build(directory=str(tmp_path_factory.mktemp("sdist")))
    return path


@pytest.fixture(scope="module")
def wheel_files(repository, sdist_path, tmp_path_factory):
    """The files of a wheel, for each way to build one.

    `pip install` of a clone or a git URL builds the source tree directly, or by way of an sdist.
    """
    directory = tmp_path_factory.mktemp("wheels")
    with tarfile.open(sdist_path) as archive:
        archive.extractall(directory / "extracted")
    (sdist_root,) = (directory / "extracted").iterdir()
    return {
        "lipkit release": read_zip(write_wheel(repository, [], directory)),
        "source tree": read_zip(build_plain_wheel(repository, directory / "source tree")),
        "sdist": read_zip(build_plain_wheel(sdist_root, directory / "sdist")),
    }


def build_plain_wheel(project_root, output_directory):
    builder = WheelBuilder(str(project_root))
    (path,) = builder.build(directory=str(output_directory), versions=["standard"])
    return path


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def extract_distinctive_lines(text):
    """Return the set of long lines in `text`, with their whitespace removed."""
    lines = {"".join(line.split()) for line in text.splitlines()}
    return {line for line in lines if len(line) >= MIN_DISTINCTIVE_LINE_LENGTH}


def collect_private_lines():
    """Return the lines of each model answer and hidden test that are not released, by cell."""
    private_lines = {}
    for name in ASSIGNMENT_NAMES:
        assignment = load_assignment(name)
        public_text = "\n".join(cell.source for cell in assignment.student_notebook.cells)
        public_lines = extract_distinctive_lines(public_text)
        for cell in assignment.solution_notebook.cells:
            if is_solution(cell) or is_test(cell):
                source = split_hidden_tests(cell.source)[1] if is_test(cell) else cell.source
                source = MARKER_PATTERN.sub("", source).replace("# SOLUTION", "")
                lines = extract_distinctive_lines(source) - public_lines
                private_lines[f"{name}/{get_grade_id(cell)}"] = lines
    return private_lines


def iter_json_strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_json_strings(item)


def find_leaks(files):
    """Return a pair of a file name and a description for each leaked answer in `files`.

    A leak is a marker, more than half of a private cell, or a string that defines an answer.
    """
    answer_names = set().union(
        *(find_answer_names(load_assignment(name).student_notebook) for name in ASSIGNMENT_NAMES)
    )
    definition_pattern = re.compile(rf"^def ({'|'.join(answer_names)})\(", re.M)
    private_lines = collect_private_lines()
    leaks = []
    for filename, content in files.items():
        text = content.decode("utf-8", "replace")
        if filename.endswith(".ipynb"):
            text = "\n".join(iter_json_strings(json.loads(text)))
        elif filename.endswith(".py"):
            leaks += [
                (filename, "a definition")
                for node in ast.walk(ast.parse(text))
                if isinstance(node, ast.Constant) and definition_pattern.search(str(node.value))
            ]
        if MARKER_PATTERN.search(text):
            leaks.append((filename, "a marker"))
        file_lines = extract_distinctive_lines(text)
        leaks += [
            (filename, cell_name)
            for cell_name, lines in private_lines.items()
            if len(lines & file_lines) > len(lines) / 2
        ]
    return leaks


def test_release_wheel_has_no_answers(wheel_files):
    files = wheel_files["lipkit release"]
    assert sum(name.endswith(".ipynb") for name in files) == len(ASSIGNMENT_NAMES)
    assert find_leaks(files) == []


def test_find_leaks_detects_planted_answers():
    solution = load_assignment().solution_notebook
    planted_files = {
        "code.py": MARKER_PATTERN.sub("", get_cell(solution, "ex8_answer").source),
        "demo.py": f"EXAMPLE = {FLAT_ENDS_ANSWER!r}",
        "notes.txt": MARKER_PATTERN.sub("", get_cell(solution, "ex9_proof").source),
        "copy.ipynb": json.dumps(solution),
    }
    leaks = find_leaks({name: text.encode() for name, text in planted_files.items()})
    assert {filename for filename, _ in leaks} == planted_files.keys()


@pytest.mark.parametrize("build_method", ["source tree", "sdist"])
def test_pip_install_has_same_package_files_as_release(wheel_files, build_method):
    actual, expected = (
        {name for name in wheel_files[method] if name.startswith("lipkit/")}
        for method in (build_method, "lipkit release")
    )
    assert actual == expected


@pytest.mark.parametrize("build_method", ["lipkit release", "source tree", "sdist"])
def test_wheel_has_every_check_module_and_no_sample_answers(wheel_files, build_method):
    files = wheel_files[build_method]
    assert len(ASSIGNMENT_CHECK_PATHS) >= 10
    for path in ASSIGNMENT_CHECK_PATHS:
        assert files[f"lipkit/checks/{path.name}"] == path.read_bytes()
    assert not [name for name in files if "sample_answers" in name]


def test_each_commit_has_a_new_version_that_the_grader_accepts(repository):
    """pip reinstalls from a git URL only if the version differs from the installed one."""
    old_version = WheelBuilder(str(repository)).metadata.version
    commit = "git -c user.name=t -c user.email=t@example.org commit -qm t --allow-empty"
    subprocess.run(commit.split(), cwd=repository, check=True)
    new_version = WheelBuilder(str(repository)).metadata.version
    assert Version(new_version) != Version(old_version)
    requirements = WheelBuilder(str(repository / "grader")).metadata.core.dependencies_complex
    (pin,) = (requirement for requirement in requirements.values() if requirement.name == "lipkit")
    assert new_version in pin.specifier


def test_sdist_has_no_solutions_or_tests(sdist_path):
    with tarfile.open(sdist_path) as archive:
        names = archive.getnames()
    assert {name.split("/")[1] for name in names if name.count("/") > 1} == {"lipkit", "course"}
    assert not [name for name in names if "sample_answers" in name]


def test_notebooks_from_earlier_wheel_find_their_checks(repository, tmp_path):
    """A wheel for one assignment replaces the earlier wheel, so it must have all the checks."""
    statements = []
    for name, content in read_zip(OLD_WORK_ARCHIVE).items():
        if name.endswith(".ipynb") and "/.lipkit/" in name:
            text = "\n".join(iter_json_strings(json.loads(content)))
            (import_statement,) = re.findall(r"from lipkit\.checks import \w+ as check", text)
            attributes = set(re.findall(r"\bcheck\.\w+", text))
            assert attributes
            statements += [import_statement, *attributes]
    assert statements

    with zipfile.ZipFile(write_wheel(repository, ["04"], tmp_path)) as archive:
        archive.extractall(tmp_path / "installed")
    # With `-c`, the working directory precedes the editable installation in `sys.path`.
    script = "\n".join([*statements, "print(check.__file__)"])
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "installed", capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith(str(tmp_path / "installed"))


def test_release_has_only_selected_assignments_and_no_private_files(tmp_path):
    root = clone_repository(tmp_path / "clone")
    small_course.write_solution(root, name="20_means")
    private_paths = (
        "lipkit/key.txt",
        "lipkit/curves key.py",
        "lipkit/drafts/key.py",
        "lipkit/.ipynb_checkpoints/key.py",
        "course/03_extension/key.ipynb",
        "solutions/03_extension/key.py",
        "solutions/20_means/key.csv",
    )
    for path in private_paths:
        write_atomically(root / path, "private")
    wheel_path = write_wheel(root, ["20", "03"], tmp_path)
    files = read_zip(wheel_path)
    assert b"private" not in files.values()
    assert {name.removeprefix("lipkit/course/") for name in files if "/course/" in name} == {
        "README.md",
        "03_extension/03_extension.ipynb",
        "20_means/20_means.ipynb",
        "20_means/data/heights.txt",
    }
    assert b"04_rates" not in files["lipkit/course/README.md"]
    version = parse_wheel_filename(wheel_path.name)[1]
    assert version > Version(version.base_version) and not version.local

    write_atomically(root / "lipkit" / "key.py", small_course.wrap_in_markers("x = 1"))
    with pytest.raises(UsageError, match="key.py .* holds a solution"):
        write_wheel(root, ["20"], tmp_path)
