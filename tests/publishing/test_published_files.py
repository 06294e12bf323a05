"""Tests of one site and one set of worked solutions, as files and in a browser."""

import contextlib
import io
import re
import sys
import tempfile
import zipfile
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from playwright.sync_api import expect

import lipkit
from lipkit.cli.main import main
from lipkit.notebook.execution import execute_notebook
from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.publishing.fragments import parse_html
from lipkit_grader.publishing.output import sync_directory
from tests.publishing import sample_course
from tests.publishing.sample_course import ANSWER_TOKENS, LESSON_TOKEN, NAME, PRIVATE_TOKENS
from tests.support.accessibility import find_serious_violations
from tests.support.browser import requires_browser
from tests.support.course import EXTENSION_NAME, REPOSITORY_ROOT

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")]

PHONE_VIEWPORT = {"width": 390, "height": 800}
SAMPLE_PAGE = f"site/assignments/{NAME}.html"
SAMPLE_SOLUTIONS = f"worked/{NAME}/{NAME}-solutions"
# The students' guide has no kind of element that these pages lack.
PAGES = [
    *(f"site/{name}.html" for name in ("index", "glossary", "library", "api")),
    "site/search.html?q=secant",
    SAMPLE_PAGE,
    f"site/assignments/{EXTENSION_NAME}.html",
    f"{SAMPLE_SOLUTIONS}.html",
]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """The sample course, published over a site that had another assignment and a CNAME file."""
    root = sample_course.write_sample_course(tmp_path_factory.mktemp("course"))
    sync_directory(
        root / "site", {f"assignments/{sample_course.UNNAMED_NAME}.html": b"unreleased0"}
    )
    write_atomically(root / "site" / "CNAME", "the instructor's file")
    with contextlib.chdir(root), contextlib.redirect_stdout(io.StringIO()) as stdout:
        assert main(["site", "03", "20", "--out", "site"]) == 0
        assert main(["solutions", "20", "--out", "worked"]) == 0
    return SimpleNamespace(
        root=root,
        stdout=stdout.getvalue(),
        site_files=read_files(root / "site"),
        solution_files=read_files(root / "worked"),
    )


def read_files(directory):
    """Return the content of each file in `directory`, and of each member of a wheel, by path."""
    files = {}
    for path in filter(lambda path: path.is_file(), directory.rglob("*")):
        files[path.relative_to(directory).as_posix()] = path.read_bytes()
        if path.suffix == ".whl":
            with zipfile.ZipFile(path) as wheel:
                files |= {f"wheel/{name}": wheel.read(name) for name in wheel.namelist()}
    return files


def find_texts(files, texts):
    """Return each pair of a path and one of `texts` that is in that path or its content."""
    return {
        (path, text)
        for path, content in files.items()
        for text in texts
        if text in path or text.encode() in content
    }


def open_page(page, course, relative_url):
    page.goto(f"{course.root.as_uri()}/{relative_url}")


def test_commands_build_on_demand_and_print_no_warning(course):
    assert f"Building {NAME}" in course.stdout
    lines = course.stdout.splitlines()
    assert [line for line in lines if not line.startswith(("Building", "Wrote"))] == []


def test_site_has_nothing_private_or_unreleased(course):
    secrets = {*ANSWER_TOKENS, *PRIVATE_TOKENS, sample_course.UNNAMED_NAME}
    assert find_texts(course.site_files, secrets) == set()
    # The same search finds public text in each kind of file.
    assert {path for path, _ in find_texts(course.site_files, [LESSON_TOKEN])} == {
        f"assignments/{NAME}.html",
        f"assignments/{NAME}/{NAME}.ipynb",
        f"wheel/lipkit/course/{NAME}/{NAME}.ipynb",
        "searchindex.js",
    }


def test_no_file_has_a_machine_path(course):
    paths = [course.root, REPOSITORY_ROOT, f"{sys.prefix}/lib", f"{tempfile.gettempdir()}/tmp"]
    assert find_texts(course.site_files | course.solution_files, list(map(str, paths))) == set()


def test_rebuild_retains_the_instructors_file(course):
    assert course.site_files["CNAME"] == b"the instructor's file"


def test_download_is_the_notebook_in_the_wheel(course):
    for relative_path in (f"{NAME}/{NAME}.ipynb", f"{NAME}/data/values.txt"):
        expected = course.site_files[f"wheel/lipkit/course/{relative_path}"]
        assert course.site_files[f"assignments/{relative_path}"] == expected
    (wheel_path,) = (course.root / "site").glob("*.whl")
    for name in ("index.html", "students.html"):
        assert f"pip install {wheel_path.name}".encode() in course.site_files[name]


def test_no_link_is_dead(course):
    directory = course.root / "site"
    pages = {path: parse_html(path.read_text("utf-8")) for path in directory.rglob("*.html")}
    ids = {path: {tag["id"] for tag in page.find_all(id=True)} for path, page in pages.items()}
    links = {
        (path, urlsplit(tag[attribute]))
        for path, page in pages.items()
        for attribute in ("href", "src")
        for tag in page.find_all(attrs={attribute: True})
    }
    assert len(links) > 100
    for path, url in links:
        if not url.scheme:
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            assert target.is_file() and target.is_relative_to(directory), (path, url)
            assert not url.fragment or unquote(url.fragment) in ids[target], (path, url)


