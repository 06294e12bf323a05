"""The route table of the JSON API that the marking page calls through static/api.js."""

from collections.abc import Callable

from . import fragments, rubric_api
from .serialization import JsonObject, parse_manual_grade, parse_rubric_items
from .session import MarkingSession

# Maps the last segment of /lipkit/ASSIGNMENT/api/ENDPOINT to a function of the session and the
# request's JSON body. Every body also has the arguments of `MarkingSession`.
API_ROUTES: dict[str, Callable[[MarkingSession, JsonObject], JsonObject]] = {
    "answer": lambda session, body: session.load_answer(
        body["filter"], body.get("direction", ""), body.get("queueAliases")
    ),
    "prefetch": lambda session, body: session.prefetch_next_answer(
        body["filter"], body.get("queueAliases")
    ),
    "stay": lambda session, body: session.renew_lock(),
    "leave": lambda session, body: session.release_lock(),
    "save": lambda session, body: session.save_mark(
        body["versionTokens"], parse_manual_grade(body["manualGrade"])
    ),
    "preview": lambda session, body: {"html": fragments.render_comment(body["text"])},
    "compare": lambda session, body: {
        "html": fragments.render_comparison(body["previousText"], body["currentText"])
    },
    "cells": lambda session, body: session.render_notebook(),
    "files": lambda session, body: session.render_files(),
    "rubric": lambda session, body: rubric_api.load_rubric(session),
    "rubric-preview": lambda session, body: rubric_api.preview_edit(
        session, parse_rubric_items(body["items"])
    ),
    "rubric-save": lambda session, body: rubric_api.save_edit(
        session, parse_rubric_items(body["items"]), str(body["guidance"]), body["versionToken"]
    ),
    "rubric-undo": lambda session, body: rubric_api.undo_edit(session, body["versionToken"]),
    "share-comment": lambda session, body: rubric_api.share_comment(session, str(body["text"])),
}
