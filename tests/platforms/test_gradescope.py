"""Tests of the Gradescope autograder, extracted into a replica of Gradescope's directories."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from lipkit_grader.autograder.batch import AutogradeResult
from lipkit_grader.platforms import gradescope
from tests.support.course import (
    EXERCISE_8_POINTS,
    EXERCISE_9_POINTS,
    EXTENSION_AUTO_POINTS,
    EXTENSION_FILENAME,
    EXTENSION_NAME,
    FORMULA_POINTS,
    REPOSITORY_ROOT,
    SUBPROCESS_ENV,
    WRONG_ANSWER_EDIT,
    build_extension_notebook,
    insert_cell_after,
    run_module,
)

# Runs its arguments as if the kernel lacked Landlock. System call 444 is landlock_create_ruleset.
DISABLE_LANDLOCK_SCRIPT = """
import errno, os, sys, pyseccomp as seccomp
rules = seccomp.SyscallFilter(seccomp.ALLOW)
rules.add_rule(seccomp.ERRNO(errno.ENOSYS), 444)
rules.load()
os.execvp(sys.argv[1], sys.argv[1:])
"""
# An answer whose error message lists the operations that the sandbox failed to deny.
ISOLATION_PROBE_TEMPLATE = """
import os, socket
def piecewise_linear(*_):
    allowed = []
    for name, operation in dict(
        solution=lambda: open({root!r} + "/source/solutions/03_extension/03_extension.ipynb"),
        results=lambda: open({root!r} + "/results/results.json", "w"),
        library=lambda: open(os.path.dirname(lk.__file__) + "/planted.py", "w"),
        network=lambda: socket.create_connection(("127.0.0.1", {port}), 1),
        setuid=lambda: os.setuid(0),
        test_worker=lambda: open(f"/proc/{{os.getppid() + 1}}/environ").read(),
    ).items():
        try:
            operation()
            allowed.append(name)
        except OSError:
            pass
    open("/tmp/" + {marker_filename!r}, "w")
    raise ValueError(f"user {{os.getuid() > 0}}, allowed {{allowed}}")
"""


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("archive")
    run_module("lipkit", "gradescope", EXTENSION_NAME, "--out", directory, cwd=REPOSITORY_ROOT)
    return directory / f"{EXTENSION_NAME}-autograder.zip"


@pytest.fixture
def autograder_directory(archive_path):
    """A replica of Gradescope's /autograder, outside `tmp_path`, which other users cannot enter."""
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        os.chmod(parent, 0o755)
        directory = Path(parent, "autograder")
        with zipfile.ZipFile(archive_path) as archive:
            archive.extractall(directory / "source")
            assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
        shutil.copy(directory / "source" / "run_autograder", directory)
        (directory / "submission").mkdir()
        yield directory


def run_autograder(directory, notebook_json, *command_prefix, expect_success=True):
    """Submit `notebook_json` to the autograder in `directory`, and return its results.json."""
    (directory / "submission" / EXTENSION_FILENAME).write_text(notebook_json, encoding="utf-8")
    command = [*command_prefix, "bash", "run_autograder"]
    process = subprocess.run(command, cwd=directory, env=SUBPROCESS_ENV)
    assert (process.returncode == 0) == expect_success
    return json.loads((directory / "results" / "results.json").read_bytes())


def read_numba_cache_times(directory):
    return {path: path.stat().st_mtime for path in (directory / "venv").rglob("*.nb[ic]")}


def test_archive_has_check_module_and_build_hook_but_no_sample_answers(autograder_directory):
    source_directory = autograder_directory / "source"
    check_module = (REPOSITORY_ROOT / "solutions" / EXTENSION_NAME / "extension.py").read_bytes()
    assert (source_directory / "lipkit" / "checks" / "extension.py").read_bytes() == check_module
    assert (source_directory / "hatch_build.py").is_file()
    assert not list(source_directory.rglob("sample_answers*"))
    assert [path.name for path in source_directory.glob("solutions/*/*")] == [EXTENSION_FILENAME]


def test_command_prints_archive_path_and_warning(tmp_path, run_lipkit, monkeypatch):
    monkeypatch.chdir(REPOSITORY_ROOT)
    archive_path = tmp_path / "custom.zip"
    output = run_lipkit("gradescope", "03", "--out", archive_path)
    assert zipfile.is_zipfile(archive_path)
    assert f"Wrote {archive_path}. It holds the solutions" in output


def test_results_file_exists_if_grader_cannot_start(autograder_directory):
    report = run_autograder(autograder_directory, build_extension_notebook(), expect_success=False)
    assert report["output"].startswith("NOT GRADED")


@pytest.mark.parametrize(
    ("cgroup_limit", "expected_mb"), [("max\n", 2048), (f"{1536 * 2**20}\n", 736)]
)
def test_memory_limit_is_reduced_to_fit_container(
    autograder_directory, monkeypatch, cgroup_limit, expected_mb
):
    limit_path = autograder_directory / "memory.max"
    limit_path.write_text(cgroup_limit)
    limit_paths = [autograder_directory / "absent", limit_path]
    monkeypatch.setattr(gradescope, "CGROUP_MEMORY_LIMIT_PATHS", limit_paths)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def report_memory_limit(_assignment, _loaders, limits, _denied_paths):
        return [("", AutogradeResult(None, [f"had {limits.memory_mb} MB"]))]

    monkeypatch.setattr(gradescope, "autograde_submissions", report_memory_limit)
    assert f"had {expected_mb} MB" in gradescope.grade_submission(autograder_directory)["output"]


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="Gradescope runs it as root")
def test_setup_and_grading_without_landlock(autograder_directory):
    def grade_notebook(notebook_json):
        command_prefix = (sys.executable, "-c", DISABLE_LANDLOCK_SCRIPT)
        return run_autograder(autograder_directory, notebook_json, *command_prefix)

    setup_script = autograder_directory / "source" / "setup.sh"
    subprocess.run(["bash", setup_script], env=SUBPROCESS_ENV, check=True)
    cache_times = read_numba_cache_times(autograder_directory)
    report = grade_notebook(build_extension_notebook())
    assert report["score"] == EXTENSION_AUTO_POINTS + FORMULA_POINTS
    assert read_numba_cache_times(autograder_directory) == cache_times

    report = grade_notebook(build_extension_notebook(WRONG_ANSWER_EDIT))
    # The first two entries are the formula's.
    entries, remaining_points = report["tests"], FORMULA_POINTS + EXERCISE_9_POINTS
    assert report["score"] == sum(entry.get("score", 0) for entry in entries) == remaining_points
    assert [
        (entry["visibility"], entry.get("status"), entry.get("max_score")) for entry in entries[2:4]
    ] == [("visible", "failed", None), ("after_published", None, EXERCISE_8_POINTS)]
    assert grade_notebook(build_extension_notebook()[:900])["output"].startswith("NOT GRADED")

    marker_filename = f"{autograder_directory.parent.name}-marker"
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe_source = ISOLATION_PROBE_TEMPLATE.format(
            root=str(autograder_directory),
            port=server.getsockname()[1],
            marker_filename=marker_filename,
        )
        probe_edit = insert_cell_after("ex8_answer", probe_source)
        report = grade_notebook(build_extension_notebook(WRONG_ANSWER_EDIT, probe_edit))
    assert "user True, allowed []" in report["tests"][2]["output"]
    assert report["score"] == remaining_points
    assert not Path("/tmp", marker_filename).exists()
