"""Tests of ignored names, copy suffixes and atomic replacement."""

from pathlib import PurePosixPath

import pytest

from lipkit.notebook.filesystem import (
    is_ignored_name,
    is_ignored_path,
    replace_atomically,
    strip_copy_suffix,
    strip_upload_number,
)


@pytest.mark.parametrize(
    ("name", "is_name_ignored", "is_path_ignored"),
    [
        ("__MACOSX", True, True),
        ("._hw.ipynb", True, True),
        ("site-packages", True, True),
        (".ipynb_checkpoints", False, True),
        ("~$proof.docx", False, True),
        ("helpers.py", False, False),
    ],
)
def test_ignored_paths_include_ignored_names(name, is_name_ignored, is_path_ignored):
    assert is_ignored_name(name) == is_name_ignored
    assert is_ignored_path(PurePosixPath("a", name, "b")) == is_path_ignored


@pytest.mark.parametrize(
    ("stem", "without_copy_suffix", "without_upload_number"),
    [
        ("kim (1)", "kim", "kim"),
        ("kim-1", "kim-1", "kim"),
        ("deep_copy", "deep", "deep_copy"),
        ("hw-Copy1 (2)", "hw", "hw-Copy1"),
    ],
)
def test_suffixes_are_stripped(stem, without_copy_suffix, without_upload_number):
    assert strip_copy_suffix(stem) == without_copy_suffix
    assert strip_upload_number(stem) == without_upload_number


def test_failed_replacement_leaves_only_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(RuntimeError), replace_atomically(path) as staging_path:
        staging_path.write_text("new")
        raise RuntimeError
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_directory_can_be_staged(tmp_path):
    path = tmp_path / "parent" / "directory"
    with replace_atomically(path) as staging_path:
        staging_path.mkdir()
        (staging_path / "file").write_text("new")
        assert not path.exists()
    assert (path / "file").read_text() == "new"
