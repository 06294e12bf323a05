"""The subcommands `site` and `solutions`, whose arguments `parsers` describes."""

from importlib.util import find_spec
from pathlib import Path

from lipkit.notebook.exceptions import UsageError

from ..authoring.assignment import Assignment
from ..authoring.build import find_solution_paths
from ..config import find_course_root
from ..pipeline import build
from ..publishing.output import validate_output_directory
from ..publishing.solutions import find_shared_exercises, write_solutions
from .commands import print_progress


def run_site(assignment_names: list[str], output_directory: Path) -> None:
    """Write the website, with `assignment_names` or else with every assignment."""
    if not all(map(find_spec, ("sphinx", "sphinx_book_theme"))):
        raise UsageError(
            "`lipkit site` needs the grader's extra `site`. In your clone, run `make setup`, or "
            '`python -m pip install -e . -e "./grader[site]"`.'
        )
    from ..publishing.site import write_site

    course_root = find_course_root()
    paths = _prepare_assignments(course_root, assignment_names, output_directory)
    write_site(course_root, assignment_names, output_directory, print_progress)
    included = ", ".join(path.stem for path in paths)
    print(f"Wrote the site, with {included}. Open {output_directory / 'index.html'}.")


def run_solutions(assignment_names: list[str], output_directory: Path) -> None:
    """Write the worked solutions, and name each other assignment whose exercises they answer."""
    course_root = find_course_root()
    paths = _prepare_assignments(course_root, assignment_names, output_directory)
    other_paths = [path for path in find_solution_paths(course_root) if path not in paths]
    for path in paths:
        assignment = Assignment(path)
        print(f"Wrote {write_solutions(assignment, output_directory)}, and a notebook beside it.")
        for other_name, labels in find_shared_exercises(assignment, other_paths).items():
            print(
                f"These solutions also answer {', '.join(labels)} of {other_name}. "
                f"If you assign {other_name}, publish them only after its deadline."
            )


def _prepare_assignments(course_root: Path, names: list[str], output_directory: Path) -> list[Path]:
    """Validate `output_directory`, build each of `names` that needs it, and return their paths."""
    validate_output_directory(course_root, output_directory)
    paths = find_solution_paths(course_root, names)
    for path in paths:
        build.require_built(course_root, path.stem, print_progress)
    return paths
