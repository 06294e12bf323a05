"""The JSON format of the `data` columns of lipkit's three tables.

Existing gradebooks contain these keys and list positions. Changing one requires a new
`FORMAT_VERSION` and a migration, whereas the fields in `models` can be renamed freely.
"""

from typing import Any

from ..submissions.supplementary_files import SupplementaryFile
from ..submissions.worksheet_status import WorksheetStatus
from .decisions import Decisions
from .models import (
    FORMAT_VERSION,
    AnswerSummary,
    AssignmentRecord,
    GradedCell,
    ManualGrade,
    MarkInputs,
    StoredMark,
    SubmissionRecord,
    SubmissionStatus,
)
from .rubric import Rubric, RubricItem, StoredRubric

JsonObject = dict[str, Any]


def serialize_assignment_record(record: AssignmentRecord) -> JsonObject:
    return {
        "format": FORMAT_VERSION,
        "version": record.assignment_digest,
        "files": record.version_key,
        "title": record.title,
        "zone": record.time_zone,
        "due": record.configured_deadline,
        "questions": {
            digest: [
                [cell_id, question.heading, question.max_points, question.is_manual]
                for cell_id, question in questions.items()
            ]
            for digest, questions in record.questions_by_version.items()
        },
    }


def deserialize_assignment_record(data: JsonObject) -> AssignmentRecord:
    return AssignmentRecord(
        assignment_digest=data["version"],
        version_key=data["files"],
        title=data["title"],
        time_zone=data["zone"],
        configured_deadline=data.get("due", ""),
        questions_by_version={
            digest: {
                row[0]: GradedCell(heading=row[1], max_points=row[2], is_manual=row[3])
                for row in rows
            }
            for digest, rows in data["questions"].items()
        },
    )


def serialize_submission_record(record: SubmissionRecord) -> JsonObject:
    return {
        "status": record.status.value,
        "pending": record.is_grading_pending,
        "notes": record.selection_notes,
        "name": record.student_name,
        "platform": record.platform,
        "spellings": record.id_aliases,
        "chosen": record.chosen_attempt_number,
        "attempt": record.attempt_number,
        "contents": record.content_digest,
        "late": record.flagged_late,
        "stamp": record.timestamp,
        "worksheet": record.worksheet_status.to_json() if record.worksheet_status else None,
        "attempts": record.attempt_count,
        "stray_rows": [file.to_json() for file in record.supplementary_files],
        "version": record.assignment_digest,
        "inputs": record.grading_digest,
        "repairs": record.grading_notes,
        "review_notes": record.review_notes,
        "held": record.held_digest,
        "notebook": record.notebook_key,
        "notebook_attempt": record.notebook_attempt_number,
        "bases": {key: _serialize_inputs(inputs) for key, inputs in record.mark_inputs.items()},
        "answers": {key: _serialize_answer(answer) for key, answer in record.answers.items()},
        "documents": record.documents,
        "undecided": record.undecided_cell_ids,
        "decisions": {
            key: [list(decisions.earned_ids), list(decisions.lost_ids)]
            for key, decisions in record.decisions.items()
        },
        "mistakes": record.mistakes,
    }


def deserialize_submission_record(data: JsonObject) -> SubmissionRecord:
    """Build a record from `data`. A field whose key is absent gets its default value."""
    data = serialize_submission_record(SubmissionRecord()) | data
    return SubmissionRecord(
        status=SubmissionStatus(data["status"]),
        is_grading_pending=data["pending"],
        student_name=data["name"],
        platform=data["platform"],
        id_aliases=data["spellings"],
        chosen_attempt_number=data["chosen"],
        attempt_number=data["attempt"],
        content_digest=data["contents"],
        flagged_late=data["late"],
        timestamp=data["stamp"],
        worksheet_status=data["worksheet"] and WorksheetStatus.from_json(data["worksheet"]),
        attempt_count=data["attempts"],
        supplementary_files=[SupplementaryFile.from_json(row) for row in data["stray_rows"]],
        selection_notes=data["notes"],
        assignment_digest=data["version"],
        grading_digest=data["inputs"],
        grading_notes=data["repairs"],
        review_notes=data["review_notes"],
        held_digest=data["held"],
        notebook_key=data["notebook"],
        notebook_attempt_number=data["notebook_attempt"],
        mark_inputs={key: _deserialize_inputs(row) for key, row in data["bases"].items()},
        answers={key: _deserialize_answer(row) for key, row in data["answers"].items()},
        documents=data["documents"],
        undecided_cell_ids=data["undecided"],
        decisions={
            key: Decisions(tuple(earned_ids), tuple(lost_ids))
            for key, (earned_ids, lost_ids) in data["decisions"].items()
        },
        mistakes=data["mistakes"],
    )


