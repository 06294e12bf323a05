"""A test of the confinement, which each student process runs before it receives any code.

A kernel can accept a rule and not apply it. An import would then fail, and look like the student's
error.
"""

import os
import socket
import tempfile

import numpy as np

import lipkit

# One file from each of the standard library, the installed packages and lipkit.
REQUIRED_FILES = (os.__file__, np.__file__, lipkit.__file__)
REFUSED_PATH_MESSAGE = (
    "confined code is refused access to {path}, which it needs ({reason}).\n"
    "Landlock refuses allowed paths on a file system that is shared from another operating system, "
    "such as a Docker Desktop bind mount or WSL's /mnt/c. Keep the repository, its Python "
    "environment and TMPDIR on a Linux file system, such as a Docker volume or WSL's /home."
)


def find_confinement_fault(working_directory: str, uses_landlock: bool) -> str | None:
    """Return a description of how this process's confinement is faulty, or None if it is not."""
    try:
        for path in REQUIRED_FILES:
            os.listdir(os.path.dirname(path))
            open(path, "rb").close()
        path = working_directory
        tempfile.NamedTemporaryFile(dir=path).close()
    except PermissionError as error:
        return REFUSED_PATH_MESSAGE.format(path=path, reason=error.strerror)

    denied_operations = {"open a socket": lambda: socket.socket(socket.AF_UNIX).close()}
    if uses_landlock:
        denied_operations["read any directory"] = lambda: os.scandir("/").close()
    for description, operation in denied_operations.items():
        try:
            operation()
        except PermissionError:
            continue
        return f"the kernel accepted the restrictions, but confined code can {description}"
    return None
