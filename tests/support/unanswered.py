"""The assertions on a students' notebook that has been run without any answer."""

from lipkit.notebook.metadata import is_test

# JupyterLab runs these, and a kernel without a browser runs the other assignments.
BROWSER_ASSIGNMENT_NAMES = ("00_warmup", "homework")


def count_images(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def assert_unanswered_run_is_clean(released, executed):
    """Assert that each cell ran without an error, drew its figures, and attempted no check."""
    for released_cell, cell in zip(released.cells, executed.cells, strict=True):
        if cell.cell_type != "code":
            continue
        assert cell.execution_count, cell.id
        assert not [output for output in cell.outputs if output.output_type == "error"], cell.id
        assert count_images(cell.outputs) >= count_images(released_cell.outputs), cell.id
        if is_test(cell):
            panels = [output.get("metadata", {}).get("lipkit", {}) for output in cell.outputs]
            outcomes = {outcome for panel in panels for outcome in panel.get("outcomes", [])}
            assert outcomes == {"not attempted"}, cell.id
