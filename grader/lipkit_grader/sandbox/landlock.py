"""Landlock rules that allow reading only listed paths, and writing only in one directory.

The rules use py_landlock's system-call wrappers instead of its `Landlock` class. That class always
uses the running kernel's ABI version and has no public way to select a lower one, so the tests
could not verify on one kernel that confinement holds under each older version.
"""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

MIN_SCOPE_ABI_VERSION = 6
ALL_SCOPES = 0b11  # signals and abstract Unix sockets
# The number of file access rights in each ABI version. Each new right takes the next bit.
ACCESS_RIGHT_COUNTS = {1: 13, 2: 14, 3: 15, 4: 15}
LATEST_ACCESS_RIGHT_COUNT = 16


def get_abi_version() -> int:
    """Return the highest Landlock ABI version that works, or 0 if Landlock is unavailable.

    A kernel with backports can report a version whose features it rejects, as RHEL 9's does with
    the signal scope of version 6. The seccomp filter supplies what the lower versions lack.
    """
    import py_landlock

    errors = (py_landlock.LandlockError, OSError)
    with contextlib.suppress(*errors):
        for abi_version in range(py_landlock.get_abi_version(), 0, -1):
            with contextlib.suppress(*errors):
                os.close(_create_ruleset(abi_version))
                return abi_version
    return 0


def _get_handled_access(abi_version: int) -> int:
    return 2 ** ACCESS_RIGHT_COUNTS.get(abi_version, LATEST_ACCESS_RIGHT_COUNT) - 1


def _create_ruleset(abi_version: int) -> Any:
    from py_landlock import RulesetAttr, create_ruleset

    scopes = ALL_SCOPES if abi_version >= MIN_SCOPE_ABI_VERSION else 0
    return create_ruleset(
        RulesetAttr(handled_access_fs=_get_handled_access(abi_version), scoped=scopes)
    )


def restrict_file_access(
    abi_version: int, readable_paths: Sequence[str], writable_directory: str
) -> None:
    """Restrict this process to `readable_paths` and `writable_directory`.

    Only the features of `abi_version` are used, even if the kernel supports a later version.
    """
    from py_landlock import AccessFs, PathBeneathAttr, add_rule, restrict_self

    handled_access = _get_handled_access(abi_version)
    ruleset_fd = _create_ruleset(abi_version)

    def add_path_rule(path: str, access: int) -> None:
        path_fd = os.open(path, os.O_PATH)
        rule = PathBeneathAttr(allowed_access=access & handled_access, parent_fd=path_fd)
        add_rule(ruleset_fd, rule)
        os.close(path_fd)

    read_access = AccessFs.READ_FILE | AccessFs.EXECUTE
    for path in readable_paths:
        add_path_rule(path, read_access | AccessFs.READ_DIR if os.path.isdir(path) else read_access)
    add_path_rule(os.devnull, read_access | AccessFs.WRITE_FILE | AccessFs.TRUNCATE)
    device_access = AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK | AccessFs.IOCTL_DEV
    add_path_rule(writable_directory, handled_access & ~int(device_access))
    restrict_self(ruleset_fd, None)
    os.close(ruleset_fd)
