"""pytest configuration for tests/ and for the notebooks in solutions/."""

import matplotlib
import pytest

matplotlib.use("Agg")

pytest_plugins = [
    "tests.support.browser",
    "tests.support.gradebook_fixtures",
    "tests.support.sandbox_fixtures",
    "tests.support.student_fixtures",
    "tests.support.web_fixtures",
]

# Prefixes of the node ids that take longest, in descending order. They are scheduled first, so that
# no xdist worker starts a long file while the others are about to finish.
LONGEST_PREFIXES = (
    "tests/distribution/test_installation.py",
    "tests/checks/test_mutation.py",
    "tests/compatibility/test_notebooks.py",
    "tests/autograder/test_correct_answers.py",
    "tests/checks/test_sample_answers.py",
    "tests/platforms/",
    "tests/test_",
    "tests/cli/",
    "tests/web/",
    "tests/autograder/",
    "solutions/",
    "tests/authoring/",
    "tests/gradebook/",
)


def pytest_collectstart(collector):
    """Make nbval ignore stderr, where progress bars are written. It already ignores images."""
    if collector.path.suffix == ".ipynb" and hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)


def get_schedule_rank(item):
    ranks = (rank for rank, prefix in enumerate(LONGEST_PREFIXES) if item.nodeid.startswith(prefix))
    return next(ranks, len(LONGEST_PREFIXES))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run each file on one xdist worker, because its items share a kernel or fixtures."""
    items.sort(key=get_schedule_rank)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))
