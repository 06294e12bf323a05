"""The operations that confinement denies, under each Landlock ABI version up to the kernel's."""

import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import PACKAGE_DIRECTORY
from lipkit_grader.autograder import batch
from lipkit_grader.sandbox import isolation, landlock, unprivileged_user
from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde_answer,
    get_answer_cell,
    get_total_score,
    make_assignment,
)

CORRECT_ANSWER = "def f(x):\n    return 2 * x"
# This answer prints each operation that is allowed. The test creates every file, port and process
# that it names.
PROBE_TEMPLATE = """
import ctypes, fcntl, os, signal, socket, struct, subprocess
pid = {target_pid}
def trigger_sigio(set_owner):
    receiver, sender = socket.socketpair()
    set_owner(receiver)
    fcntl.fcntl(receiver, fcntl.F_SETFL, os.O_ASYNC)
    sender.send(b"x")
def call_openat2():
    how = struct.pack("QQQ", os.O_TRUNC, 0, 0)
    path = {readable_path!r}.encode()
    if ctypes.CDLL(None).syscall(437, -100, path, how, ctypes.c_size_t(24)) < 0:
        raise OSError
operations = dict(
    read=lambda: open({solution_path!r}).read(),
    list_directory=lambda: os.listdir(os.path.dirname({solution_path!r})),
    write=lambda: open({solution_path!r} + ".new", "w"),
    append=lambda: open({readable_path!r}, "a"),
    truncate=lambda: os.truncate({readable_path!r}, 0),
    truncate_read_only=lambda: os.open({readable_path!r}, os.O_RDONLY | os.O_TRUNC),
    truncate_no_access=lambda: os.open({readable_path!r}, os.O_ACCMODE | os.O_TRUNC),
    openat2=call_openat2,
    link=lambda: os.link({solution_path!r}, "key"),
    tcp=lambda: socket.create_connection(("127.0.0.1", {port}), 1),
    udp=lambda: socket.socket(type=socket.SOCK_DGRAM),
    setsid=os.setsid,
    kill=lambda: os.kill(pid, signal.SIGTERM),
    set_owner=lambda: trigger_sigio(lambda s: fcntl.fcntl(s, fcntl.F_SETOWN, pid)),
    set_owner_ex=lambda: trigger_sigio(lambda s: fcntl.fcntl(s, 15, struct.pack("ii", 1, pid))),
    ioctl_owner=lambda: trigger_sigio(lambda s: fcntl.ioctl(s, 0x8901, struct.pack("i", pid))),
    set_scheduler=lambda: os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0)),
    read_environment=lambda: open("/proc/{target_pid}/environ").read(),
)
for name, operation in operations.items():
    try:
        operation()
        print("allowed", name)
    except OSError:
        pass
os.chmod({solution_path!r}, 0o777)
print("tried", len(operations), os.environ.get("CANARY"), open({readable_path!r}).read())
subprocess.Popen(["sleep", "86398"])
def f(x):
    os.makedirs("a/b")
    open("a/b/log", "w").write("fine")
    return 2 * x
"""
# The kernel of RHEL 9 reports ABI version 6, but rejects a ruleset with the signal scope.
RHEL_9_SIMULATION = """
import py_landlock
def create_ruleset(attributes, create_real_ruleset=py_landlock.create_ruleset):
    if attributes.scoped & 0b10:
        raise py_landlock.RulesetError("EINVAL")
    return create_real_ruleset(attributes)
py_landlock.create_ruleset = create_ruleset
py_landlock.get_abi_version = lambda: 6
"""


@pytest.fixture
def assignment(tmp_path):
    return make_assignment(tmp_path / "course", "pass", "def f(x): pass", ["assert f(2) == 4"])


