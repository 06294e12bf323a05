"""Benchmarks of this checkout against the first release, which is extracted from git history.

Each measurement runs in a new process, so that the two versions of lipkit do not conflict.
"""

import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from lipkit_grader.config import find_course_root

from .latency import FIRST_FIT_SCRIPT, FIRST_SOLVE_SCRIPT
from .measure import Row, format_duration, format_ratio, measure_call_time

RELEASE_COMMIT = "75f47b3"
WARM_CALL_TEMPLATE = """
import statistics, time, numpy as np, lipkit as lk
x, y = lk.sample(lambda x: np.sin(3 * x[:, 0]) * x[:, 1], {n}, 0.3, seed=11, dim=2)
lk.choose_bound(lk.fit_lipschitz, x[:50], y[:50], n_jobs=1)
times = []
while sum(times) < 3:
    start = time.perf_counter()
    lk.{call}
    times.append(time.perf_counter() - start)
print(statistics.median(times))
"""
# The sample size, the call, and the target speedup.
WARM_CASES = [
    (10_000, "fit_lipschitz(x, y, 0.5)", 4),
    (40_000, "fit_lipschitz(x, y, 0.5)", 7),
    (2_000, "choose_bound(lk.fit_lipschitz, x, y, n_jobs=1)", 3),
]
NO_HISTORY_CELLS = ["needs git history", "", ""]


def compare_with_first_release() -> Iterator[Row]:
    yield ["Work", "lipkit", "Peer", "Its time", "Ratio", "Target"]
    current_root = find_course_root()
    with TemporaryDirectory() as temporary_directory:
        release_root = Path(temporary_directory)
        has_release = _extract_release(release_root)
        for n, call, target in WARM_CASES:
            script = WARM_CALL_TEMPLATE.format(n=n, call=call)
            seconds = float(_run_script(script, current_root))
            comparison = NO_HISTORY_CELLS
            if has_release:
                release_seconds = float(_run_script(script, release_root))
                comparison = _format_comparison(seconds, release_seconds, target)
            label = f"`{call}` in the plane, n = {n:,}"
            yield [label, format_duration(seconds), RELEASE_COMMIT, *comparison]

        label = "Import and first fit, with no compiled code cached"
        seconds = _measure_cold_start(FIRST_FIT_SCRIPT, current_root)
        comparison = NO_HISTORY_CELLS
        if has_release:
            release_seconds = _measure_cold_start(FIRST_FIT_SCRIPT, release_root)
            comparison = _format_comparison(seconds, release_seconds, 1)
        yield [label, format_duration(seconds), RELEASE_COMMIT, *comparison]

        cvxpy_seconds = _measure_cold_start(FIRST_SOLVE_SCRIPT, current_root)
        comparison = _format_comparison(seconds, cvxpy_seconds, None)
        yield [label, format_duration(seconds), "cvxpy", *comparison]


def _extract_release(destination: Path) -> bool:
    """Extract the release's lipkit/ into `destination`. Return False if git lacks that commit."""
    command = ["git", "archive", RELEASE_COMMIT, "lipkit"]
    process = subprocess.run(command, cwd=find_course_root(), capture_output=True)
    if process.returncode != 0:
        return False
    with tarfile.open(fileobj=io.BytesIO(process.stdout)) as archive:
        archive.extractall(destination)
    return True


def _run_script(script: str, root: Path, **environment: str) -> str:
    """Run `script` with the lipkit package in `root`, and return its standard output."""
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=root, env=os.environ | environment, text=True)


def _measure_cold_start(script: str, root: Path) -> float:
    """Return the median time, in seconds, to run `script` with an empty numba cache."""

    def run_with_empty_cache() -> None:
        with TemporaryDirectory() as cache_directory:
            _run_script(script, root, NUMBA_CACHE_DIR=cache_directory)

    return measure_call_time(run_with_empty_cache, 8)[0]


def _format_comparison(seconds: float, peer_seconds: float, target: float | None) -> Row:
    return [format_duration(peer_seconds), *format_ratio(peer_seconds / seconds, target)]
