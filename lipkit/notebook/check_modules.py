"""Discovery of the modules that are imported as `lipkit.checks.NAME`.

In a checkout, an assignment's check module is beside its notebook in `solutions/`. In a wheel or a
Gradescope archive, it is in `lipkit/checks/`. The build hook runs this file before any dependency
is installed, so it imports only the standard library.
"""

import re
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parents[2]  # site-packages, once installed
# `lipkit.checks.a`, `lipkit.checks import a, b as c` or `lipkit.checks import (a, b)`.
# A leading `\b` in place of the lookbehind would make the search of a notebook much slower.
CHECK_IMPORT = re.compile(r"lipkit(?<!\wlipkit)\.checks(?:\.(\w+)| import ([\w, ]+|\([^)]*))")


def find_check_modules(root: Path = PROJECT_ROOT) -> dict[str, Path]:
    """Return the path of each top-level module of `lipkit.checks` under `root`, by module name.

    A file in `solutions/` counts only if the notebook beside it imports it from `lipkit.checks`.
    These modules are given to students, and any other file there may hold answers.
    """
    modules = {path.stem: path for path in sorted(root.glob("lipkit/checks/*.py"))}
    for notebook_path in sorted(root.glob("solutions/*/*.ipynb")):
        if notebook_path.stem != notebook_path.parent.name:
            continue
        imported_names = find_imported_checks(notebook_path.read_text("utf-8", "replace"))
        for path in sorted(notebook_path.parent.glob("*.py")):
            if path.stem in imported_names and modules.setdefault(path.stem, path) != path:
                raise FileExistsError(
                    f"{path} and {modules[path.stem]} are both lipkit.checks.{path.stem}. "
                    "Rename one of them."
                )
    return modules


def find_imported_checks(source: str) -> set[str]:
    """Return the names that `source`, which is code or notebook JSON, imports from the package."""
    imports = " ".join(module or names for module, names in CHECK_IMPORT.findall(source))
    return set(re.findall(r"\w+", re.sub(r"\bas \w+", "", imports)))
