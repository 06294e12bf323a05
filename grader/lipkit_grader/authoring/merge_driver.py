"""Git's merge driver for solution notebooks, which .gitconfig runs with the paths `%O %A %B`.

nbdime merges what the authors wrote. What a build wrote never conflicts: a cell takes it from the
side that changed it, or else from the local side, and the next build brings it up to date.
"""

import sys
from pathlib import Path
from typing import Any

import nbformat
from nbdime import merge_notebooks
from nbformat import NotebookNode

BuildResults = tuple[list[NotebookNode], int | None, Any]  # outputs, execution count and digests


def merge_files(base_path: Path, local_path: Path, remote_path: Path) -> bool:
    """Write the merged notebook to `local_path`, and return whether it has a conflict."""
    notebooks = [
        nbformat.read(path, 4) if path.stat().st_size else nbformat.v4.new_notebook()
        for path in (base_path, local_path, remote_path)
    ]
    base, local, remote = map(_pop_build_results, notebooks)
    merged, decisions = merge_notebooks(*notebooks)
    for cell in merged.cells:
        key = _get_cell_key(cell)
        is_local_newer = key in local and (key not in remote or local[key] != base.get(key))
        if cell.cell_type == "code" and (results := (local if is_local_newer else remote).get(key)):
            cell.outputs, cell.execution_count, digests = results
            if digests:
                cell.metadata["lipkit"] = digests
    nbformat.write(merged, local_path)
    return any(decision.conflict for decision in decisions)


def _get_cell_key(cell: NotebookNode) -> str:
    return cell.get("id") or cell.source


def _pop_build_results(nb: NotebookNode) -> dict[str, BuildResults]:
    results = {}
    for cell in nb.cells:
        if cell.cell_type == "code":
            digests = cell.metadata.pop("lipkit", None)
            results[_get_cell_key(cell)] = cell.outputs, cell.execution_count, digests
            cell.outputs, cell.execution_count = [], None
    return results


if __name__ == "__main__":
    sys.exit(int(merge_files(*map(Path, sys.argv[1:]))))
