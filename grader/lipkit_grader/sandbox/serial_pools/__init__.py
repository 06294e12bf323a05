"""Replacements for worker pools, which run their tasks serially on the calling thread.

Real pools need semaphores in /dev/shm, which all submissions would share. Their workers would also
bypass callbacks, time limits and the tracing of banned calls, and would draw random numbers in a
nondeterministic order.
"""

import concurrent.futures.process
import concurrent.futures.thread
import multiprocessing.pool

import joblib

from . import executors, joblib_backends, pools


def install_serial_pools() -> None:
    """Replace the pools of the standard library and of joblib in this process."""
    for module, name, replacement in (
        (concurrent.futures, "ProcessPoolExecutor", executors.ProcessPoolExecutor),
        (concurrent.futures, "ThreadPoolExecutor", executors.ThreadPoolExecutor),
        (concurrent.futures.process, "ProcessPoolExecutor", executors.ProcessPoolExecutor),
        (concurrent.futures.thread, "ThreadPoolExecutor", executors.ThreadPoolExecutor),
        (multiprocessing.pool, "Pool", pools.Pool),
        (multiprocessing.pool, "ThreadPool", pools.ThreadPool),
    ):
        setattr(module, name, replacement)
    joblib.register_parallel_backend("threading", joblib_backends.SerialThreadBackend)
    joblib.register_parallel_backend("multiprocessing", joblib_backends.SerialProcessBackend)
    joblib.register_parallel_backend("loky", joblib_backends.SerialProcessBackend)
    # With this default, lipkit's own functions copy no task unless the caller passes `n_jobs`.
    joblib.parallel_config(n_jobs=1)
