"""Models of how Canvas and Moodle parse an upload, restated from their source code.

Canvas: lib/gradebook_importer.rb, and `infer_comment_context_from_filename` in its assignment
model. Moodle: mod/assign/feedback/offline/{importgradeslib,locallib}.php and
feedback/file/importziplib.php. Each function fails an assertion if the platform would reject or
misread the upload.
"""

import csv
import io
import re
import zipfile
from pathlib import PurePosixPath
from xml.etree import ElementTree

import nbformat
from PIL import Image


def import_canvas_grades(content, assignment_id):
    """Return the cells of the column for `assignment_id` in the CSV `content`, by user id."""
    text = content.decode("utf-8-sig")
    delimiter = ";" if _count_columns(text, ";") > _count_columns(text, ",") else ","
    header, *rows = _parse_csv(text, delimiter)
    assert len(header) > 3 and "Student" in header[0] and "ID" in header[1]
    remaining_titles = header[2:]
    for optional_title in ("SIS User ID", "SIS Login ID"):
        if optional_title in remaining_titles[0]:
            remaining_titles = remaining_titles[1:]
    assert "Section" in remaining_titles[0]
    for title in remaining_titles[1:]:
        assert re.search(r"\(\d+\)$|(Current|Final) Score", title), "would create an assignment"
    (column,) = [
        index for index, title in enumerate(header) if title.endswith(f"({assignment_id})")
    ]
    grades = {}
    for row in rows:
        is_policy_row = all(re.fullmatch(r"\s*(Muted|Manual Posting.*)?\s*", cell) for cell in row)
        if "Points Possible" not in row[0] and not is_policy_row:
            grades[int(row[1])] = row[column].strip().replace(",", ".")
    return grades


def import_canvas_feedback(zip_path, uploads):
    """Return the text that each user sees on opening their file from `zip_path`, by user id.

    `uploads` maps each user id to the file names of their current submission, by upload id. Canvas
    gives a comment's file the name of the upload that it replies to.
    """
    pages = {}
    with zipfile.ZipFile(zip_path) as archive:
        for member in archive.namelist():
            parts = PurePosixPath(member).name.split("_")
            user_id, upload_id = [int(part) for part in parts if part.isdigit()][:2]
            assert not parts[-1].startswith("link")
            pages[user_id] = _open_by_suffix(uploads[user_id][upload_id], archive.read(member))
    return pages


def _open_by_suffix(filename, content):
    """Parse `content` as the program for `filename` would. Return its text, or "" for a graphic."""
    suffix = PurePosixPath(filename).suffix.lower()
    if suffix == ".ipynb":
        nbformat.validate(nbformat.reads(content.decode(), 4))
    elif suffix == ".zip":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return "".join(_open_by_suffix(name, archive.read(name)) for name in archive.namelist())
    elif suffix == ".docx":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            assert {"[Content_Types].xml", "_rels/.rels"} < set(archive.namelist())
            return "".join(ElementTree.fromstring(archive.read("word/document.xml")).itertext())
    elif suffix == ".pdf":
        assert content.startswith(b"%PDF") and content.rstrip().endswith(b"%%EOF")
        return ""
    elif image_format := Image.registered_extensions().get(suffix):
        Image.open(io.BytesIO(content), formats=[image_format]).load()
        return ""
    else:
        assert (b"<html" in content) == (suffix == ".html")
    return content.decode()


def import_moodle_grades(content, titles=("Identifier", "Grade"), id_prefix="Participant "):
    """Return the grades in the CSV `content`, by participant id.

    `titles` and `id_prefix` are in the language of the site.
    """
    header, *rows = _parse_csv(content.decode("utf-8-sig"), ",")
    assert {len(row) for row in rows} == {len(header)}
    id_column, grade_column = map(header.index, titles)
    grades = {
        int(row[id_column][len(id_prefix) :]): row[grade_column].replace(",", ".") for row in rows
    }
    for row, grade in zip(rows, grades.values()):
        assert not grade or 0 <= float(grade) <= float(row[grade_column + 1].replace(",", "."))
    # Moodle 5.3 skips a grade that PHP treats as false. By default it shows two decimal places.
    return {
        participant_id: f"{round(float(grade), 2):g}" if grade and float(grade) else ""
        for participant_id, grade in grades.items()
    }


def import_moodle_feedback(zip_path, user_ids):
    """Return the text of each file in the zip at `zip_path`, by user id.

    `user_ids` maps each participant id or group id to the ids of its users.
    """
    pages = {}
    with zipfile.ZipFile(zip_path) as archive:
        for member in archive.namelist():
            directory, filename = member.split("/")
            _, participant_id, plugin_type, plugin_name = directory.split("_", 4)[:4]
            assert (plugin_type, plugin_name) == ("assignsubmission", "file")
            assert filename[0] not in ".~"
            pages |= dict.fromkeys(user_ids[int(participant_id)], archive.read(member).decode())
    return pages


def _parse_csv(text, delimiter):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def _count_columns(text, delimiter):
    """Return the length of the first three rows of `text`, or 0 if their lengths differ."""
    lengths = {len(row) for row in _parse_csv(text, delimiter)[:3]}
    return lengths.pop() if len(lengths) == 1 else 0
