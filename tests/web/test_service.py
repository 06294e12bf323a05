"""The marking server's service, API and locks, without a browser."""

import asyncio
import contextlib

from markupsafe import Markup

from lipkit_grader.web import queue
from lipkit_grader.web.api import API_ROUTES
from lipkit_grader.web.service import MarkingService
from lipkit_grader.web.session import MarkingSession
from lipkit_grader.web.urls import MarkingUrls, get_student_alias
from tests.support import tiny_assignment
from tests.support.course import create_course


def test_saving_a_mark_rewrites_only_the_affected_files(classroom, monkeypatch):
    student_ids = classroom.submit_proofs("ada", "bo", "cy")

    def get_inodes():
        """Return each file's inode, which changes when the file is replaced atomically."""
        paths = classroom.output_directory.rglob("*")
        return {path: path.stat().st_ino for path in paths if path.is_file()}

    def save_first_mark(service):
        session = MarkingSession(service, classroom.urls, "proof", "marker", None)
        answer = session.load_answer("unmarked", "next")["answer"]
        session = MarkingSession(service, classroom.urls, "proof", "marker", answer["studentAlias"])
        manual_grade = answer["manualGrade"] | {"score": 2}
        API_ROUTES["save"](
            session, {"versionTokens": answer["versionTokens"], "manualGrade": manual_grade}
        )

    async def save_mark_and_write_reports(service):
        await service.run_in_worker(save_first_mark, service)
        await service.write_pending_reports()

    monkeypatch.setattr("lipkit_grader.web.service.WRITE_DELAY_SECONDS", 0)
    initial_inodes = get_inodes()
    with (
        contextlib.chdir(classroom.course_root),
        contextlib.closing(MarkingService(classroom.output_directory)) as service,
    ):
        asyncio.run(save_mark_and_write_reports(service))
        saved_inodes = get_inodes()
    changed_paths = {
        path for path in saved_inodes if saved_inodes[path] != initial_inodes.get(path)
    }
    assert changed_paths == {
        classroom.get_feedback_path(student_ids[0]),
        classroom.report_path,
        classroom.output_directory / "grades/01_tiny.csv",
    }
    assert get_inodes() == saved_inodes  # closing the service checks every report, and writes none


def test_running_service_reloads_the_configuration(classroom):
    classroom.grade_submissions({"ada": classroom.make_notebook()})
    classroom.save_mark("ada", 3)
    with (
        contextlib.chdir(classroom.course_root),
        contextlib.closing(MarkingService(classroom.output_directory)),
    ):
        create_course(classroom.course_root, (), "c.Feedback.quote_scheme = True\n")
    assert "Computes the secant" in Markup(classroom.read_feedback("ada")).striptags()


def test_notebooks_graded_by_version_0_1_are_rendered(legacy_instructor):
    urls = MarkingUrls("/", tiny_assignment.ASSIGNMENT_NAME)
    alias = get_student_alias(tiny_assignment.ASSIGNMENT_NAME, "11")

    def render_answer_and_notebook(service, cell_id):
        session = MarkingSession(service, urls, cell_id, "marker", alias)
        return session.load_answer("all")["answer"]["html"] + session.render_notebook()["html"]

    with contextlib.closing(MarkingService(legacy_instructor.output_directory)) as service:
        for cell_id in ("test", "proof"):
            page_html = asyncio.run(
                service.run_in_worker(render_answer_and_notebook, service, cell_id)
            )
            text = Markup(page_html).striptags()
            assert "def double" in text and "✓test" in text
    assert 'aria-label="L = 2"' in legacy_instructor.read_feedback("11")


def test_lock_applies_to_other_markers_until_it_expires(monkeypatch):
    locks = queue.AnswerLocks()
    locks.set_lock("first", ("01", "proof"), "ada")
    assert locks.get_locked_student_ids("second", ("01", "proof")) == {"ada"}
    assert locks.get_locked_student_ids("first", ("01", "proof")) == set()
    assert locks.get_locked_student_ids("second", ("01", "plot")) == set()
    monkeypatch.setattr(queue, "LOCK_TIMEOUT_SECONDS", -1)
    assert locks.get_locked_student_ids("second", ("01", "proof")) == set()
