"""Keyword lists and their settings."""

import pytest

from kws.errors import InputError
from kws.io.keywords import KeywordEntry, read_keywords


def test_a_list_as_people_type_it(tmp_path):
    lines = [
        "\ufeff# wake words",
        " 007 ",
        "",
        '"hey, jarvis"',
        "007",
        "调高｜Threshold = 0,6 | reading=tiao2 gao1 | audio=a b.wav|audio=c.wav",
    ]
    (path := tmp_path / "keywords.txt").write_bytes("\r\n".join(lines).encode())
    assert read_keywords(path) == [
        KeywordEntry("007", row=2),
        KeywordEntry("hey, jarvis", row=4),
        KeywordEntry("调高", "tiao2 gao1", 0.6, (tmp_path / "a b.wav", tmp_path / "c.wav"), 6),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("hi | threshold=60", "from 0 to 1"),
        ("hi | threshold=nan", "from 0 to 1"),
        ("hi | treshold=0.6", "expected threshold="),
        ("hi | reading=", "expected threshold="),
        ("hi | reading=a | reading=b", "given twice"),
        ("| audio=a.wav", "no keyword"),
        ("first | threshold=0.2", "already in row 1"),
    ],
)
def test_bad_lines_name_their_row(tmp_path, line, cause):
    (path := tmp_path / "keywords.txt").write_text(f"first\n{line}\n")
    with pytest.raises(InputError, match=rf"keywords\.txt, row 2: .*{cause}"):
        read_keywords(path)
