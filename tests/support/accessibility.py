"""An accessibility audit of a Playwright page, with axe-core."""

from axe_playwright_python.sync_playwright import Axe

SERIOUS_IMPACTS = ("serious", "critical")


def find_serious_violations(page):
    """Return one line for each element of `page` that has a serious or critical violation."""
    return [
        f"{violation['id']}: {node['html'][:200]} ({node['failureSummary']})"
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in SERIOUS_IMPACTS
        for node in violation["nodes"]
    ]