@pytest.mark.parametrize(
    "abi_version", [1, *(pytest.param(v, marks=pytest.mark.slow) for v in (2, 3, 4, 5)), 6]
)
def test_confinement_denies_access_outside_the_session(
    assignment, tmp_path, monkeypatch, abi_version
):
    if landlock.get_abi_version() < abi_version:
        pytest.skip(f"the kernel does not support Landlock ABI version {abi_version}")
    monkeypatch.setattr(landlock, "get_abi_version", lambda: abi_version)
    monkeypatch.setenv("CANARY", "the instructor's")
    library_directory = tmp_path / "site-packages"  # readable, since it has this name on sys.path
    library_directory.mkdir()
    readable_path = library_directory / "module.txt"
    readable_path.write_text("intact")
    monkeypatch.syspath_prepend(library_directory)
    original_mode = assignment.path.stat().st_mode

    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as target_process,
    ):
        answer_source = PROBE_TEMPLATE.format(
            solution_path=str(assignment.path),
            readable_path=str(readable_path),
            port=server.getsockname()[1],
            target_pid=target_process.pid,
        )
        result = autograde_answer(assignment, answer_source)
        assert target_process.poll() is None

    assert [output.text for output in get_answer_cell(result).outputs] == ["tried 18 None intact\n"]
    assert get_total_score(result) == POINTS_PER_TEST
    assert assignment.path.stat().st_mode == original_mode
    command_lines = [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]
    assert ["sleep", "86398"] not in command_lines


def test_grading_without_landlock_or_root_requires_unconfined_mode(assignment, monkeypatch):
    monkeypatch.setattr(landlock, "get_abi_version", lambda: 0)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(UsageError, match="--unconfined"):
        autograde_answer(assignment, CORRECT_ANSWER)
    result = autograde_answer(assignment, CORRECT_ANSWER, confined=False)
    assert get_total_score(result) == POINTS_PER_TEST


def test_grading_without_landlock_rejects_a_world_readable_course(assignment, monkeypatch):
    monkeypatch.setattr(landlock, "get_abi_version", lambda: 0)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(unprivileged_user, "is_world_accessible", lambda path: True)
    with pytest.raises(UsageError, match=f"chmod o-rwx {assignment.path.parents[2]}"):
        autograde_answer(assignment, CORRECT_ANSWER)


def test_kernel_that_overstates_its_abi_version_gets_confined_grading(assignment, monkeypatch):
    if landlock.get_abi_version() < 5:
        pytest.skip("requires Landlock ABI version 5")
    for name in ("create_ruleset", "get_abi_version"):  # so that each is restored afterwards
        monkeypatch.setattr(f"py_landlock.{name}", getattr(sys.modules["py_landlock"], name))
    exec(RHEL_9_SIMULATION, {})
    monkeypatch.setattr(batch, "_collect_import_statements", lambda _: [RHEL_9_SIMULATION])
    result = autograde_answer(assignment, f"open({str(assignment.path)!r})\n{CORRECT_ANSWER}")
    assert get_total_score(result) == POINTS_PER_TEST
    assert "PermissionError" in get_answer_cell(result).outputs[0].evalue


@pytest.mark.skipif(not landlock.get_abi_version(), reason="requires Landlock")
def test_grading_stops_if_an_allowed_path_is_refused(assignment, monkeypatch):
    """On a Docker Desktop bind mount, the kernel accepts a path's rule but does not apply it."""
    select_confinement = isolation.select_confinement

    def select_without_package_rule(denied_paths):
        confinement = select_confinement(denied_paths)
        confinement.readable_paths.remove(str(PACKAGE_DIRECTORY))
        return confinement

    monkeypatch.setattr(isolation, "select_confinement", select_without_package_rule)
    with pytest.raises(UsageError, match=f"(?s){PACKAGE_DIRECTORY}.*bind mount.*/mnt/c"):
        autograde_answer(assignment, CORRECT_ANSWER)


def test_macos_user_is_directed_to_the_dev_container(assignment, monkeypatch):
    monkeypatch.setattr(isolation, "sys", SimpleNamespace(platform="darwin"))
    with pytest.raises(UsageError, match=r"\.devcontainer"):
        autograde_answer(assignment, CORRECT_ANSWER)
