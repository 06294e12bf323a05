"""A digest of the code on which a cell's output depends, which an unrelated edit leaves alone."""

from collections.abc import Sequence

from nbformat import NotebookNode

from lipkit.notebook.filesystem import compute_sha256
from lipkit.notebook.metadata import get_grade_id, is_test
from lipkit.notebook.static_analysis import find_global_names

from ..hashing import hash_json
from .shared_state import find_written_names


def hash_cell_run(cells: Sequence[NotebookNode], index: int, *other_inputs: object) -> str:
    """Hash the outputs of `cells[index]`, its code, and the earlier code whose names it needs.

    The analysis is static, so it can miss a dependency. The build's stamp covers every cell.
    """
    cell = cells[index]
    candidates = [c.source for c in cells[:index] if c.cell_type == "code" and not is_test(c)]
    needed_names = set(find_global_names(cell.source).reads)
    sources: list[str] = []
    while True:  # a function may read a name that is bound after its definition
        binding_sources = [
            source
            for source in candidates
            if needed_names & (find_global_names(source).binds | find_written_names(source))
        ]
        if binding_sources == sources:
            break
        sources = binding_sources
        needed_names.update(*(find_global_names(source).reads for source in sources))
    outputs = [{**output, "execution_count": None} for output in cell.outputs]
    return hash_json(get_grade_id(cell), sources, cell.source, outputs, other_inputs)


def hash_file_content(content: bytes) -> str:
    """Hash `content` with its line endings normalized, because Git may convert them."""
    return compute_sha256(content.replace(b"\r\n", b"\n"))
