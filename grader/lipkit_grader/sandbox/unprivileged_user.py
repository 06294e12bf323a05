"""Confinement for a machine that has root access but no Landlock.

The student process runs under an unused user id, so file modes determine what it can read.
"""

import contextlib
import os
import pwd
import secrets
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

CANDIDATE_USER_IDS = range(61_000, 65_000)
WORLD_WRITABLE_DIRECTORIES = ("/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue", "/run/lock")


def choose_unused_user_id() -> int:
    used_ids = {account.pw_uid for account in pwd.getpwall()}
    return secrets.choice([user_id for user_id in CANDIDATE_USER_IDS if user_id not in used_ids])


def switch_user(user_id: int, working_directory: str) -> None:
    """Give `working_directory` to `user_id`, and make that this process's user and only group."""
    for path in (Path(working_directory), *Path(working_directory).rglob("*")):
        os.chown(path, user_id, user_id)
    os.setgroups([])
    os.setgid(user_id)
    os.setuid(user_id)


def is_world_accessible(path: Path) -> bool:
    """Return whether any user can read the file, or traverse the directory, at `path`."""
    required_mode = stat.S_IXOTH if path.is_dir() else stat.S_IROTH
    is_reachable = all(parent.stat().st_mode & stat.S_IXOTH for parent in path.parents)
    return is_reachable and bool(path.stat().st_mode & required_mode)


def find_exposed_paths(
    denied_paths: Sequence[Path], required_paths: Sequence[Path]
) -> Iterator[Path]:
    """Yield the largest world-accessible subtrees of `denied_paths` without `required_paths`."""
    for path in denied_paths:
        if path in required_paths or path.is_symlink():
            continue
        if not path.exists() or not is_world_accessible(path):
            continue
        if any(required.is_relative_to(path) for required in required_paths):
            yield from find_exposed_paths(sorted(path.iterdir()), required_paths)
        else:
            yield path


def remove_user_files(user_id: int, start_timestamp: float) -> None:
    """Remove what `user_id` created in world-writable directories since `start_timestamp`."""
    for directory in filter(os.path.isdir, WORLD_WRITABLE_DIRECTORIES):
        for path in Path(directory).iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = path.lstat()
                if status.st_uid != user_id or status.st_ctime < start_timestamp - 1:
                    continue
                if stat.S_ISDIR(status.st_mode):
                    shutil.rmtree(path)
                else:
                    path.unlink()
