"""Tests of how the files of a download are assigned to students."""

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit_grader.submissions.downloads import open_download
from tests.support.tiny_assignment import write_zip


@pytest.mark.parametrize(
    ("member_names", "expected_ids"),
    [
        (["a/01_tiny.ipynb"], {"a"}),
        (["a/01_tiny/01_tiny.ipynb", "a/01_tiny-Copy1.ipynb"], {"a"}),
        (
            ["class/a/01_tiny.ipynb", "class/b/hw.ipynb", "__MACOSX/class/a/._01_tiny.ipynb"],
            {"a", "b"},
        ),
        (
            ["class/a.ipynb", "class/a (1).ipynb", "class/b_01_tiny.ipynb", "class/list.csv"],
            {"a", "b"},
        ),
        (["a.ipynb", ".ipynb_checkpoints/a-checkpoint.ipynb", "../b.ipynb"], {"a", "b"}),
        (["a\\hw.ipynb", "b\\hw.ipynb"], {"a", "b"}),
        (["a_2027_1_hw.ipynb", "b_2027_1_hw.ipynb"], {"a_2027_1_hw", "b_2027_1_hw"}),
        (
            ["LATE_anon_k3Xz9_5_01_tiny.ipynb", "anon_a8Bc2_6_01_tiny.ipynb"],
            {"anon_k3Xz9", "anon_a8Bc2"},
        ),
        (["7_4711_900123_03.ipynb", "8_LATE_4712_900124_1_hw.ipynb"], {"4711", "4712"}),
        (["4711_900123_3_hw.ipynb", "LATE_4712_900124_hw.ipynb"], {"4711", "4712"}),
        (["team_1_4711_900123_hw.ipynb", "team_2_LATE_4712_900124_hw.ipynb"], {"4711", "4712"}),
        (["kim_11_9001_123456_hw.ipynb", "lee_12_9002_654321_hw.ipynb"], {"11", "12"}),
        (
            [f"HW_3_{name}_attempt_2027-02-01-20-05-00_hw.ipynb" for name in ("a_li", "b_li")],
            {"a_li", "b_li"},
        ),
        (["1234-5678 - Ann Lee - Feb 1, 2027 905 PM/hw.ipynb", "index.html"], {"1234"}),
        (['<b>".ipynb', "c.ipynb"], {"＜b＞＂", "c"}),
        (["Default group_assignsubmission_file/a.ipynb"], {"Default group"}),
        ([".._assignsubmission_file/a.ipynb", "01_tiny_...ipynb", "c.ipynb"], {"01_tiny_..", "c"}),
    ],
)
def test_student_ids_are_inferred_from_member_names(tmp_path, member_names, expected_ids):
    download_path = write_zip(tmp_path / "d.zip", dict.fromkeys(member_names, ""))
    with open_download(download_path, "01_tiny") as submissions:
        assert set(submissions) == expected_ids


def test_brightspace_name_with_unreadable_time_is_refused(tmp_path):
    members = {"1234-5678 - Ann Lee - 1 févr. 2027 2105/hw.ipynb": ""}
    download_path = write_zip(tmp_path / "d.zip", members)
    with pytest.raises(UsageError, match="Brightspace"), open_download(download_path, "01_tiny"):
        pass
