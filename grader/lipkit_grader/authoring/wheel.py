"""The students' wheel, which `lipkit release` builds with a chosen set of assignments."""

import datetime
import re
import tempfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from lipkit.notebook import filesystem
from lipkit.notebook.check_modules import find_check_modules
from lipkit.notebook.exceptions import UsageError

from ..config import load_config
from .build import find_solution_paths, generate_course_files
from .markers import MARKER_PATTERN

PACKAGE_FILES = ("**/*.py", "**/*.pyi", "py.typed", "cli/jupyter_settings/**/*.json")
BUILD_HOOK = "hatch_build.py"


def write_wheel(root: Path, names: list[str], output_directory: Path) -> Path:
    """Build a wheel that holds the assignments in `names`, or all if it is empty; return its path.

    The build runs in a staging directory that holds only the selected files, so that nothing
    else under `root` can enter the wheel.
    """
    if not (root / "pyproject.toml").is_file():
        raise UsageError(f"{root} has no pyproject.toml. Release from a full clone of lipkit.")
    course_files = generate_course_files(find_solution_paths(root, names), load_config(root))
    contents = {
        "pyproject.toml": _add_post_release((root / "pyproject.toml").read_text("utf-8")).encode(),
        "README.md": course_files["README.md"],
        BUILD_HOOK: (root / BUILD_HOOK).read_bytes(),
        **read_package_files(root),
        **{f"course/{name}": content for name, content in course_files.items()},
    }
    with tempfile.TemporaryDirectory() as staging_directory:
        for name, content in contents.items():
            filesystem.write_atomically(Path(staging_directory, name), content)
        (staged_path,) = map(Path, WheelBuilder(staging_directory).build(versions=["standard"]))
        wheel_path = output_directory / staged_path.name
        filesystem.write_atomically(wheel_path, staged_path.read_bytes())
    return wheel_path


def read_package_files(root: Path) -> dict[str, bytes]:
    """Return the files of the `lipkit` package and all check modules, by their installed paths."""
    paths = {f"lipkit/checks/{name}.py": path for name, path in find_check_modules(root).items()}
    for pattern in PACKAGE_FILES:
        paths |= {p.relative_to(root).as_posix(): p for p in (root / "lipkit").glob(pattern)}
    contents = {}
    for name, path in paths.items():
        if filesystem.is_ignored_path(Path(name)):
            continue
        if path.suffix == ".py" and not _is_importable(Path(name), root):
            continue
        if path.is_symlink() or MARKER_PATTERN.search(path.read_text("utf-8", "replace")):
            raise UsageError(f"{path} is a link or holds a solution, and students would get it.")
        contents[name] = path.read_bytes()
    return contents


def _add_post_release(pyproject: str) -> str:
    """Append a timestamp to the version, because pip skips a version that is already installed."""
    now = datetime.datetime.now(datetime.UTC)
    replacement = rf'\1.post{now:%Y%m%d%H%M%S}"'
    return re.sub(r'^(version = "[^"]+)"', replacement, pyproject, count=1, flags=re.M)


def _is_importable(relative_path: Path, root: Path) -> bool:
    """Return False for a file such as "plots copy.py", and for a script outside any package."""
    return relative_path.stem.isidentifier() and all(
        (root / directory / "__init__.py").exists() for directory in relative_path.parents[:-1]
    )
