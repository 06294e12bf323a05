"""Selection and application of the confinement of the student process.

File access is restricted by Landlock or, where the kernel lacks it, by running as an unprivileged
user. A seccomp filter applies in both cases.
"""

import errno
import multiprocessing.managers
import os
import shlex
import site
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lipkit.notebook.filesystem import PACKAGE_DIRECTORY

from . import landlock, seccomp_filter, unprivileged_user
from .self_test import find_confinement_fault

READABLE_SYSTEM_PATHS = (
    *("/usr", "/lib", "/lib64", "/bin"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/fonts", "/etc/mime.types"),
    *("/dev/urandom", "/dev/zero"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/stat"),
    *("/sys/devices/system/cpu", "/sys/fs/cgroup"),
)
NEEDS_LINUX_MESSAGE = (
    "it needs Linux. On a Mac, grade in the dev container in .devcontainer/; see "
    '"macOS and Windows" in docs/judging.md.'
)


class ConfinementUnavailableError(Exception):
    """The student's code cannot be confined on this machine. The message gives the reason."""


class Confinement(NamedTuple):
    landlock_abi_version: int  # 0 if file access is restricted by `user_id` instead
    readable_paths: list[str]
    user_id: int = 0  # 0 if the process keeps the grader's user


def select_confinement(denied_paths: Sequence[Path]) -> Confinement:
    """Return the strongest available confinement under which `denied_paths` cannot be read."""
    if sys.platform != "linux":
        raise ConfinementUnavailableError(NEEDS_LINUX_MESSAGE)
    try:
        import pyseccomp  # noqa: F401
    except (ImportError, OSError, RuntimeError) as error:
        raise ConfinementUnavailableError(f"it needs libseccomp ({error})") from error
    denied_paths = [path.resolve() for path in denied_paths]
    python_paths = _find_python_paths()

    if abi_version := landlock.get_abi_version():
        roots = python_paths + _resolve_existing_paths(READABLE_SYSTEM_PATHS)
        readable = {str(path) for root in roots for path in _exclude_paths(root, denied_paths)}
        return Confinement(abi_version, sorted(readable))

    if os.geteuid():
        raise ConfinementUnavailableError(
            "it needs Linux 5.13 or later with Landlock enabled, or else root"
        )
    for path in python_paths:
        if not unprivileged_user.is_world_accessible(path):
            raise ConfinementUnavailableError(
                f"there is no Landlock, and other users cannot read Python in {path}"
            )
    if exposed_paths := list(unprivileged_user.find_exposed_paths(denied_paths, python_paths)):
        raise ConfinementUnavailableError(
            f"there is no Landlock, so first run: chmod o-rwx {shlex.join(map(str, exposed_paths))}"
        )
    return Confinement(0, [], unprivileged_user.choose_unused_user_id())


def apply_confinement(confinement: Confinement, working_directory: str) -> None:
    """Confine this process and its descendants, leaving `working_directory` writable.

    Raise `ConfinementUnavailableError` if that fails, or if the result fails its self-test.
    """
    try:
        if confinement.user_id:
            unprivileged_user.switch_user(confinement.user_id, working_directory)
        seccomp_filter.install_filter()
        if confinement.landlock_abi_version:
            landlock.restrict_file_access(
                confinement.landlock_abi_version, confinement.readable_paths, working_directory
            )
        seccomp_filter.drop_capabilities()
    except Exception as error:
        raise ConfinementUnavailableError(repr(error)) from error
    if fault := find_confinement_fault(working_directory, bool(confinement.landlock_abi_version)):
        raise ConfinementUnavailableError(fault)
    # A manager opens its socket in a child process, so the caller would get only an `EOFError`.
    multiprocessing.managers.BaseManager.start = _reject_manager  # type: ignore[method-assign]


def _find_python_paths() -> list[Path]:
    """Return the directories of the interpreter, the installed packages and lipkit."""
    libraries = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return _resolve_existing_paths(
        [sys.prefix, sys.base_prefix, *site.getsitepackages(), *libraries, PACKAGE_DIRECTORY]
    )


def _resolve_existing_paths(paths: Sequence[str | Path]) -> list[Path]:
    return [Path(path).resolve() for path in paths if os.path.exists(path)]


def _exclude_paths(root: Path, denied_paths: Sequence[Path]) -> Iterator[Path]:
    """Yield the largest subtrees of `root` that contain none of `denied_paths`."""
    if not any(path.is_relative_to(root) for path in denied_paths):
        yield root
    elif root not in denied_paths:
        for child in root.iterdir():
            if not child.is_symlink():
                yield from _exclude_paths(child, denied_paths)


def _reject_manager(*_args: object, **_kwargs: object) -> None:
    raise PermissionError(errno.EPERM, "A multiprocessing manager needs a socket")
