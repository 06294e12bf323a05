"""A script that executes the solution notebooks given as arguments, and moves their sliders.

The installation tests run it with each virtual environment's own interpreter.
"""

import sys
import tempfile
from pathlib import Path

import nbformat

from lipkit.notebook.execution import execute_notebook
from lipkit.notebook.filesystem import read_data_files, write_atomically

MOVE_SLIDERS_TEMPLATE = """
def move_sliders():
    import gc, ipywidgets

    boxes = [box for box in gc.get_objects() if type(box) is ipywidgets.VBox]
    assert len(boxes) >= {figure_count}
    for controls, image in (box.children for box in boxes):
        menu, slider = controls.children[0].children
        previous_html = image.value
        slider.index += -1 if slider.index else 1
        assert image.value.startswith("<img"), image.value
        assert image.value != previous_html, menu.description

move_sliders()
"""


def run_solution(path):
    notebook = nbformat.read(path, 4)
    figure_count = sum(
        cell.cell_type == "code" and "lk.explore(" in cell.source for cell in notebook.cells
    )
    slider_source = MOVE_SLIDERS_TEMPLATE.format(figure_count=figure_count)
    notebook.cells.append(nbformat.v4.new_code_cell(slider_source))
    with tempfile.TemporaryDirectory() as working_directory:
        for name, content in read_data_files(path).items():
            write_atomically(Path(working_directory, name), content)
        execute_notebook(notebook, Path(working_directory))
    # An illustration that could not be drawn outputs a placeholder with this metadata.
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            assert "needs" not in output.get("metadata", {}).get("lipkit", {}), output.data


if __name__ == "__main__":
    for solution_path in map(Path, sys.argv[1:]):
        print(solution_path.stem, flush=True)
        run_solution(solution_path)
