"""Time limits on a student's code, in the grader and in `lipkit check`.

A limit counts CPU time plus the durations passed to `time.sleep`. Wall-clock time is not counted,
so a busy or suspended machine does not affect a score.
"""

import _thread
import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

CHECK_INTERVAL_SECONDS = 0.05
GRACE_PERIOD_SECONDS = 2.0  # compiled code is killed this long after the deadline
MAX_INTERRUPTS = 20  # code that catches the exception more often than this is killed
CALLBACK_REFUND_FRACTION = 0.9
ORIGINAL_SLEEP = time.sleep  # `CpuTimer.start_countdown` replaces `time.sleep`


class CpuTimer:
    """Raises `exception_type` in code that exceeds its time limit.

    It uses process-wide signals, so a process can use only one instance.
    """

    def __init__(self, exception_type: type[BaseException]) -> None:
        self._exception_type = exception_type
        self._has_interval_timers = hasattr(signal, "setitimer")  # Windows has none
        self._polling_thread: threading.Thread | None = None
        self._deadline = float("inf")  # a value of `time.process_time()`
        self._interrupts_enabled = False
        self._interrupt_count = 0

    def start_countdown(self, timeout_seconds: float) -> None:
        self._deadline = time.process_time() + timeout_seconds
        self._interrupt_count = 0
        time.sleep = self._charge_and_sleep  # type: ignore[assignment]
        if self._has_interval_timers:
            signal.signal(signal.SIGPROF, lambda *_: self._check_deadline())
            signal.setitimer(signal.ITIMER_PROF, CHECK_INTERVAL_SECONDS, CHECK_INTERVAL_SECONDS)
        elif self._polling_thread is None:
            signal.signal(signal.SIGTERM, lambda *_: self._check_deadline())
            self._polling_thread = threading.Thread(target=self._poll_deadline, daemon=True)
            self._polling_thread.start()
        self._schedule_kill()

    def enable_interrupts(self) -> contextlib.AbstractContextManager[None]:
        """Return a context in which the exception is raised after the deadline."""
        return self._set_interrupts_enabled(True)

    @contextlib.contextmanager
    def suspend_for_callback(self) -> Iterator[None]:
        """Disable interrupts during a call to the test process, so no message is truncated.

        The call would take much less time in a notebook, so most of its CPU time is refunded.
        """
        self._check_deadline()
        start_time = time.process_time()
        with self._set_interrupts_enabled(False):
            yield
        self._deadline += CALLBACK_REFUND_FRACTION * (time.process_time() - start_time)
        self._schedule_kill()

    def _poll_deadline(self) -> None:
        """Run the handler of SIGTERM in the main thread whenever the deadline has passed."""
        while True:
            ORIGINAL_SLEEP(CHECK_INTERVAL_SECONDS)
            if time.process_time() > self._deadline:
                _thread.interrupt_main(signal.SIGTERM)

    def _schedule_kill(self) -> None:
        if not self._has_interval_timers:
            return
        # A Python signal handler cannot interrupt compiled code, but the default action of
        # SIGVTALRM terminates the process.
        remaining_seconds = max(self._deadline - time.process_time(), 0.0)
        signal.setitimer(signal.ITIMER_VIRTUAL, remaining_seconds + GRACE_PERIOD_SECONDS)

    @contextlib.contextmanager
    def _set_interrupts_enabled(self, enabled: bool) -> Iterator[None]:
        previous, self._interrupts_enabled = self._interrupts_enabled, enabled
        try:
            yield
        finally:
            self._interrupts_enabled = previous

    def _check_deadline(self) -> None:
        if self._interrupts_enabled and time.process_time() > self._deadline:
            self._interrupt_count += 1
            if self._interrupt_count > MAX_INTERRUPTS:
                os._exit(1)
            raise self._exception_type("this took too long")

    def _charge_and_sleep(self, seconds: float) -> None:
        if threading.current_thread() is threading.main_thread():
            self._deadline -= seconds
            self._check_deadline()
        ORIGINAL_SLEEP(seconds)
