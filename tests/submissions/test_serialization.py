"""Tests that pin the stored forms of attempts and supplementary files to those of version 0.2.0."""

import json

from lipkit_grader.submissions.archive import create_file_member
from lipkit_grader.submissions.attempts import CANVAS, AttemptStore, SubmissionSource
from lipkit_grader.submissions.supplementary_files import SupplementaryFile


def test_attempt_json_has_stable_keys_and_digest(tmp_path):
    (tmp_path / "hw.ipynb").write_text("{}")
    source = SubmissionSource(
        platform=CANVAS,
        student_name="kim",
        late=True,
        upload_ids={"7/hw.ipynb": 7},
        timestamp="2027-02-01 20:00 UTC",
    )
    store = AttemptStore(tmp_path / "attempts", tmp_path / "submitted", "01_tiny")
    attempt = store.add_attempt(source, [create_file_member(tmp_path / "hw.ipynb", "7/hw.ipynb")])
    assert attempt.source == source
    assert json.loads((tmp_path / "attempts" / "1" / "attempt.json").read_bytes()) == {
        "origin": {
            "platform": "canvas",
            "name": "kim",
            "late": True,
            "uploads": {"7/hw.ipynb": 7},
            "refused": "",
            "stamp": "2027-02-01 20:00 UTC",
        },
        "received": attempt.received_at,
        "stamp": "2027-02-01 20:00 UTC",
        "contents": "b37e04cba728b1b06021ac72fe7f909d3395950336638321c1a32ef8a67a1be7",
        "sizes": {"7/hw.ipynb": 2},
    }


def test_source_keys_missing_in_version_0_1_have_defaults():
    source = SubmissionSource.from_json({"platform": "canvas", "name": "kim"})
    assert source == SubmissionSource(platform=CANVAS, student_name="kim")


def test_supplementary_file_has_stable_positions():
    file = SupplementaryFile(attempt_number=2, path="proofs.pdf", checksum="abc")
    assert file.to_json() == [2, "proofs.pdf", "abc"]
    assert SupplementaryFile.from_json([2, "proofs.pdf", "abc"]) == file
