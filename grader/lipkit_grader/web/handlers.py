"""The request handlers and their routes. Jupyter Server checks the login and the XSRF token."""

import asyncio
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from jupyter_server.base.handlers import JupyterHandler
from markupsafe import Markup
from tornado import web

from lipkit.notebook.exceptions import UsageError

from ..gradebook.directory import list_graded_assignments, open_course_store
from ..gradebook.marking import MarkConflictError, set_extension
from ..gradebook.rubric_editing import RubricConflictError
from ..pipeline.grade import choose_and_grade_attempt
from ..rendering.environment import STATIC_DIRECTORY, render_template
from . import views
from .answer_list import AnswerQuery
from .api import API_ROUTES
from .file_preview import is_pdf, read_file
from .queue import FILTERS
from .serialization import JsonObject
from .service import MarkingService
from .session import MarkingSession
from .urls import LIST_FILTER, MarkingUrls

SERVICE_SETTING = "lipkit_marking_service"  # the `MarkingService`'s key in Tornado's settings
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; frame-src 'self'; img-src data:; "
    "style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'self'; base-uri 'none'"
)


class BaseHandler(JupyterHandler):
    """Gives access to the `MarkingService`, and turns a `UsageError` into a 400 or 409 response."""

    @property
    def service(self) -> MarkingService:
        return self.settings[SERVICE_SETTING]

    @property
    def content_security_policy(self) -> str:
        return CONTENT_SECURITY_POLICY

    @property
    def xsrf_field(self) -> Markup:
        return Markup(self.xsrf_form_html())

    def get_urls(self, assignment_name: str) -> MarkingUrls:
        """Return the URLs of `assignment_name`, or respond with 404 if it has not been graded."""
        if assignment_name not in list_graded_assignments(self.service.output_directory):
            raise web.HTTPError(404)
        return MarkingUrls(self.base_url, assignment_name)

    def get_answer_query(self) -> AnswerQuery:
        parameters = {name: self.get_argument(name) for name in self.request.arguments}
        return AnswerQuery.from_parameters(parameters)

    async def resolve_student_alias(self, assignment_name: str, alias: str) -> str:
        urls = self.get_urls(assignment_name)
        return await self.service.run_in_worker(
            self.service.resolve_student_alias, urls.assignment_name, alias
        )

    async def send_page(self, view: Callable[..., str | None], *args: Any) -> None:
        """Respond with the HTML from `view(service, *args)`, or with 404 if that returns None."""
        page_html = await self.service.run_in_worker(view, self.service, *args)
        if page_html is None:
            raise web.HTTPError(404)
        self.set_header("Cache-Control", "no-store")
        self.finish(page_html)

    def send_error_message(self, message: str) -> None:
        urls = MarkingUrls(self.base_url)
        self.finish(render_template("marking/error.html", message=message, urls=urls))

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs["exc_info"][1] if "exc_info" in kwargs else None
        message = self._reason
        if isinstance(error, UsageError):
            is_conflict = isinstance(error, MarkConflictError | RubricConflictError)
            self.set_status(409 if is_conflict else 400)
            message = str(error)
        self.send_error_message(message)

    def log_exception(self, error_type: Any, error: BaseException | None, traceback: Any) -> None:
        if not isinstance(error, UsageError):
            super().log_exception(error_type, error, traceback)


class CourseHandler(BaseHandler):
    @web.authenticated
    async def get(self) -> None:
        await self.send_page(views.render_course, self.base_url)


class OverviewHandler(BaseHandler):
    @web.authenticated
    async def get(self, assignment_name: str) -> None:
        await self.send_page(views.render_overview, self.get_urls(assignment_name))


class StartHandler(BaseHandler):
    """Redirects to the next question that has unmarked answers."""

    @web.authenticated
    async def get(self, assignment_name: str) -> None:
        urls, after_cell_id = self.get_urls(assignment_name), self.get_argument("after", "")
        self.redirect(
            await self.service.run_in_worker(
                views.find_start_url, self.service, urls, after_cell_id
            )
        )


class QuestionHandler(BaseHandler):
    @web.authenticated
    async def get(self, assignment_name: str) -> None:
        filter_name = self.get_argument("show", "unmarked")
        if filter_name not in (*FILTERS, LIST_FILTER):
            raise web.HTTPError(404)
        cell_id, xsrf_token = self.get_argument("cell", ""), self.xsrf_token.decode()
        urls, query = self.get_urls(assignment_name), self.get_answer_query()
        await self.send_page(views.render_question, urls, cell_id, filter_name, query, xsrf_token)


class AnswerListHandler(BaseHandler):
    @web.authenticated
    async def get(self, assignment_name: str) -> None:
        urls, cell_id = self.get_urls(assignment_name), self.get_argument("cell", "")
        await self.send_page(views.render_answer_list, urls, cell_id, self.get_answer_query())


