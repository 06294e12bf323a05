"""The choice between a cell's stored outputs and those of a new run, so that a build is stable.

A stored output is retained if it looks the same as the new one. It is also retained if its cell's
inputs are unchanged, and it differs only where two new runs differ, as a timing does.
"""

import base64
import io
from collections.abc import Callable, Mapping
from typing import Any

from nbformat import NotebookNode
from PIL import Image, ImageChops

from lipkit.notebook.metadata import get_grade_id, get_lipkit_metadata, is_test

from .cell_inputs import hash_cell_run, hash_file_content

RUN_DIGEST_KEY = "run_digest"  # in `metadata.lipkit` of a solution cell whose output may vary
PNG_MIME_TYPE = "image/png"
MAX_CHANNEL_DIFFERENCE = 8  # of 255; rounding errors change the antialiasing by less


def retain_stored_outputs(
    nb: NotebookNode,
    stored: NotebookNode,
    data_files: Mapping[str, bytes],
    execute_first_cells: Callable[[int], NotebookNode],
) -> None:
    """Put back into the executed `nb` the outputs of `stored`, its earlier state, that still hold.

    `execute_first_cells(cell_count)` returns a second run of the first cells of `nb`.
    """
    stored_indices = {get_grade_id(cell): index for index, cell in enumerate(stored.cells)}
    unexplained = {}  # the stored outputs of cells whose inputs are unchanged, by index in `nb`
    for index, cell in enumerate(nb.cells):
        if cell.cell_type != "code":
            continue
        stored_index = stored_indices[get_grade_id(cell)]
        stored_cell = stored.cells[stored_index]
        digest = get_lipkit_metadata(stored_cell).get(RUN_DIGEST_KEY)
        if have_equal_outputs(cell, stored_cell):
            cell.outputs = stored_cell.outputs
        elif digest and digest == _hash_run(stored, stored_index, data_files):
            unexplained[index] = stored_cell.outputs
    if not unexplained:
        return
    second_run = execute_first_cells(max(unexplained) + 1)
    for index, old in unexplained.items():
        new, repeated = nb.cells[index].outputs, second_run.cells[index].outputs
        if len(old) == len(new) == len(repeated) and all(
            map(_differs_by_noise, old, new, repeated)
        ):
            nb.cells[index].outputs = old


def record_run_digests(nb: NotebookNode, data_files: Mapping[str, bytes]) -> None:
    """Store the digest of each output of `nb` that the students' copy has not reproduced."""
    for index, cell in enumerate(nb.cells):
        metadata = get_lipkit_metadata(cell)
        if cell.get("outputs") and not is_test(cell) and not metadata.get("output_digest"):
            cell.metadata["lipkit"] = {**metadata, RUN_DIGEST_KEY: _hash_run(nb, index, data_files)}


def have_equal_outputs(cell: NotebookNode, other: NotebookNode) -> bool:
    """Return whether the cells' outputs are equal, apart from execution counts and PNG encoding."""
    return len(cell.outputs) == len(other.outputs) and all(
        _differs_by_noise(output, other_output, other_output)
        for output, other_output in zip(cell.outputs, other.outputs)
    )


def set_execution_count(cell: NotebookNode, count: int | None) -> None:
    for node in (cell, *cell.outputs):
        if "execution_count" in node:
            node.execution_count = count


def _hash_run(nb: NotebookNode, index: int, data_files: Mapping[str, bytes]) -> str:
    data_digests = {name: hash_file_content(content) for name, content in data_files.items()}
    return hash_cell_run(nb.cells, index, data_digests)


def _differs_by_noise(old: Any, new: Any, repeated: Any, key: str = "") -> bool:
    """Return whether the JSON value `old` equals `new` wherever `repeated` equals `new`."""
    if key == "execution_count" or old == new:
        return True
    if all(isinstance(value, dict) for value in (old, new, repeated)):
        return old.keys() == new.keys() == repeated.keys() and all(
            _differs_by_noise(old[name], new[name], repeated[name], name) for name in old
        )
    if not all(isinstance(value, str) for value in (old, new, repeated)):
        return new != repeated
    if key == PNG_MIME_TYPE:
        return new != repeated or _have_equal_pixels(old, new)
    words = [value.split() for value in (old, new, repeated)]
    return (
        new != repeated
        and len(set(map(len, words))) == 1
        and all(old_word == word or word != other for old_word, word, other in zip(*words))
    )


def _have_equal_pixels(*encoded_images: str) -> bool:
    try:
        first, second = (
            Image.open(io.BytesIO(base64.b64decode(text))).convert("RGBA")
            for text in encoded_images
        )
    except (ValueError, OSError):
        return False
    if first.size != second.size:
        return False
    return max(ImageChops.difference(first, second).tobytes()) <= MAX_CHANNEL_DIFFERENCE
