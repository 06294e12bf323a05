"""Git ignores every file that contains students' data."""

import shutil
import subprocess
from pathlib import Path

import pytest

from lipkit.notebook import filesystem
from tests.support.tiny_assignment import make_notebook_json

GITIGNORE_PATH = Path(__file__).parents[2] / ".gitignore"
# Downloads and exports that an instructor may save in the course's repository.
STUDENT_DATA_PATHS = (
    "filled.csv",
    "gradebook.csv",
    "2027-02-03T1200_Grades-STAT_101.csv",
    "Grades.xlsx",
    "feedback.zip",
    "submissions.zip",
    "submissions (1)/kim_11_1_hw.ipynb",
    "STAT101-Homework 3-77/Bo Li_31_assignsubmission_file/hw.ipynb",
    "hw.ipynb",
    "proofs.PDF",
)
COURSE_DATA_PATH = "solutions/01_tiny/data/heights.csv"


def list_untracked_files():
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    return set(subprocess.check_output(command, text=True).splitlines())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_ignores_student_data_but_not_course_data(instructor):
    subprocess.run(["git", "init", "--quiet"], check=True)
    shutil.copy(GITIGNORE_PATH, ".")
    course_files = list_untracked_files()
    instructor.grade_submissions(a=make_notebook_json())
    instructor.output_directory.rename("spring")
    for path in (*STUDENT_DATA_PATHS, COURSE_DATA_PATH):
        filesystem.write_atomically(Path(path), "")
    assert list_untracked_files() - course_files == {COURSE_DATA_PATH}
