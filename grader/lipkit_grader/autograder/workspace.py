"""The layout of a student's files in the working directory of their notebook."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from lipkit.notebook.filesystem import strip_upload_number


def build_workspace(submitted_files: Mapping[str, bytes], notebook_path: str) -> dict[str, bytes]:
    """Return `submitted_files`, except notebooks, by their paths relative to `notebook_path`.

    A platform may have moved or numbered the files, as Canvas does with helpers-1.py. So each file
    also appears at the shorter paths that the code could mean, unless a file is really there.
    """
    notebook_directory = PurePosixPath(notebook_path).parent
    exact_files, aliases = {}, {}
    # In this order, an upload with a higher number overwrites the aliases of an earlier one.
    for name in sorted(submitted_files, key=lambda name: (len(name), name)):
        path, content = PurePosixPath(name), submitted_files[name]
        if path.suffix == ".ipynb":
            continue
        if path.is_relative_to(notebook_directory):
            exact_files[str(path.relative_to(notebook_directory))] = content
        if path.suffix == ".py":
            parts = path.with_stem(strip_upload_number(path.stem)).parts
            for start in range(len(parts)):
                if parts[start:] != ("__init__.py",):
                    aliases["/".join(parts[start:])] = content
        elif not path.is_relative_to(notebook_directory):
            aliases[path.name] = content
    return aliases | exact_files
