"""`lipkit site`: the course's static website.

Assignments enter the site only as the files that `lipkit release` gives to students.
"""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import nbformat
from markupsafe import Markup
from nbformat import NotebookNode

from lipkit.notebook.index_page import DEFAULT_TITLE
from lipkit.notebook.metadata import get_max_points
from lipkit.notebook.outline import get_header_field

from ..authoring.build import find_solution_paths, generate_course_files
from ..authoring.course_settings import load_course_settings
from ..authoring.wheel import write_wheel
from ..config import load_config
from .fragments import TEMPLATE_DIRECTORY, create_renderer, get_title, render_fragment
from .output import sync_directory
from .pages import PAGE_NAMES, PageConverter, parse_page
from .sphinx_build import FRONT_PAGE_NAME, build_pages

NAVIGATION_TEMPLATE = """
.. toctree::
   :hidden:

   Syllabus <self>
   students

.. toctree::
   :hidden:
   :caption: Assignments

   {assignment_pages}

.. toctree::
   :hidden:
   :caption: Reference

   glossary
   library
   api
"""
FRAGMENT_DIRECTIVE = ".. fragment::\n"


class AssignmentRow(NamedTuple):
    """One row of the syllabus's table. The text fields are Markdown, except `name`."""

    name: str
    title: str
    prerequisites: str
    time: str
    points: float
    deadline: str
    thumbnail_url: str


def write_site(
    root: Path, names: list[str], output_directory: Path, log: Callable[[str], None]
) -> None:
    """Write the site, with the built assignments in `names` or else all, to `output_directory`."""
    settings = load_course_settings(root)
    title = settings.title or DEFAULT_TITLE
    converter = PageConverter(root, log)
    pages = {name: converter.convert_file(path) for path, name in PAGE_NAMES.items()}
    downloads = converter.contents

    rows = []
    for path in find_solution_paths(root, names):
        name = path.stem
        files = generate_course_files([path], load_config(root))
        files = {key: content for key, content in files.items() if key.startswith(f"{name}/")}
        downloads |= {f"assignments/{key}": content for key, content in files.items()}
        notebook = nbformat.reads(files[f"{name}/{path.name}"].decode(), 4)
        pages[f"assignments/{name}"] = render_assignment(name, notebook, files)
        rows.append(_create_row(name, notebook))

    with tempfile.TemporaryDirectory() as directory:
        wheel_path = write_wheel(root, names, Path(directory))
        downloads[wheel_path.name] = wheel_path.read_bytes()
    install_box = render_fragment("install.html", wheel_name=wheel_path.name)
    generated_blocks = {
        "assignments": render_fragment("assignment_table.html", rows=rows),
        "install": install_box,
    }
    pages[FRONT_PAGE_NAME] = render_fragment(
        "front_page.html",
        title=title,
        instructor=settings.instructor,
        syllabus=_fill_placeholders(pages[FRONT_PAGE_NAME], generated_blocks),
    )
    pages["students"] = pages["students"].replace("<h2>", f"{install_box}<h2>", 1)

    site_files, warnings = build_pages(title, _create_sphinx_sources(pages))
    if warnings:
        log(warnings.rstrip())
    # Without .nojekyll, GitHub Pages does not serve _static/.
    sync_directory(output_directory, site_files | downloads | {".nojekyll": b""})


def render_assignment(name: str, notebook: NotebookNode, files: dict[str, bytes]) -> str:
    """Return the page of the students' `notebook`. `files` has it and its data, under `name`/."""
    notebook_url = f"{name}/{name}.ipynb"
    return render_fragment(
        "assignment.html",
        renderer=create_renderer(notebook, files),
        notebook_url=notebook_url,
        data_urls=sorted(files.keys() - {notebook_url}),
    )


def _create_row(name: str, notebook: NotebookNode) -> AssignmentRow:
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    images = [
        output.data["image/png"] for output in outputs if "image/png" in output.get("data", {})
    ]
    return AssignmentRow(
        name=name,
        title=get_title(notebook, name),
        prerequisites=get_header_field(notebook, "You need"),
        time=get_header_field(notebook, "Time").partition(" (")[0],
        points=sum(map(get_max_points, notebook.cells)),
        deadline=get_header_field(notebook, "Due"),
        thumbnail_url=f"data:image/png;base64,{images[0].strip()}" if images else "",
    )


def _fill_placeholders(html: str, blocks: dict[str, Markup]) -> Markup:
    """Replace each paragraph `{{ NAME }}` with `blocks[NAME]`. Append any block that has none."""
    for name, block in blocks.items():
        before, *after = re.split(rf"<p>{{{{ *{name} *}}}}</p>", html, maxsplit=1)
        html = "".join([before, block, *after])
    return Markup(html)


def _create_sphinx_sources(pages: dict[str, str]) -> dict[str, str]:
    """Return an HTML fragment and a document that includes it for each of `pages`, by path."""
    sources = {"api.rst": (TEMPLATE_DIRECTORY / "api.rst").read_text("utf-8")}
    for name, html in pages.items():
        sources[f"{name}.html"] = str(parse_page(html, default_title=Path(name).name))
        sources[f"{name}.rst"] = FRAGMENT_DIRECTIVE
    assignment_pages = "\n   ".join(name for name in pages if name.startswith("assignments/"))
    sources[f"{FRONT_PAGE_NAME}.rst"] += NAVIGATION_TEMPLATE.format(
        assignment_pages=assignment_pages
    )
    return sources
