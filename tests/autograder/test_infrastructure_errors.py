"""After a failure of the machine, a submission is retried or held, and never loses points."""

import os
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest

from lipkit_grader.sandbox import resource_monitor
from lipkit_grader.sandbox.session import Session
from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde_answer,
    get_total_score,
    make_assignment,
)

# This answer creates a file named for its pid, and then waits until the file "resume" exists.
BLOCKING_ANSWER = """
import os, time
def f(x):
    open(f"pid-{os.getpid()}", "w").close()
    while not os.path.exists("resume"):
        time.sleep(0.002)
    return 2 * x
"""
KILL_FAULTS = {
    "snapshot": lambda snapshot, monitor: snapshot.kill(),
    "student process": lambda snapshot, monitor: psutil.Process(monitor.student_pid).kill(),
    "test process": lambda snapshot, monitor: psutil.Process(monitor.test_pid).kill(),
}


@pytest.fixture
def assignment(tmp_path):
    answer_source = "def f(x):\n    return 2 * x"
    return make_assignment(tmp_path, "import numpy as np", answer_source, ["assert f(2) == 4"])


def autograde_with_fault(assignment, monkeypatch, inject_fault, fault_count=1, **limits):
    """Autograde `BLOCKING_ANSWER`, and return the result and the number of sessions.

    In the first `fault_count` sessions, `inject_fault(snapshot, monitor)` is called while the
    answer runs. The answer then resumes only if that call returns True.
    """
    original_init, threads = Session.__init__, []

    def control_session(monitor, session_index):
        directory = Path(monitor.working_directory)
        while not (pid_files := [n for n in os.listdir(directory) if n.startswith("pid-")]):
            time.sleep(0.005)
        snapshot_pid = int(pid_files[0].removeprefix("pid-"))
        if session_index >= fault_count or inject_fault(psutil.Process(snapshot_pid), monitor):
            (directory / "resume").open("w").close()

    def initialize_session(session, *args):
        original_init(session, *args)
        thread = threading.Thread(target=control_session, args=(session.monitor, len(threads)))
        threads.append(thread)
        thread.start()

    monkeypatch.setattr(Session, "__init__", initialize_session)
    result = autograde_answer(assignment, BLOCKING_ANSWER, **limits)
    for thread in threads:
        thread.join()
    return result, len(threads)


@pytest.mark.parametrize("process_name", KILL_FAULTS)
def test_killed_process_is_retried(assignment, monkeypatch, process_name):
    result, session_count = autograde_with_fault(assignment, monkeypatch, KILL_FAULTS[process_name])
    assert (get_total_score(result), result.notes, session_count) == (POINTS_PER_TEST, [], 2)


@pytest.mark.slow
def test_persistent_failure_holds_the_submission_and_notes_its_cause(assignment, monkeypatch):
    kill_snapshot = KILL_FAULTS["snapshot"]
    result, _ = autograde_with_fault(assignment, monkeypatch, kill_snapshot, fault_count=99)
    assert result.notebook is None
    assert "killed" in result.notes[0]


def test_suspension_does_not_count_toward_the_time_limit(assignment, monkeypatch):
    def pause_snapshot(snapshot, _monitor):
        snapshot.suspend()
        time.sleep(4.5)
        snapshot.resume()
        return True

    result, session_count = autograde_with_fault(
        assignment, monkeypatch, pause_snapshot, part_seconds=2
    )
    assert (get_total_score(result), session_count) == (POINTS_PER_TEST, 1)


@pytest.mark.slow
def test_stalled_session_is_retried(assignment, monkeypatch):
    monkeypatch.setattr(resource_monitor, "STALL_MARGIN_SECONDS", 1)
    limits = dict.fromkeys(("part_seconds", "cell_seconds", "added_cell_seconds"), 2)
    result, session_count = autograde_with_fault(
        assignment, monkeypatch, lambda snapshot, _monitor: snapshot.suspend(), **limits
    )
    assert (get_total_score(result), session_count) == (POINTS_PER_TEST, 2)


@pytest.mark.slow
def test_full_disk_holds_the_submission(assignment, tmp_path, monkeypatch):
    mount_point = tmp_path / "small_disk"
    mount_point.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "none", mount_point]).returncode:
        pytest.skip("requires permission to mount a tmpfs")
    try:
        monkeypatch.setenv("TMPDIR", str(mount_point))
        answer_source = "def f(x):\n    np.savetxt('log', np.ones(10**4))\n    return 2 * x"
        result = autograde_answer(assignment, answer_source)
    finally:
        # Snapshot processes that were sent SIGKILL may not have exited yet.
        subprocess.run(["umount", "--lazy", mount_point], check=True)
    assert result.notebook is None
    assert "disk is full" in result.notes[0]