class ApiHandler(BaseHandler):
    @web.authenticated
    async def post(self, assignment_name: str, endpoint: str) -> None:
        urls, body = self.get_urls(assignment_name), self.get_json_body() or {}
        self.finish(await self.service.run_in_worker(self._call_endpoint, urls, endpoint, body))

    def _call_endpoint(self, urls: MarkingUrls, endpoint: str, body: JsonObject) -> JsonObject:
        session = MarkingSession(
            self.service,
            urls,
            body["cellId"],
            body["pageId"],
            body.get("studentAlias"),
            body.get("rubricKey", ""),
        )
        return API_ROUTES[endpoint](session, body)

    def send_error_message(self, message: str) -> None:
        self.finish({"message": message})


class ReportHandler(BaseHandler):
    @web.authenticated
    async def get(self, assignment_name: str) -> None:
        await self.send_page(views.render_report, self.get_urls(assignment_name))


class StudentHandler(BaseHandler):
    @web.authenticated
    async def get(self, assignment_name: str, alias: str) -> None:
        student_id = await self.resolve_student_alias(assignment_name, alias)
        urls = self.get_urls(assignment_name)
        await self.send_page(views.render_student, urls, student_id, self.xsrf_field)

    @web.authenticated
    async def post(self, assignment_name: str, alias: str) -> None:
        """Choose the counted attempt if the form has an `attempt`, or else set an extension."""
        student_id = await self.resolve_student_alias(assignment_name, alias)
        urls = self.get_urls(assignment_name)
        try:
            if attempt_text := self.get_argument("attempt", ""):
                # Grading takes seconds, so it must not block the worker that serves other markers.
                await asyncio.to_thread(
                    self._choose_attempt, assignment_name, student_id, attempt_text
                )
            else:
                await self.service.run_in_worker(
                    self._set_extension, assignment_name, student_id, self.get_argument("days")
                )
        except UsageError as error:
            self.set_status(400)
            await self.send_page(
                views.render_student, urls, student_id, self.xsrf_field, str(error)
            )
        else:
            self.redirect(urls.build_student_url(student_id), status=303)

    def _choose_attempt(self, assignment_name: str, student_id: str, attempt_text: str) -> None:
        """Count and grade the attempt that `attempt_text` names, which is a number or "latest"."""
        attempt_number = int(attempt_text) if attempt_text.isdecimal() else None
        with open_course_store(self.service.course, assignment_name) as store:
            choose_and_grade_attempt(store, student_id, attempt_number)

    def _set_extension(self, assignment_name: str, student_id: str, days_text: str) -> None:
        try:
            days = float(days_text.replace(",", ".") or 0)
        except ValueError:
            raise UsageError(f"An extension is a number of days, not {days_text!r}.") from None
        with self.service.edit_students(assignment_name, [student_id]) as store:
            set_extension(store, student_id, days)


class FeedbackHandler(BaseHandler):
    @web.authenticated
    async def get(self, assignment_name: str, alias: str) -> None:
        student_id = await self.resolve_student_alias(assignment_name, alias)
        await self.send_page(views.render_feedback, assignment_name, student_id)


class SubmittedFileHandler(BaseHandler):
    """Serves a PDF file inline and any other as a download, so that no submitted HTML can run."""

    @web.authenticated
    async def get(self, assignment_name: str, alias: str, attempt_number: str, path: str) -> None:
        student_id = await self.resolve_student_alias(assignment_name, alias)
        content = await self.service.run_in_worker(
            lambda: read_file(
                self.service.get_store(assignment_name), student_id, int(attempt_number), path
            )
        )
        if content is None:
            raise web.HTTPError(404)
        if is_pdf(content):
            content_type, disposition = "application/pdf", "inline"
        else:
            content_type, disposition = "application/octet-stream", "attachment"
        filename = quote(PurePosixPath(path).name)
        self.set_header("Content-Type", content_type)
        self.set_header("Content-Disposition", f"{disposition}; filename*=UTF-8''{filename}")
        self.set_header("Content-Security-Policy", "frame-ancestors 'self'")
        self.finish(content)


class ScriptHandler(web.StaticFileHandler):
    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "no-cache")
        self.set_header("Content-Type", "text/javascript")


ASSIGNMENT_PATH = r"/([^/]+)"
STUDENT_PATH = rf"{ASSIGNMENT_PATH}/students/(\w+)"
# Each route is a pattern below `MarkingUrls.root`, a handler, and the handler's options.
ROUTES = [
    (r"/?", CourseHandler, {}),
    (r"/static/(\w+\.js)", ScriptHandler, {"path": str(STATIC_DIRECTORY)}),
    (rf"{ASSIGNMENT_PATH}/?", OverviewHandler, {}),
    (rf"{ASSIGNMENT_PATH}/start", StartHandler, {}),
    (rf"{ASSIGNMENT_PATH}/mark", QuestionHandler, {}),
    (rf"{ASSIGNMENT_PATH}/answers", AnswerListHandler, {}),
    (rf"{ASSIGNMENT_PATH}/report", ReportHandler, {}),
    (rf"{ASSIGNMENT_PATH}/api/({'|'.join(API_ROUTES)})", ApiHandler, {}),
    (STUDENT_PATH, StudentHandler, {}),
    (rf"{STUDENT_PATH}/feedback", FeedbackHandler, {}),
    (rf"{STUDENT_PATH}/attempts/(\d+)/(.+)", SubmittedFileHandler, {}),
]
