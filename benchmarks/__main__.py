"""`python -m benchmarks [SECTION ...]` prints the tables in docs/benchmarks.md."""

import compileall
import sys
from collections.abc import Iterable

import lipkit as lk
from lipkit.notebook.filesystem import PACKAGE_DIRECTORY

from . import commands, coverage, first_release, fits, grading, latency, marking
from .measure import Row

# Each function yields the header of its table, and then the rows.
SECTIONS = {
    "fits": fits.compare_with_peers,
    "growth": fits.measure_growth,
    "norms": fits.compare_norms,
    "band": fits.compare_band_with_fit,
    "coverage": coverage.measure_coverage,
    "release": first_release.compare_with_first_release,
    "waiting": latency.measure_latency,
    "commands": commands.measure_commands,
    "grading": grading.compare_with_nbgrader,
    "class": grading.measure_class_sizes,
    "marking": marking.measure_marking,
}


def print_markdown_table(rows: Iterable[Row]) -> None:
    for index, row in enumerate(rows):
        print(f"| {' | '.join(row)} |", flush=True)
        if index == 0:
            print("|---" * len(row) + "|")


def main() -> None:
    section_names = sys.argv[1:] or list(SECTIONS)
    if unknown_names := set(section_names) - set(SECTIONS):
        sys.exit(f"No section {', '.join(unknown_names)}. Choose from: {', '.join(SECTIONS)}.")
    compileall.compile_dir(PACKAGE_DIRECTORY, quiet=1)
    lk.warm_up()
    for name in section_names:
        print(f"\n### {name.capitalize()}\n")
        print_markdown_table(SECTIONS[name]())


if __name__ == "__main__":
    main()