def test_syllabus_has_derived_time_points_and_deadline(course):
    rows = parse_html(course.site_files["index.html"].decode()).select(".assignments tbody tr")
    assert [row.a["href"] for row in rows] == [
        f"assignments/{name}.html" for name in (EXTENSION_NAME, NAME)
    ]
    assert rows[1].a.get_text() == "20. Sums"
    time, points, deadline = (cell.get_text() for cell in rows[1].select("td[data-label]"))
    assert "30 minutes" in time and points == "4" and "1 February 2027, 23:59" in deadline


def test_reference_has_every_public_name_and_no_maintainers_section(course):
    page = parse_html(course.site_files["api.html"].decode())
    documented_names = {part for tag in page.select("dt[id]") for part in tag["id"].split(".")}
    assert set(lipkit.__all__) - documented_names == {"checks"}
    assert b"_solvers" in (course.root / "docs" / "library.md").read_bytes()
    assert b"_solvers" not in course.site_files["library.html"]


def test_solutions_have_model_answers_and_nothing_private(course):
    assert find_texts(course.solution_files, PRIVATE_TOKENS) == set()
    stem = SAMPLE_SOLUTIONS.removeprefix("worked/")
    expected_texts = {*ANSWER_TOKENS, "Twice the total is 6"}
    assert find_texts(course.solution_files, expected_texts) == {
        (f"{stem}.{extension}", text) for extension in ("html", "ipynb") for text in expected_texts
    }
    page = parse_html(course.solution_files[f"{stem}.html"].decode())
    explanation = page.select(".answer-cell")[-1]
    assert explanation.strong.get_text() == "explanation0" and explanation.select(".tex")


def test_solutions_notebook_runs_beside_its_data(course):
    path = course.root / f"{SAMPLE_SOLUTIONS}.ipynb"
    notebook = nbformat.read(path, 4)
    stored_outputs = [cell.pop("outputs") for cell in notebook.cells if cell.cell_type == "code"]
    execute_notebook(notebook, path.parent, coalesce_streams=True)
    assert [cell.outputs for cell in notebook.cells if cell.cell_type == "code"] == stored_outputs


@requires_browser
def test_every_page_is_offline_accessible_and_fits_a_phone(page, course):
    problems = []
    failed_requests = []
    page.on("requestfailed", lambda request: failed_requests.append(request))
    for url in PAGES:
        # One audit has the phone's layout in light colours, and one the desktop's in dark colours.
        page.set_viewport_size(PHONE_VIEWPORT)
        page.emulate_media(color_scheme="light")
        open_page(page, course, url)
        page.evaluate("document.querySelectorAll('main details').forEach(e => e.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, url
        assert page.locator("[data-mml-node=merror], code.error, .placeholder").count() == 0, url
        problems += [f"{url}, light: {line}" for line in find_serious_violations(page)]
        if url.startswith("site/"):  # worked solutions have only light colours
            page.set_viewport_size({"width": 1400, "height": 1000})
            page.emulate_media(color_scheme="dark")
            expect(page.locator("html")).to_have_attribute("data-theme", "dark")
            page.wait_for_function("document.getAnimations().length == 0")
            problems += [f"{url}, dark: {line}" for line in find_serious_violations(page)]
    assert not problems, "\n".join(problems)
    assert page.blocked_urls == []
    # axe-core itself requests each stylesheet with XHR, which a file: URL does not allow.
    assert [request.url for request in failed_requests if request.resource_type != "xhr"] == []


@requires_browser
def test_student_finds_and_reads_an_assignment_on_a_phone(page, course):
    page.set_viewport_size(PHONE_VIEWPORT)
    open_page(page, course, "site/index.html")
    assert page.locator("article h1").inner_text().removesuffix("#").strip() == sample_course.TITLE
    assert sample_course.INSTRUCTOR in page.locator(".instructor").inner_text()
    page.locator("button.primary-toggle").click()
    expect(page.locator("dialog[open] .logo__title")).to_have_text(sample_course.TITLE)
    page.locator("dialog[open]").get_by_text("20. Sums").click()

    article = page.locator("article")
    expect(article).to_contain_text("Prices of $5 and $6 are text, as is $x$.")
    assert article.locator("ol > li").count() == 2
    for selector in ("h2 .tex", "li .tex.display", "td .tex", "details details .tex"):
        assert article.locator(selector).count() == 1, selector
    assert article.locator(".answer-cell").count() == 3
    for folded_text in ("print(values)", "assert total(values) == 3", "Hint 2"):
        expect(article.get_by_text(folded_text)).to_be_hidden()
    article.get_by_text("Hint 1").click()
    expect(article.get_by_text("Hint 2")).to_be_visible()
    for selector in ("pre", ".table-box", ":not(li) > p > .tex.display"):
        assert article.locator(selector).first.evaluate("e => e.scrollWidth > e.clientWidth")

    open_page(page, course, "site/search.html?q=undergraduates")
    expect(page.locator("#search-results a")).to_have_text([re.compile("^Fits <img")])


def test_title_and_instructor_are_never_markup(course):
    pages = {path: text for path, text in course.site_files.items() if path.endswith(".html")}
    assert find_texts(pages, ['<img src="x"', "<script>throw"]) == set()