def _serialize_inputs(inputs: MarkInputs) -> list[Any]:
    checksums = list(inputs.document_checksums)
    return [inputs.answer_digest, inputs.max_points, inputs.result_digest, checksums]


def _deserialize_inputs(row: list[Any]) -> MarkInputs:
    answer_digest, max_points, result_digest, document_checksums = row
    return MarkInputs(answer_digest, max_points, result_digest, tuple(document_checksums))


def _serialize_answer(answer: AnswerSummary) -> list[Any]:
    return [
        answer.is_answered,
        answer.text_digest,
        answer.text_length,
        answer.group_digest,
        answer.is_new_question,
    ]


def _deserialize_answer(row: list[Any]) -> AnswerSummary:
    is_answered, text_digest, text_length, group_digest, is_new_question = row
    return AnswerSummary(is_answered, text_digest, text_length, group_digest, is_new_question)


def serialize_manual_grade(manual_grade: ManualGrade) -> JsonObject:
    return {
        "score": manual_grade.score,
        "comment": manual_grade.comment,
        "ticks": list(manual_grade.selected_item_ids),
        "flagged": manual_grade.flagged,
        "extra": manual_grade.extra_credit,
        "adjustment": manual_grade.adjustment,
        "marker": manual_grade.marker,
    }


def deserialize_manual_grade(data: JsonObject) -> ManualGrade:
    return ManualGrade(
        score=data["score"],
        comment=data["comment"],
        selected_item_ids=tuple(data["ticks"]),
        flagged=data["flagged"],
        extra_credit=data["extra"],
        adjustment=data["adjustment"],
        marker=data["marker"],
    )


def serialize_stored_mark(mark: StoredMark) -> JsonObject:
    return {
        "entry": serialize_manual_grade(mark.manual_grade),
        "basis": _serialize_inputs(mark.inputs),
        "auto": mark.auto_score,
        "notebook": mark.notebook_key,
        "attempt": mark.attempt_number,
        "unseen": list(mark.unseen_checksums),
    }


def deserialize_stored_mark(data: JsonObject) -> StoredMark:
    return StoredMark(
        manual_grade=deserialize_manual_grade(data["entry"]),
        inputs=_deserialize_inputs(data["basis"]),
        auto_score=data["auto"],
        notebook_key=data["notebook"],
        attempt_number=data["attempt"],
        unseen_checksums=tuple(data["unseen"]),
    )


def serialize_stored_rubric(stored: StoredRubric) -> JsonObject:
    return {
        "rubric": _serialize_rubric(stored.rubric),
        "scheme": _serialize_rubric(stored.scheme),
        "next_id": stored.next_item_id,
        "undo": list(map(_serialize_rubric, stored.undo_stack)),
    }


def deserialize_stored_rubric(data: JsonObject) -> StoredRubric:
    return StoredRubric(
        rubric=deserialize_current_rubric(data),
        scheme=_deserialize_rubric(data["scheme"]),
        next_item_id=data["next_id"],
        undo_stack=tuple(map(_deserialize_rubric, data["undo"])),
    )


def deserialize_current_rubric(data: JsonObject) -> Rubric:
    """Return only the `rubric` field of the `StoredRubric` in `data`."""
    return _deserialize_rubric(data["rubric"], can_undo=bool(data["undo"]))


def _serialize_rubric(rubric: Rubric) -> JsonObject:
    return {
        "items": [[item.item_id, item.points, item.criterion, item.label] for item in rubric.items],
        "guidance": rubric.guidance,
        "points": rubric.max_points,
        "revision": rubric.revision,
    }


def _deserialize_rubric(data: JsonObject, can_undo: bool = False) -> Rubric:
    items = tuple(
        RubricItem(item_id=row[0], points=row[1], criterion=row[2], label=row[3])
        for row in data["items"]
    )
    return Rubric(items, data["guidance"], data["points"], data["revision"], can_undo)
