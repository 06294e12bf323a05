"""Tests that every imported package is declared and pinned, and that slow imports are lazy."""

import ast
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lipkit.notebook.check_modules import find_check_modules
from lipkit.notebook.static_analysis import parse_cell_source
from tests.support.course import ASSIGNMENT_NAMES, REPOSITORY_ROOT, load_assignment


def read_requirements(project_directory, *extras):
    """Return the dependencies, with `extras`, of the pyproject.toml in `project_directory`."""
    project = tomllib.loads((project_directory / "pyproject.toml").read_text())["project"]
    lines = list(project["dependencies"])
    for extra in extras:
        lines += project["optional-dependencies"][extra]
    return [Requirement(line) for line in lines]


STUDENT_REQUIREMENTS = read_requirements(REPOSITORY_ROOT)
GRADER_REQUIREMENTS = read_requirements(REPOSITORY_ROOT / "grader", "site")
ALL_REQUIREMENTS = read_requirements(REPOSITORY_ROOT, "dev") + GRADER_REQUIREMENTS


def parse_python_files(*directories):
    return [
        ast.parse(path.read_bytes())
        for directory in directories
        for path in (REPOSITORY_ROOT / directory).rglob("*.py")
    ]


def find_undeclared_imports(trees, requirements):
    """Return the third-party modules that `trees` import and none of `requirements` provides."""
    modules = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    declared_names = {canonicalize_name(requirement.name) for requirement in requirements}
    distributions = packages_distributions()
    return {
        module
        for module in modules - sys.stdlib_module_names - {"lipkit"}
        if declared_names.isdisjoint(map(canonicalize_name, distributions.get(module, [module])))
    }


def list_imported_modules(statement):
    """Return the names in `sys.modules` after a new interpreter has run `statement`."""
    script = (
        f"import sys\ntry:\n    {statement}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(process.stderr.split())


def test_library_imports_are_declared():
    undeclared = find_undeclared_imports(parse_python_files("lipkit"), STUDENT_REQUIREMENTS)
    assert undeclared == {"sklearn"}  # an optional dependency of lipkit.estimators


def test_check_module_imports_are_declared():
    trees = [ast.parse(path.read_bytes()) for path in find_check_modules(REPOSITORY_ROOT).values()]
    assert find_undeclared_imports(trees, STUDENT_REQUIREMENTS) == set()


def test_notebook_imports_are_declared():
    trees = [
        parse_cell_source(cell.source)
        for name in ASSIGNMENT_NAMES
        for cell in load_assignment(name).solution_notebook.cells
        if cell.cell_type == "code"
    ]
    assert find_undeclared_imports(trees, STUDENT_REQUIREMENTS) == set()


def test_grader_imports_are_declared():
    trees = parse_python_files("grader/lipkit_grader")
    assert find_undeclared_imports(trees, GRADER_REQUIREMENTS) <= {"lipkit_grader"}


def test_development_imports_are_declared():
    trees = parse_python_files("tests", "benchmarks", "solutions")
    local_packages = {"lipkit_grader", "tests", "benchmarks", "solutions"}
    assert find_undeclared_imports(trees, ALL_REQUIREMENTS) <= local_packages


def test_every_dependency_is_pinned():
    lines = (REPOSITORY_ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert not any(pin.url for pin in pins)
    for requirement in ALL_REQUIREMENTS:
        pinned_versions = [
            next(iter(pin.specifier)).version
            for pin in pins
            if pin.name == canonicalize_name(requirement.name)
        ]
        is_pinned = any(requirement.specifier.filter(pinned_versions))
        assert is_pinned or requirement.name == "lipkit", (
            f"Run `make constraints` for {requirement}."
        )


def test_nbgrader_version_without_the_path_check_in_validate_is_excluded():
    (requirement,) = [each for each in GRADER_REQUIREMENTS if each.name == "nbgrader"]
    assert list(requirement.specifier.filter(["0.9.5", "0.9.6"])) == ["0.9.6"]


def test_environment_yml_agrees_with_both_projects():
    environment = yaml.safe_load((REPOSITORY_ROOT / "environment.yml").read_text())
    *conda_specs, pip_section = environment["dependencies"]
    assert pip_section == {"pip": ["--editable .[dev]", "--editable ./grader[site]"]}
    conda_requirements = {spec.replace("-base", "") for spec in conda_specs}
    assert conda_requirements - {"python=3.13", "pip"} <= set(map(str, ALL_REQUIREMENTS))


@pytest.mark.parametrize(
    ("statement", "forbidden_modules"),
    [
        ("from lipkit.cli.main import main; main(['-h'])", "numpy scipy nbgrader"),
        ("import lipkit; lipkit.fit_lipschitz([0], [0], 1)", "cvxpy matplotlib sklearn"),
        (
            "import lipkit.cli.start, lipkit.cli.check, lipkit.checks",
            "pyseccomp py_landlock lipkit_grader nbgrader sqlalchemy",
        ),
        ("import lipkit.cli.check_kernel, lipkit_grader.sandbox.fork_server", "nbformat"),
    ],
)
def test_unneeded_modules_are_not_imported(statement, forbidden_modules):
    assert list_imported_modules(statement).isdisjoint(forbidden_modules.split())


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("minor_version", [10, 15])
def test_makefile_rejects_unsupported_python(tmp_path, minor_version):
    version_override = f"import sys; sys.version_info = (3, {minor_version}, 0)"
    (tmp_path / "sitecustomize.py").write_text(version_override)
    python_setting = f"PYTHON=PYTHONPATH={tmp_path} {sys.executable}"
    command = ["make", "--file", REPOSITORY_ROOT / "Makefile", ".venv/bin/uv", python_setting]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode != 0
    assert "needs Python 3.11 to 3." in process.stdout
    assert not (tmp_path / ".venv").exists()
