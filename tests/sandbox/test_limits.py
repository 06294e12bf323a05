"""The accounting of CPU time and memory."""

from lipkit_grader.sandbox import resource_monitor
from lipkit_grader.sandbox.client import Sandbox
from lipkit_grader.sandbox.protocol import WorkerSettings
from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde,
    autograde_answer,
    get_total_score,
    make_assignment,
    make_submission,
)

CALLBACK_LOOP_TEMPLATE = """
import time
def f(callback):
    start = time.process_time()
    while time.process_time() < start + {cpu_seconds}:
        callback(1)
    return 2
"""
LARGE_ALLOCATION = "\nimport time\nlarge_array = np.ones(10**8)\ntime.sleep(5)"


def test_callback_time_is_only_partly_charged(tmp_path):
    short_loop = CALLBACK_LOOP_TEMPLATE.format(cpu_seconds=0.6)
    long_loop = CALLBACK_LOOP_TEMPLATE.format(cpu_seconds=600)
    assignment = make_assignment(tmp_path, "pass", short_loop, ["assert f(abs) == 2"])
    submissions = {
        "short": make_submission(assignment, short_loop),
        "long": make_submission(assignment, long_loop),
    }
    results = autograde(submissions, assignment, part_seconds=0.3)
    assert get_total_score(results["short"]) == POINTS_PER_TEST
    assert get_total_score(results["long"]) == 0


def test_monitor_limits_memory_if_the_kernel_does_not(tmp_path, monkeypatch):
    unlimited_settings = WorkerSettings(
        memory_bytes=2**35, file_size_bytes=2**30, part_timeout_seconds=10, confinement=None
    )
    monkeypatch.setattr(resource_monitor, "KERNEL_LIMITS_MEMORY", False)
    monkeypatch.setattr(Sandbox, "_build_worker_settings", lambda _: unlimited_settings)
    answer = "def f(x):\n    return 2 * x"
    assignment = make_assignment(tmp_path, "import numpy as np", answer, ["assert f(2) == 4"])
    result = autograde_answer(assignment, answer + LARGE_ALLOCATION, memory_mb=600, confined=False)
    assert get_total_score(result) == POINTS_PER_TEST
    assert "too much memory" in result.notes[0]
